// The standard's elementwise functions, and the operators.
#include "tests/array_api/properties.hpp"

namespace giz::test {
namespace {

using enum DType;
GIZ_PROPERTY_SUITE(Elementwise);
using Operators = OnCheckDevice;

TEST_P(Elementwise, BitsAndShifts) {
  in_rounds(24, [&] {
    const DType dtype = any_integer();
    const Shape shape = any_shape(0);
    const int width = traits_of(dtype).bits;
    const Array a = view(dtype, shape, -100, 100), b = view(dtype, shape, -2, width + 2);
    const Host x = a, y = b;
    const auto expect = [&](const Array& got, const std::function<std::int64_t(std::int64_t, std::int64_t)>& f) {
      Ints want;
      for_each_place(shape, [&](Place p) { want.push_back(f(x.whole(p), y.whole(p))); });
      EXPECT_EQ(got.to_tensor().ints(), Tensor::from(want).cast(dtype).ints()) << name_of(dtype);
    };
    expect((a & b) ^ (~a | b), [](auto p, auto q) { return (p & q) ^ (~p | q); });
    expect(a << b, [&](auto p, auto q) { return q < 0 || q >= width ? 0 : p << q; });
    expect(a >> b, [&](auto p, auto q) { return p >> (q < 0 || q >= width ? 63 : q); });
  });
}

TEST_P(Elementwise, TestsAndClip) {
  in_rounds(16, [&] {
    const DType dtype = any_number();
    const Shape shape = any_shape(0);
    const Array a = view(dtype, shape), low = view(dtype, shape);
    const Host x = a, least = low;
    EXPECT_EACH(isnan(a) ^ ((a > 0) & ~(a == 2)), shape, 0, std::isnan(x(p)) != (x(p) > 0 && x(p) != 2));
    EXPECT_EACH(isfinite(a) & ~isinf(a), shape, 0, std::isfinite(x(p)));
    EXPECT_EACH(clip(a, low, 2), shape, 0, -max_of({-max_of({x(p), least(p)}), -2}));
    EXPECT_EACH(clip(a, {}, 1), shape, 0, -max_of({-x(p), -1}));
    EXPECT_EACH(a.pow(3) + square(a), shape, 0, x(p) * x(p) * (x(p) + 1));
  });
}

TEST_P(Elementwise, SignsAndNeighboursAreCs) {
  const Floats edges = {0.0F, -0.0F, 1, -1, 0x1p-149F, -0x1p-149F, 0x1.fffffep127F, INFINITY, -INFINITY, NAN, -NAN};
  if (!gpu.target().exact_f32) GTEST_SKIP() << "the device may take a subnormal for zero";
  const Array b = Tensor::from(edges).on(gpu), a = expand_dims(b, 1);
  const Floats next = floats(nextafter(a, b)), copied = floats(copysign(a, b)), signs = floats(signbit(b));
  const auto same = [](float p, float q) {
    return std::isnan(q) ? std::isnan(p) : p == q && std::signbit(p) == std::signbit(q);
  };
  for (std::size_t at = 0; at < next.size(); ++at) {
    const float p = edges[at / edges.size()], q = edges[at % edges.size()];
    EXPECT_TRUE(same(next[at], std::nextafter(p, q))) << p << " toward " << q;
    EXPECT_TRUE(same(copied[at], std::copysign(p, q))) << p << " with the sign of " << q;
    EXPECT_EQ(signs[at % edges.size()] != 0, std::signbit(q));
  }
  EXPECT_EQ(floats(isinf(b)), Floats({0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0}));
  const Tensor some = Tensor::from({1, 0, -2});
  EXPECT_EQ(floats(nextafter(some.cast(f16).on(gpu), 9)), Floats({1 + 0x1p-10F, 0x1p-24F, -2 + 0x1p-10F}));
  EXPECT_EQ(floats(nextafter(some.cast(bf16).on(gpu), -9)), Floats({1 - 0x1p-8F, -0x1p-133F, -2 - 0x1p-6F}));
}

TEST_P(Elementwise, LogaddexpKeepsItsBound) {
  if (!gpu.target().exact_f32) GTEST_SKIP() << "the bound is for IEEE arithmetic";
  Floats left = {INFINITY, -INFINITY, INFINITY, -INFINITY, NAN, 3e38F},
         right = {INFINITY, -INFINITY, -INFINITY, 2, INFINITY, -3e38F};
  const std::size_t edges = left.size();
  while (left.size() < static_cast<std::size_t>(rounds(4000, 400000))) {
    left.push_back(std::ldexp(static_cast<float>(between(-9999999, 9999999)), static_cast<int>(between(-50, -17))));
    right.push_back(static_cast<float>(between(-9999999, 999999)) * one_of({7e-6F, 1e-6F, 1e-7F}));
  }
  const Floats got = floats(logaddexp(Tensor::from(left).on(gpu), Tensor::from(right).on(gpu)));
  EXPECT_TRUE(got[0] == INFINITY && got[1] == -INFINITY && got[2] == INFINITY && got[3] == 2 && std::isnan(got[4]) &&
              got[5] == 3e38F);
  for (std::size_t at = edges; at < got.size(); ++at) {
    const double high = std::max(left[at], right[at]),
                 want = high + std::log1p(std::exp(std::min(left[at], right[at]) - high));
    ASSERT_NEAR(got[at], want, std::ldexp(4.0, std::ilogb(std::max(std::abs(want), std::abs(high))) - 23))
        << left[at] << ", " << right[at];
  }
}

TEST_P(Elementwise, F64KeepsItsBits) {
  if (!gpu.supports(f64)) GTEST_SKIP() << "the device has no f64";
  const Array x = Tensor::from(Numbers{0.1, -30.7, 0}).on(gpu);
  const Host given = x;
  EXPECT_EACH(nextafter(x, -1), given.shape, 0, std::nextafter(given(p), -1));
  EXPECT_EACH(copysign(0.3, x), given.shape, 0, std::copysign(0.3, given(p)));
  EXPECT_EACH(logaddexp(x, 0.1), given.shape, 4, std::log(std::exp(given(p)) + std::exp(0.1)));
}

TEST_P(Elementwise, InPlace) {
  in_rounds(24, [&] {
    const std::int64_t size = one_of({1, 3, 16, 19});
    const DType dtype = any_number();
    const Array a = target(dtype, {size, size}), b = view(dtype, {size});
    const Host x = a, y = b;
    a += a.transpose();
    a *= b;
    a[0] += 1;
    EXPECT_EACH(a, x.shape, 0, (x(p) + x({p[1], p[0]})) * y(p) + (p[0] == 0));
  });
}

TEST_F(Operators, EachInPlaceFormIsItsFunctionAndAllocatesNothing) {
  const Array x = Tensor::from_ints({-7, 7}).on(gpu);
  gpu.reset_peak();
  x %= 4;
  x <<= 3;
  x -= 1;
  x |= 64;
  x >>= 1;
  x &= 62;
  x ^= 1;
  EXPECT_EQ(gpu.peak(), gpu.used());
  EXPECT_EQ(floats(x), Floats({35, 43}));
  const Array y = x.cast(f32);
  const Recording halve = gpu.record([&] { y /= 2; });
  gpu.replay(halve);
  EXPECT_EQ(floats(y), Floats({8.75, 10.75}));
}

TEST_F(Operators, RefuseWhatWouldBeWrong) {
  const Array x = counting({2, 3}).on(gpu);
  EXPECT_USAGE(("less", "(0 < x) & (x < 1)"), (0 < x) < 1);
  EXPECT_USAGE(("bitwise_xor", "f32", "integer"), x ^ 2);
  EXPECT_USAGE(("bitwise_left_shift", "boolean"), (x > 0) << 1);
  EXPECT_USAGE(("operator+=", "[2, 3]", "[3]"), x[0] += x);
  EXPECT_USAGE(("operator+=", "i32"), x += x.cast(i32));
  EXPECT_USAGE(("operator*=", "broadcast view"), x[0].broadcast_to({2, 3}) *= 2);
  EXPECT_USAGE(("operator+=", "assign_at"), x[x > 0] += 1);
  EXPECT_USAGE(("div", "float"), x.cast(i32) /= 2);
  EXPECT_USAGE(("clip", "`high`", "300"), clip(x.cast(u8), 0, 300));
  EXPECT_USAGE(("operator+=", "fuse", "a = a + b"), fuse([](const Array& a) {
                 a += 1;
                 return a;
               })(x));
}

TEST_F(Operators, MoveElementsOfAnyTypeToAndFromTheHost) {
  const std::uint64_t large[] = {UINT64_MAX, 2};
  const Array x = Tensor::from(std::span(large)).on(gpu);
  EXPECT_EQ(x.dtype(), u64);
  EXPECT_EQ(x[0].item<std::uint64_t>(), UINT64_MAX);
  EXPECT_EQ(x[-1].item<double>(), 2);
  EXPECT_TRUE((x > 1).all().item<bool>());
  EXPECT_EQ(Tensor::from(std::array{true}).dtype(), boolean);
  EXPECT_EQ(Tensor::from(std::vector<std::int16_t>{-5}).item<int>(), -5);
  EXPECT_USAGE(("item", "18446744073709551615", "i64"), x[0].item<std::int64_t>());
  EXPECT_USAGE(("item", "2.5", "i32"), Tensor::from({2.5}).item<int>());
  EXPECT_USAGE(("item", "[2]", "one element"), x.item<int>());
  EXPECT_USAGE(("item", "recording"), gpu.record([&] { static_cast<void>(x[1].item<int>()); }));
  EXPECT_EQ(testing::PrintToString(x), testing::PrintToString(x.to_tensor()));
}

}  // namespace
}  // namespace giz::test
