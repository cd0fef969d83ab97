// Operations along an axis: the shapes of results, errors, and what a run costs. Conformance cases check the values.
#include <cmath>

#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;
using AlongAnAxis = OnCheckDevice;

static_assert(std::is_convertible_v<std::size_t, Axis> && !std::is_convertible_v<bool, Axis>);

TEST_F(AlongAnAxis, DropsOrKeepsTheReducedAxes) {
  const Array x = counting({2, 3, 4}).on(gpu);
  EXPECT_EQ(x.sum().shape(), Shape{});
  EXPECT_EQ(x.sum({}, true).shape(), (Shape{1, 1, 1}));
  EXPECT_EQ(x.mean(-2).shape(), (Shape{2, 4}));
  EXPECT_EQ(x.argmin(0, true).shape(), (Shape{1, 3, 4}));
  EXPECT_EQ(x.cumsum().shape(), Shape{24});
  EXPECT_EQ(x.top_k(3).second.shape(), (Shape{2, 3, 3}));
  EXPECT_TRUE(x.argsort(0).dense());
}

TEST_F(AlongAnAxis, NoAxisTakesAViewInItsOwnOrder) {
  const Array x = Tensor::from({1, 9, 3, 4, 5, 6}).reshape({2, 3}).on(gpu).transpose();
  EXPECT_EQ(floats(x.argmax()), Floats{2});
  EXPECT_EQ(floats(x.cumsum()), (Floats{1, 5, 14, 19, 22, 28}));
  EXPECT_EQ(floats(Array::full(gpu, f32, {}, 7).max()), Floats{7});
}

TEST_F(AlongAnAxis, TakesArraysWithNoElements) {
  const Array none = Array::empty(gpu, f32, {0, 3});
  EXPECT_EQ(floats(none.sum(0)), (Floats{0, 0, 0}));
  EXPECT_EQ(none.cast(u8).sum(0).dtype(), i64);
  EXPECT_EQ(none.cast(boolean).cumsum(0).dtype(), i64);
  EXPECT_TRUE(std::isnan(floats(none.mean(0)).at(2)));
  EXPECT_EQ(none.max(1).shape(), Shape{0});
  EXPECT_EQ(none.argmax(1).shape(), Shape{0});
  for (const Array& same : {none.cumsum(0), none.sort(0), none.argsort(), none.softmax(0),
                            none.layer_norm(counting({3}).on(gpu)), none.rms_norm()})
    EXPECT_EQ(same.shape(), none.shape());
  EXPECT_EQ(counting({2, 3}).on(gpu).top_k(0).first.shape(), (Shape{2, 0}));
  EXPECT_USAGE(("max: `x`", "[0, 3]", "along axis 0"), none.max(0));
  EXPECT_USAGE(("argmin: `x`", "no element"), none.argmin());
}

TEST_F(AlongAnAxis, RefusesAWrongAxisOrDtype) {
  const Array x = counting({2, 3}).on(gpu), whole = x.cast(i32), flags = x.less(1);
  EXPECT_USAGE(("sum: `x`", "no axis 2", "from -2 to 1"), x.sum(2));
  EXPECT_USAGE(("cumsum: `x`", "no axis 4294967296"), x.cumsum(std::int64_t{1} << 32));
  EXPECT_USAGE(("max: `x`", "no axis"), x.max(SIZE_MAX));
  EXPECT_USAGE(("sort: `x`", "no axis -3"), x.sort(-3));
  EXPECT_USAGE(("softmax: `x`", "shape []"), x.sum().softmax());
  EXPECT_USAGE(("top_k: `x`", "rank 1"), x.sum().top_k(1));
  EXPECT_USAGE(("mean: `x` is i32", "cast(DType::f32)"), whole.mean());
  EXPECT_USAGE(("softmax: `x` is i32"), whole.softmax());
  EXPECT_USAGE(("rms_norm: `x` is i32"), whole.rms_norm());
  EXPECT_USAGE(("mean: `x` is boolean", "cast(DType::f32)"), flags.mean());
  EXPECT_USAGE(("max: `x` is boolean", "cast(DType::i32)"), flags.max());
  EXPECT_USAGE(("argsort: `x` is boolean"), flags.argsort());
  EXPECT_USAGE(("min: `x` is an empty Array"), Array().min());
  EXPECT_USAGE(("cumsum: `x` is being traced"), fuse([](const Array& a) { return a.cumsum(); })(x));
}

TEST_F(AlongAnAxis, RefusesWrongParameters) {
  const Array x = counting({2, 3}).on(gpu), row = counting({3}).on(gpu);
  EXPECT_USAGE(("top_k: `k` is 4", "from 0 to 3"), x.top_k(4));
  EXPECT_USAGE(("top_k: `k` is -1"), x.top_k(-1));
  EXPECT_USAGE(("layer_norm: `weight`", "[2, 3]", "must have [3]"), x.layer_norm(x));
  EXPECT_USAGE(("layer_norm: `bias` is f16", "cast"), x.layer_norm(row, row.cast(f16)));
  EXPECT_USAGE(("rms_norm: `weight`", "on(gpu)"), x.rms_norm(row.on(open_device("cpu"))));
  EXPECT_USAGE(("rms_norm: `weight` is an empty Array"), x.rms_norm(Array()));
  EXPECT_USAGE(("rms_norm: `eps` is -1"), x.rms_norm({}, -1));
  EXPECT_USAGE(("layer_norm: `eps` is nan"), x.layer_norm({}, {}, NAN));
}

TEST_F(AlongAnAxis, RefusesIndicesThatAnI32CannotHold) {
  const Array x = Array::full(gpu, u8, {}, 1).broadcast_to({std::int64_t{1} << 31});
  EXPECT_USAGE(("argmax: `x` has 2147483648 elements", "i32"), x.argmax());
  EXPECT_USAGE(("argsort: `x`", "i32"), x.argsort());
  EXPECT_USAGE(("top_k: `x`", "i32"), x.top_k(1));
}

TEST_F(AlongAnAxis, ReadsSlicedRowsInPlaceWithOneLaunch) {
  const Array x = counting({4, 100}).on(gpu).slice({1, 3}, {4, 90});
  const std::int64_t launches = gpu.stats().launches;
  for (const Array& y : {x.sum(1), x.argmax(0), x.cumsum(1), x.softmax(), x.layer_norm(), x.sort()})
    EXPECT_TRUE(y.dense());
  EXPECT_EQ(gpu.stats().launches, launches + 6);
}

TEST_F(AlongAnAxis, ReplaysWithItsPartialResults) {
  const Array x = Array::full(gpu, f32, {5000}, 1);
  Array total, largest;
  const Recording recording = gpu.record([&] {
    total = x.sum();
    largest = x.top_k(1).second;
  });
  x.slice({4321}, {4322}).assign(Array::full(gpu, f32, {}, 3));
  gpu.replay(recording);
  EXPECT_EQ(floats(total), Floats{5002});
  EXPECT_EQ(floats(largest), Floats{4321});
}

TEST(ComputeUnits, ChangeNoBitOfASum) {
  const auto sum_with = [](const char* threads) {
    const Gpu gpu = open_or_cpu({.device = "cpu", .plugin = {{"cpu.threads", threads}}});
    EXPECT_EQ(std::to_string(gpu.target().compute_units), threads);
    const Array x = Array::arange(gpu, f32, 1 << 20).sin();
    return std::pair(floats(x.sum()), floats(x.reshape({-1, 256}).sum(0)));
  };
  const auto alone = sum_with("1");
  EXPECT_EQ(alone, sum_with("7"));
}

class ManyLengths : public testing::TestWithParam<const char*> {};

TEST_P(ManyLengths, CompileFewKernels) {
  const Gpu gpu = open_or_cpu({.device = GetParam(), .cache = "off"});
  const Array numbers = Array::full(gpu, f32, {4000}, 1);
  const std::int64_t before = gpu.stats().compiles;
  for (std::int64_t length = 1; length <= 1000; ++length) {
    const Array x = numbers.slice({0}, {length}).reshape({1, length});
    const Array y = linear(x.add(x).softmax(), numbers.slice({0}, {4 * length}).reshape({4, length}));
    ASSERT_NEAR(floats(y).back(), 1, 1e-4) << length;
  }
  const std::int64_t compiled = gpu.stats().compiles - before;
  RecordProperty("kernels", static_cast<int>(compiled));
  EXPECT_GE(compiled, 3);
  EXPECT_LT(compiled, 60);
}

INSTANTIATE_TEST_SUITE_P(OnEachKind, ManyLengths, testing::Values("cpu", "check:sm_90"));

}  // namespace
}  // namespace giz::test
