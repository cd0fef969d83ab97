// Arrays: what shares memory, what compiles, and what is refused. Their values are checked in conformance/.
#include <cmath>
#include <cstring>
#include <thread>

#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;
using Arrays = OnCheckDevice;
using GpuArrays = OnRealGpu;

TEST_F(Arrays, ViewsRunNothingAndSeeEveryWrite) {
  const Array x = counting({2, 3}).on(gpu);
  const std::int64_t launches = gpu.stats().launches, used = gpu.used();
  const Array turned = x.transpose(), row = x.split(2, 0)[1], wide = x.reshape({2, 1, 3}).broadcast_to({2, 2, 3});
  const Array same = x.contiguous().cast(f32).on(gpu), unfolded = turned.reshape({3, 1, 2});
  EXPECT_EQ(gpu.stats().launches, launches);
  EXPECT_EQ(gpu.used(), used);

  unfolded.slice({1}, {2}).assign(Array::full(gpu, f32, {}, 9));
  EXPECT_EQ(floats(same), Floats({0, 9, 2, 3, 9, 5}));
  EXPECT_EQ(floats(row), Floats({3, 9, 5}));
  EXPECT_EQ(floats(wide), Floats({0, 9, 2, 0, 9, 2, 3, 9, 5, 3, 9, 5}));
}

TEST_F(Arrays, ReshapeCopiesOnlyWhenTheStridesForceIt) {
  const Array x = counting({4, 6, 10}).on(gpu);
  const auto copies = [&](const Array& view, const Shape& shape) {
    const std::int64_t before = gpu.stats().launches;
    const Array reshaped = view.reshape(shape);
    const bool copied = gpu.stats().launches != before;
    EXPECT_EQ(floats(reshaped), floats(view)) << shape;
    return copied;
  };
  const Array columns = x.slice({}, {4, 6, 4}), rows = x.slice({}, {4, 3});
  EXPECT_FALSE(copies(columns, {3, 8, 2, 2}));
  EXPECT_TRUE(copies(columns, {4, 24}));
  EXPECT_FALSE(copies(rows, {2, 2, 1, 5, 6}));
  EXPECT_TRUE(copies(rows, {12, 10}));
  EXPECT_FALSE(copies(x.transpose({2, 0, 1}), {10, 24}));
  EXPECT_FALSE(copies(x.slice({}, {1, 1, 1}).broadcast_to({2, 3, 4}), {24}));
}

TEST_F(Arrays, SlicesClampAndCountFromTheEnd) {
  const Array x = counting({3, 4}).on(gpu);
  EXPECT_EQ(floats(x.slice({-1}, {99})), Floats({8, 9, 10, 11}));
  EXPECT_EQ(floats(x.slice({INT64_MIN, 1}, {-2, -1})), Floats({1, 2}));
  EXPECT_EQ(x.slice({2}, {1}).shape(), Shape({0, 4}));
  EXPECT_EQ(x.slice({3, 4}, {}).buffer().bytes(), 0);
  EXPECT_EQ(x.slice({2, 4}, {}).to_tensor().shape(), Shape({1, 0}));
  EXPECT_EQ(x.transpose({-1, 0}).shape(), Shape({4, 3}));
}

TEST_F(Arrays, GiveAndTakeBuffersWithoutACopy) {
  const Buffer buffer = gpu.upload({0, 1, 2, 3, 4, 5, 6});
  const Array x = Array::wrap(gpu, buffer.view(4, 24), f32, {3, 2}), row = x.slice({1}, {2});
  EXPECT_TRUE(row.dense());
  EXPECT_EQ(row.buffer().bytes(), 8);
  gpu.write(row.buffer(), {8, 9});
  EXPECT_EQ(gpu.download(buffer), Floats({0, 1, 2, 8, 9, 5, 6}));
  EXPECT_EQ(floats(x + 1), Floats({2, 3, 9, 10, 6, 7}));  // Its start is off the alignment of a vector.

  EXPECT_USAGE(("buffer", "contiguous()"), x.transpose().buffer());
  EXPECT_USAGE(("wrap", "28 bytes", "f32 [8]", "32"), Array::wrap(gpu, buffer, f32, {8}));
  EXPECT_USAGE(("wrap", "multiple of 4"), Array::wrap(gpu, buffer.view(2, 8), f32, {2}));
  EXPECT_USAGE(("wrap", "another device"), Array::wrap(open_device("cpu"), buffer, f32, {1}));
  EXPECT_USAGE(("wrap", "empty Buffer"), Array::wrap(gpu, Buffer(), f32, {0}));
}

TEST_F(Arrays, MemoryGoesWithTheLastView) {
  const std::int64_t before = gpu.used();
  Array x = counting({100}).on(gpu), view = x.slice({1}, {3});
  x.dispose();
  x.dispose();
  EXPECT_FALSE(x.has_value());
  EXPECT_USAGE(("exp", "`x`", "disposed"), x.exp());
  EXPECT_USAGE(("add", "`b`", "disposed"), view + x);
  EXPECT_EQ(floats(view), Floats({1, 2}));
  view.dispose();
  EXPECT_EQ(gpu.used(), before);
}

TEST_F(Arrays, MoveBetweenDevicesOnlyWhenAsked) {
  const Gpu cpu = open_device("cpu");
  const Array here = counting({2, 2}).on(gpu), there = here.transpose().on(cpu);
  EXPECT_TRUE(there.gpu().same(cpu));
  EXPECT_EQ(floats(there), Floats({0, 2, 1, 3}));
  EXPECT_USAGE(("add", "`b` is on cpu", "check", "on(gpu)"), here + there);
  EXPECT_USAGE(("where", "`otherwise` is on cpu"), where(here.less(1), 0, there));
  EXPECT_USAGE(("assign", "`source` is on cpu"), here.assign(there));
  EXPECT_USAGE(("concat", "`parts[1]` is on cpu"), concat({here, there}, 0));
  EXPECT_USAGE(("fuse", "`inputs[1]` is on cpu"), fuse([](Array a, Array b) { return a + b; })(here, there));
  EXPECT_USAGE(("on", "empty Gpu"), here.on(Gpu()));
}

TEST_F(Arrays, NothingIsPromoted) {
  const Array real = counting({2}).on(gpu), whole = real.cast(i32), truth = real.cast(boolean);
  EXPECT_USAGE(("mul", "`b` is i32", "`a` is f32", "cast(DType::f32)"), real * whole);
  EXPECT_USAGE(("less", "`b` is f16"), real.less(real.cast(f16)));
  EXPECT_USAGE(("exp", "is i32", "cast(DType::f32)"), whole.exp());
  EXPECT_USAGE(("div", "is i32"), whole / 2);
  EXPECT_USAGE(("add", "is boolean"), truth + truth);
  EXPECT_USAGE(("logical_not", "is f32", "cast(DType::boolean)"), real.logical_not());
  EXPECT_USAGE(("where", "`condition` is i32"), where(whole, real, real));
  EXPECT_USAGE(("where", "`otherwise` is i32"), where(truth, real, whole));
  EXPECT_USAGE(("assign", "`source` is i32"), real.assign(whole));
  EXPECT_USAGE(("concat", "`parts[1]` is i32"), concat({real, whole}, 0));
}

TEST_F(Arrays, WhatLacksF64RefusesItByName) {
  const Gpu without = open_device("check:apple9");
  const Array real = counting({2}).on(without);
  EXPECT_USAGE(("on", "no f64", "cast"), counting({2}, f64).on(without));
  EXPECT_USAGE(("cast", "no f64"), real.cast(f64));
  EXPECT_USAGE(("empty", "no f64"), Array::empty(without, f64, {1}));
  EXPECT_ERROR(unavailable, ("uses f64", "apple9"), fuse([](Array a) { return a.cast(f64).exp().cast(f32); })(real));
  EXPECT_USAGE(("Quantized::from", "is f64"), Quantized::from(counting({1, 64}, f64).on(gpu), {}));
}

TEST_F(Arrays, TheAdvisedCastKeepsTheValuesAndIsEnough) {
  const Array half = counting({2}, f16).on(gpu), whole = half.cast(i32), mask = half.cast(boolean);
  EXPECT_USAGE(("mul: `a` is boolean", "cast(DType::f16)"), mask * half);
  EXPECT_USAGE(("mul: `b` is boolean", "cast(DType::f16)"), half * mask);
  EXPECT_USAGE(("mul: `a` is boolean", "cast(DType::f32)"), mask * 0.5);
  EXPECT_USAGE(("add: `a` is boolean", "cast(DType::i64)"), mask + whole.cast(i64));
  EXPECT_USAGE(("div: `a` is i32", "cast(DType::f16)"), whole / half);
  EXPECT_USAGE(("less: `a` is i32", "cast(DType::f16)"), whole.less(half));
  EXPECT_USAGE(("add: `a` is f16", "cast(DType::f32)"), half + half.cast(f32));
  EXPECT_USAGE(("logical_and: `b` is i32", "cast(DType::boolean)"), mask.logical_and(whole));
}

TEST_F(Arrays, NumbersMustFitTheDtype) {
  const Array bytes = counting({2}, u8).on(gpu);
  EXPECT_EQ(floats(bytes + 2.0), Floats({2, 3}));
  EXPECT_USAGE(("add", "`b` is 256", "u8"), bytes + 256);
  EXPECT_USAGE(("sub", "`a` is -1", "u8"), -1 - bytes);
  EXPECT_USAGE(("less", "2.5"), bytes.less(2.5));
  EXPECT_USAGE(("maximum", "nan"), bytes.maximum(NAN));
  EXPECT_USAGE(("both operands are numbers"), Term(1) + Term(2));
  EXPECT_USAGE(("full", "`value` is 1.5", "i32"), Array::full(gpu, i32, {1}, 1.5));
  EXPECT_USAGE(("arange", "257", "u8"), Array::arange(gpu, u8, 257));
  EXPECT_USAGE(("arange", "-1"), Array::arange(gpu, i32, -1));
}

TEST_F(Arrays, WrongShapesAndAxesAreNamed) {
  const Array x = counting({2, 3}).on(gpu), scalar = counting({}).on(gpu);
  EXPECT_USAGE(("add", "[3, 2]", "[2, 3]", "broadcast"), x + x.transpose());
  EXPECT_USAGE(("broadcast_to", "[2, 3]", "[3]"), x.broadcast_to({3}));
  EXPECT_USAGE(("broadcast_to", "negative"), scalar.broadcast_to({-1}));
  EXPECT_USAGE(("broadcast_to", "too large"), scalar.broadcast_to({INT64_MAX / 2}));
  EXPECT_USAGE(("transpose", "[0, -2]", "once"), x.transpose({0, -2}));
  EXPECT_USAGE(("transpose", "[0]"), x.transpose({0}));
  EXPECT_USAGE(("transpose", "no axis 2", "-2 to 1"), x.transpose({0, 2}));
  EXPECT_USAGE(("slice", "only 2 axes"), x.slice({0, 0, 0}, {}));
  EXPECT_USAGE(("split", "`parts` is 2", "divide 3"), x.split(2, 1));
  EXPECT_USAGE(("split", "`parts` is 0"), x.split(0, 1));
  EXPECT_USAGE(("concat", "empty"), concat({}, 0));
  EXPECT_USAGE(("concat", "no axis 0"), concat({scalar}, 0));
  EXPECT_USAGE(("concat", "`parts[1]`", "[3, 2]", "only along axis 0"), concat({x, x.transpose()}, 0));
  EXPECT_USAGE(("concat", "`parts[1]`", "[6]"), concat({x, x.reshape({6})}, 1));
  EXPECT_ERROR(memory, (), Array::empty(gpu, f32, {1 << 30, 1 << 20}));
}

TEST_F(Arrays, AssignRefusesWhatWouldBeLost) {
  const Array x = counting({2, 3}).on(gpu), zero = Array::full(gpu, f32, {}, 0);
  EXPECT_USAGE(("assign", "broadcast view", "axis 0"), x.broadcast_to({2, 2, 3}).assign(zero));
  EXPECT_USAGE(("assign", "reshape that had to copy"), x.transpose().reshape({6}).assign(zero));
  EXPECT_USAGE(("assign", "reshape that had to copy"), x.transpose().reshape({6}).slice({1}, {2}).assign(zero));
  EXPECT_USAGE(("assign", "`source`", "[2, 3]", "[1, 3]"), x.slice({}, {1}).assign(x));
  EXPECT_EQ(floats(x), counting({6}).floats());
}

TEST_F(Arrays, DownloadsAreRefusedInARecording) {
  const Array x = counting({2, 3}).on(gpu).transpose();
  EXPECT_USAGE(("to_tensor:", "recording"), gpu.record([&] { static_cast<void>(x.to_tensor()); }));
  EXPECT_USAGE(("to_tensor_async", "recording"), gpu.record([&] { static_cast<void>(x.to_tensor_async()); }));
  EXPECT_USAGE(("Pending::get", "empty"), Pending().get());
  EXPECT_EQ(floats(x), Floats({0, 3, 1, 4, 2, 5}));
}

std::int64_t kernels_made(const Gpu& gpu) { return gpu.stats().compiles + gpu.stats().cache_hits; }

TEST_F(Arrays, NewSizesAndNumbersCompileNothing) {
  for (const Gpu& device : {gpu, open_device("cpu")}) {
    const Array x = counting({1000}).on(device);
    const std::int64_t before = kernels_made(device);
    Array sum;
    for (std::int64_t length = 1; length <= 1000; ++length) sum = x.slice({}, {length}) + length;
    EXPECT_EQ(kernels_made(device) - before, 1) << device.kind();
    EXPECT_EQ(floats(sum).back(), 1999);
  }
}

TEST(ArraysOnCpu, ThreadsShareKernelsAndTraces) {
  const Gpu cpu = open_device("cpu");
  const Fused twice_plus = fuse([](Array a, Array b) { return a * 2 + b; });
  std::vector<Floats> results(4);
  std::vector<std::thread> threads(results.size());
  for (std::size_t t = 0; t < results.size(); ++t) {
    threads[t] = std::thread([&, t] {
      const Array step = Array::full(cpu, i32, {2}, t);
      Array total = counting({2}, i32).on(cpu);
      for (int round = 0; round < 200; ++round) total = twice_plus(step, total) - 1;
      results[t] = floats(total);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(results, std::vector<Floats>({{-200, -199}, {200, 201}, {600, 601}, {1000, 1001}}));
}

/// Few of the pages are touched, so on the cpu this takes little memory.
void expect_views_past_31_bits(const Gpu& gpu) {
  constexpr std::int64_t rows = 262144, columns = 8960, far_row = 239674;
  if (!gpu.fits(rows * columns)) GTEST_SKIP() << "the device has no room for " << rows * columns << " bytes";
  const Array table = Array::empty(gpu, u8, {rows, columns}), row = table.slice({far_row}, {far_row + 1});
  row.assign(counting({columns}, u8).on(gpu));
  EXPECT_EQ(Tensor(u8, {columns}, gpu.download_bytes(table.buffer(), columns, far_row * columns)).ints(),
            counting({columns}, u8).ints());
  EXPECT_EQ((row + 1).to_tensor().ints().back(), columns % 256);

  // Strides that cross the boundary, through a transpose.
  const Array corners = table.reshape({16, -1}).slice({}, {16, 16});
  corners.assign(counting({16, 16}, u8).on(gpu));
  EXPECT_EQ(floats(corners.transpose()), floats(counting({16, 16}, u8).on(gpu).transpose()));
}

TEST(ArraysOnCpu, ViewsReachPast31Bits) { expect_views_past_31_bits(open_device("cpu")); }
TEST_F(GpuArrays, ViewsReachPast31Bits) { expect_views_past_31_bits(gpu); }

TEST_F(GpuArrays, MoreThan31BitsOfElementsAreRightToTheEnd) {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 8;
  if (!gpu.fits(3 * count)) GTEST_SKIP() << "the device has no room for " << 3 * count << " bytes";
  // The period divides no power of two, so an index that wraps reads another value.
  const Array pattern = Array::arange(gpu, i32, 296).cast(u8).broadcast_to({count / 296 + 1, 296}).reshape({-1});
  const std::vector<std::byte> got = (pattern.slice({}, {count}) + 1).to_tensor().bytes();
  const Tensor period = counting({297}, u8);
  ASSERT_EQ(std::ssize(got), count);
  for (std::size_t at = 0; at < got.size(); at += 296)
    ASSERT_EQ(std::memcmp(&got[at], &period.bytes()[1], std::min<std::size_t>(296, got.size() - at)), 0) << at;
}

}  // namespace
}  // namespace giz::test
