// Roots.
#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

Value cbrt_f32(Value x) {
  const Value magnitude = abs(x), tiny = magnitude < 0x1p-100F, a = select(tiny, magnitude * 0x1p48F, magnitude);
  // A float's bits are nearly its logarithm, so a third of them gives a^(-1/3) within 3.5%.
  const Value guess = from_bits(0x54A2328C - mul_high(bits_of(a), 0x55555556));
  // (1 - defect)^(-1/3) by its series, then one step of Newton's on the root itself.
  constexpr float series[] = {1, 1.0F / 3, 2.0F / 9, 14.0F / 81};
  const Value guess_squared = guess * guess, defect = fma(-a * guess, guess_squared, 1);
  const Value inverse = guess * polynomial(defect, series), inverse_squared = inverse * inverse;
  const Value rough = a * inverse_squared, residual = fma(-rough * rough, rough, a);
  const Value root = fma(residual, inverse_squared * (1.0F / 3), rough);
  const Value result = copy_sign(select(tiny, root * 0x1p-16F, root), x);
  return select(x + x == x, x, result);  // Zeros and infinities.
}

Value hypot_f32(Value x, Value y) {
  // Both are brought near 1 by the top six bits of the larger exponent, which keeps either factor a normal number.
  const Value a = abs(x), b = abs(y), bits_of_a = bits_of(a), field = max(bits_of_a, bits_of(b)) & 0x7E000000;
  const Value down = from_bits(0x7E800000 - field), up = from_bits(field | 0x00800000);
  const Value small_a = a * down, small_b = b * down;
  const Value length = sqrt(fma(small_a, small_a, small_b * small_b)) * up, a_is_infinite = a == infinity;
  return select(a_is_infinite || b == infinity, infinity, length);
}

}  // namespace
}  // namespace math

Value cbrt(Operand x) { return math::in_f32("cbrt", x, math::cbrt_f32); }
Value hypot(Operand x, Operand y) { return math::in_f32("hypot", x, y, math::hypot_f32); }

Value rsqrt(Operand x) {
  return math::in_f32("rsqrt", x, [](Value v) { return 1 / sqrt(v); });
}

}  // namespace giz
