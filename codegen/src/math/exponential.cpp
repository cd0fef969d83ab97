// Exponentials, and what is made of them: the hyperbolic functions and the error functions.
#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

Value exp_f32(Value x) {
  const Exponential e(min(max(x, -105), 89));
  return e.scaled(e.significand());
}

Value exp2_f32(Value x) {
  constexpr float twice_biased_rounder = rounder + 2 * exponent_bias;
  const Value bounded = min(max(x, -152), 129), rounded = bounded + twice_biased_rounder;
  const Value r = bounded - (rounded - twice_biased_rounder);
  const Value significand = fma(polynomial(r, coefficients::exp2), r, 1);
  return times_power_of_two(significand, bits_of(rounded));
}

Value expm1_f32(Value x) {
  // By way of half the result, since 2^n may overflow before the result does.
  const Value half = Exponential(min(max(x, -20), 89)).minus_one(-1), whole = half + half;
  return select(abs(x) < 0x1p-25F, x, whole);
}

/// e^|x| / 2, which is finite for as long as sinh and cosh are.
Value half_exp_of_abs(Value x) {
  const Exponential e(min(abs(x), 90));
  return e.scaled(e.significand(), -1);
}

Value sinh_f32(Value x) {
  const Value a = abs(x), half = half_exp_of_abs(x), large = half - 0.25F / half;
  const Value small = odd_polynomial(a, coefficients::sinh);
  return copy_sign(select(a < 1, small, large), x);
}

Value cosh_f32(Value x) {
  const Value half = half_exp_of_abs(x);
  return half + 0.25F / half;
}

/// e^(2|x|) - 1, cut off where tanh has become 1.
Value expm1_of_twice_abs(Value x) { return Exponential(min(abs(x), 10) * 2).minus_one(); }

Value tanh_f32(Value x) {
  const Value t = expm1_of_twice_abs(x);
  return copy_sign(t / (t + 2), x);
}

Value coth_f32(Value x) { return copy_sign(1 + 2 / expm1_of_twice_abs(x), x); }

Value erf_f32(Value x) {
  const Value a = min(abs(x), 4), p = polynomial(a, coefficients::erf);
  return copy_sign(Exponential(fma(p, a, -a)).minus_one(), x);
}

Value erfc_f32(Value x) {
  constexpr auto sqrt_pi = static_cast<float>(1 / std::numbers::inv_sqrtpi);
  const Value a = min(abs(x), 10.25F), q = a / (a + 2);
  const Value divisor = fma(a, sqrt_pi, fma(polynomial(q, coefficients::erfc), q, 1));
  const Value minus_a = -a, exponent = minus_a * a;
  const Exponential e(Extended{exponent, fma(minus_a, a, -exponent)});
  const Value tail = e.scaled(e.significand() / divisor), mirrored = 2 - tail;
  return select(x < 0, mirrored, tail);
}

}  // namespace
}  // namespace math

Value exp(Operand x) { return math::in_f32("exp", x, math::exp_f32); }
Value exp2(Operand x) { return math::in_f32("exp2", x, math::exp2_f32); }
Value expm1(Operand x) { return math::in_f32("expm1", x, math::expm1_f32); }
Value sinh(Operand x) { return math::in_f32("sinh", x, math::sinh_f32); }
Value cosh(Operand x) { return math::in_f32("cosh", x, math::cosh_f32); }
Value tanh(Operand x) { return math::in_f32("tanh", x, math::tanh_f32); }
Value coth(Operand x) { return math::in_f32("coth", x, math::coth_f32); }
Value erf(Operand x) { return math::in_f32("erf", x, math::erf_f32); }
Value erfc(Operand x) { return math::in_f32("erfc", x, math::erfc_f32); }

Value sech(Operand x) {
  return math::in_f32("sech", x, [](Value v) { return 1 / math::cosh_f32(v); });
}

Value csch(Operand x) {
  return math::in_f32("csch", x, [](Value v) { return 1 / math::sinh_f32(v); });
}

Value sigmoid(Operand x) {
  return math::in_f32("sigmoid", x, [](Value v) { return 1 / (1 + math::exp_f32(-v)); });
}

Value fast_exp(Operand x) {
  return math::in_f32("fast_exp", x, [](Value v) { return fast_exp2(v * math::log2e); });
}

}  // namespace giz
