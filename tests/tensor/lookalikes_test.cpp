// C++ that looks like NumPy and would mean something else. Each is paired with the spelling that is right.
#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;
using Lookalikes = OnCheckDevice;

/// Whether the expression compiles, where `x` is a `Type`.
#define COMPILES(Type, ...) ([]<class T>(T*) { return requires(T x) { __VA_ARGS__; }; }(static_cast<Type*>(nullptr)))

template <class Handle>
void expect_no_truth() {
  EXPECT_FALSE(COMPILES(Handle, x ? 1 : 0));
  EXPECT_FALSE(COMPILES(Handle, !x));
  EXPECT_FALSE(COMPILES(Handle, x && Handle()));
  EXPECT_FALSE(COMPILES(Handle, x || false));
  EXPECT_FALSE(COMPILES(Handle, x == Handle() ? 1 : 0));
  EXPECT_FALSE(COMPILES(Handle, 0 < x && x < 1));
  EXPECT_FALSE(Handle().has_value());
}

TEST_F(Lookalikes, DataHasNoTruthAndNoOrder) {
  expect_no_truth<Array>();
  expect_no_truth<Tensor>();
  const Array x = counting({1, 8}).on(gpu);
  EXPECT_TRUE(x.has_value() && x.to_tensor().has_value());
}

TEST_F(Lookalikes, ATemporaryCannotBeChanged) {
  EXPECT_TRUE(COMPILES(Array, x = x.slice({0}, {1})));
  EXPECT_FALSE(COMPILES(Array, x.slice({0}, {1}) = x));
  EXPECT_TRUE(COMPILES(Array, x.split(2, 0)[0].assign(x)));
  EXPECT_FALSE(COMPILES(Array, x.split(2, 0)[0] = x));
  EXPECT_FALSE(COMPILES(Array, x.top_k(1).first = x));
  EXPECT_TRUE(COMPILES(Array, x[0] += x, x.assign_at({x > 0}, 0)));
  EXPECT_FALSE(COMPILES(Array, x[0] = x));
  EXPECT_FALSE(COMPILES(Array, x[x > 0] = 0));
  EXPECT_FALSE(COMPILES(Array, unstack(x)[0] = x));
  EXPECT_TRUE(COMPILES(Tensor, x = Tensor()));
  EXPECT_FALSE(COMPILES(Array, x.to_tensor() = Tensor()));
  EXPECT_TRUE(COMPILES(Shape, x = {3, 2}, x[0] = 3, x.push_back(1)));
  EXPECT_FALSE(COMPILES(Array, x.shape() = {3, 2}));
  EXPECT_FALSE(COMPILES(Array, x.shape()[0] = 3));
  EXPECT_FALSE(COMPILES(Array, x.shape().push_back(1)));
}

TEST_F(Lookalikes, NothingPointsIntoATemporaryShape) {
  EXPECT_TRUE(COMPILES(Shape, Ints(x.begin(), x.end()), x.data()));
  EXPECT_FALSE(COMPILES(Array, Ints(x.shape().begin(), x.shape().end())));
  EXPECT_FALSE(std::is_reference_v<decltype(Array().shape()[0])>);
  Ints sizes;
  for (const std::int64_t size : counting({2, 3}).shape()) sizes.push_back(size);
  EXPECT_EQ(sizes, Ints({2, 3}));
}

TEST_F(Lookalikes, OnlyIntegersAreAxesCountsAndSizes) {
  EXPECT_TRUE(COMPILES(Array, x.softmax(0U), x.sort(1L), x.top_k(x.shape().size()), x.sum(0, true)));
  EXPECT_FALSE(COMPILES(Array, x.softmax(0.7)));
  EXPECT_FALSE(COMPILES(Array, x.sort(true)));
  EXPECT_FALSE(COMPILES(Array, x.argsort({})));
  EXPECT_FALSE(COMPILES(Array, x.top_k(0.9)));
  EXPECT_FALSE(COMPILES(Array, x.sum(0, 1)));
  EXPECT_FALSE(COMPILES(Array, x.var(0, 1)));
  EXPECT_FALSE(COMPILES(Array, x[true]));
  EXPECT_FALSE(COMPILES(Array, x[0.5]));
  EXPECT_FALSE(COMPILES(Array, x.max(0, x.shape().size())));
  EXPECT_FALSE(COMPILES(Array, Array::arange(x.gpu(), f32, 2.5)));
  EXPECT_FALSE(COMPILES(Array, Array::normal(x.gpu(), f32, {3}, 0.02)));
  EXPECT_TRUE(COMPILES(std::size_t, Shape{x, 2}));
  EXPECT_FALSE(COMPILES(double, Shape{x, 2}));
  EXPECT_FALSE(COMPILES(bool, Shape{x, 2}));
}

TEST_F(Lookalikes, BracesMeanOneThing) {
  EXPECT_FALSE(COMPILES(Array, x.split({2}, 0)));
  EXPECT_TRUE(COMPILES(Array, x.sum({0, 1}), x.index({0, Slice{1, 3}})));
  EXPECT_FALSE(COMPILES(Array, x.argmax({0, 1})));
  EXPECT_FALSE(COMPILES(Array, x[{0, 1}]));
  EXPECT_FALSE(COMPILES(Array, x[{0}]));
  EXPECT_FALSE(COMPILES(Slice, (x, 0)));
  EXPECT_FALSE(COMPILES(Slice, (0, x)));
  EXPECT_FALSE(COMPILES(Array, pad(x, {1, 1})));
  EXPECT_TRUE(COMPILES(float, Tensor::from({x, x}), Tensor::from({})));
  EXPECT_FALSE(COMPILES(float, Tensor::from({{x}, {x}})));
  EXPECT_FALSE(COMPILES(int, Tensor::from_ints({{x}, {x}})));
}

TEST_F(Lookalikes, AnArraysBufferKeepsItsDtype) {
  const Kernel copy = gpu.compile([] {
    Builder k("copy", 1);
    const Memory to = k.output(f32), from = k.input(f32);
    to.store(0, from.load(0));
    return k.finish();
  });
  const Array whole = Tensor::from_ints({0x3F800000}).on(gpu), real = Array::empty(gpu, f32, {1});
  EXPECT_USAGE(("`buffers[1]` holds i32", "untyped()"), gpu.run(copy, 1, 1, {real.buffer(), whole.buffer()}));
  EXPECT_USAGE(("`buffers[0]` holds i32"), gpu.run(copy, 1, 1, {whole.buffer().view(0, 4), real.buffer()}));
  EXPECT_USAGE(("download", "holds i32"), gpu.download(whole.buffer()));
  EXPECT_USAGE(("write", "holds i32"), gpu.write(whole.buffer(), {1}));
  gpu.run(copy, 1, 1, {real.buffer(), whole.buffer().untyped()});
  EXPECT_EQ(floats(real), Floats{1});
  EXPECT_EQ(floats(Array::wrap(gpu, whole.buffer(), f32, {1}) * 2), Floats{2});
  EXPECT_FALSE(COMPILES(Gpu, x.buffer({3})));
  EXPECT_FALSE(COMPILES(Buffer, x.view(0, 4) = x));
}

TEST_F(Lookalikes, AKernelsAndSkipsTheLoadOnItsRight) {
  const Kernel count = gpu.compile([] {
    Builder k("count", 32);
    const Memory total = k.output(i32), x = k.input(f32);
    const Value i = k.thread();
    k.when(i < 5 && x.load(i) > 1, [&] { total.atomic_add(0, 1); });
    k.when(i >= 5 || x.load(i) < 1, [&] { total.atomic_add(0, 100); });
    return k.finish();
  });
  const Array total = Array::full(gpu, i32, {}, 0);
  gpu.run(count, 1, 32, {total.buffer(), counting({5}).on(gpu).buffer()});
  EXPECT_EQ(floats(total), Floats{2803});
}

TEST_F(Lookalikes, ALargeIntegerDoesNotWrap) {
  const Array x = counting({2, 2}).on(gpu);
  const std::int64_t large = std::int64_t{1} << 32;
  EXPECT_USAGE(("softmax", "no axis 4294967296"), x.softmax(large));
  EXPECT_USAGE(("concat", "no axis 4294967296"), concat({x, x}, large));
  EXPECT_USAGE(("split", "`parts` is 4294967298"), x.split(large + 2, 0));
  EXPECT_USAGE(("reshape", "9223372036854775807"), x.reshape({SIZE_MAX}));
}

}  // namespace
}  // namespace giz::test
