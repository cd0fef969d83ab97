// Roots.
#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

/// a^(-1/3) within 3.5%: a float's bits are nearly its logarithm, and this takes a third of the upper 32.
Value inverse_cbrt_guess(Value a) {
  if (!is_f64(a)) return from_bits(0x54A2328C - mul_high(bits_of(a), 0x55555556));
  const Value upper = cast(bits_of(a) >> 32, DType::u32);
  return from_bits(cast(0x553EF0FF - mul_high(upper, 0x55555556), DType::u64) << 32);
}

Value cbrt_of(Value x) {
  const Value magnitude = abs(x), tiny = magnitude < by_width(x, 0x1p-100, 0x1p-900);
  const Value a = select(tiny, magnitude * by_width(x, 0x1p48, 0x1p162), magnitude);
  // (1 - defect)^(-1/3) by its series, then one step of Newton's on the root itself.
  constexpr double series[] = {1, 1.0 / 3, 2.0 / 9, 14.0 / 81};
  Value inverse = inverse_cbrt_guess(a);
  for (int round = 0; round < by_width(x, 1, 2); ++round) {
    const Value squared = inverse * inverse, defect = fma(-a * inverse, squared, 1);
    inverse = inverse * polynomial(defect, series);
  }
  const Value inverse_squared = inverse * inverse;
  const Value rough = a * inverse_squared, residual = exact_fma(-rough * rough, rough, a);
  const Value root = fma(residual, inverse_squared * (1.0 / 3), rough);
  const Value result = copy_sign(select(tiny, root * by_width(x, 0x1p-16, 0x1p-54), root), x);
  return select(x + x == x, x, result);  // Zeros and infinities.
}

Value hypot_of(Value x, Value y) {
  // Both are brought near 1 by the larger exponent less its two low bits, which keeps either factor a normal number.
  const auto unit = static_cast<std::uint64_t>(format_of(x).exponent_unit());
  const std::uint64_t mask = format_of(x).sign_bit() - 4 * unit;
  const Value a = abs(x), b = abs(y), bits_of_a = bits_of(a), field = max(bits_of_a, bits_of(b)) & mask;
  const Value down = from_bits(mask + unit - field), up = from_bits(field | unit);
  const Value small_a = a * down, small_b = b * down;
  const Value length = sqrt(fma(small_a, small_a, small_b * small_b)) * up, a_is_infinite = a == infinity;
  return select(a_is_infinite || b == infinity, infinity, length);
}

}  // namespace
}  // namespace math

Value cbrt(Operand x) { return math::in_f32_or_f64("cbrt", x, math::cbrt_of); }
Value hypot(Operand x, Operand y) { return math::in_f32_or_f64("hypot", x, y, math::hypot_of); }

Value rsqrt(Operand x) {
  return math::in_f32_or_f64("rsqrt", x, [](Value v) { return 1 / sqrt(v); });
}

}  // namespace giz
