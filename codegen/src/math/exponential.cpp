// Exponentials, and what is made of them: the hyperbolic functions and the error functions.
#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

Value exp_of(Value x) {
  const Exponential e(bounded_exponent(x));
  return e.scaled(e.significand());
}

Value exp2_of(Value x) {
  const double twice_biased_rounder = format_of(x).rounder + 2 * format_of(x).exponent_bias;
  const Value bounded = min(max(x, by_width(x, -152, -1080)), by_width(x, 129, 1025));
  const Value rounded = bounded + twice_biased_rounder;
  const Value r = bounded - (rounded - twice_biased_rounder);
  const Value significand = fma(polynomial(r, coefficients::exp2, coefficients_f64::exp2), r, 1);
  return times_power_of_two(significand, bits_of(rounded));
}

Value expm1_of(Value x) {
  // By way of half the result, since 2^n may overflow before the result does.
  const Value half = Exponential(min(max(x, by_width(x, -20, -40)), by_width(x, 89, 710))).minus_one(-1);
  const Value whole = half + half;
  return select(abs(x) < by_width(x, 0x1p-25, 0x1p-54), x, whole);
}

/// e^|x| / 2, which is finite for as long as sinh and cosh are.
Value half_exp_of_abs(Value x) {
  const Exponential e(min(abs(x), by_width(x, 90, 711)));
  return e.scaled(e.significand(), -1);
}

Value sinh_of(Value x) {
  const Value a = abs(x), half = half_exp_of_abs(x), large = half - 0.25F / half;
  const Value small = odd_polynomial(a, coefficients::sinh, coefficients_f64::sinh);
  return copy_sign(select(a < 1, small, large), x);
}

Value cosh_of(Value x) {
  const Value half = half_exp_of_abs(x);
  return half + 0.25F / half;
}

/// e^(2|x|) - 1, cut off where tanh has become 1.
Value expm1_of_twice_abs(Value x) { return Exponential(min(abs(x), by_width(x, 10, 20)) * 2).minus_one(); }

Value tanh_of(Value x) {
  const Value t = expm1_of_twice_abs(x);
  return copy_sign(t / (t + 2), x);
}

Value coth_of(Value x) { return copy_sign(1 + 2 / expm1_of_twice_abs(x), x); }

/// erfc(|x|).
Value erfc_of_abs(Value x) {
  const Value a = min(abs(x), by_width(x, 10.25, 27.5)), divisor = erfc_divisor(a);
  const Value minus_a = -a, exponent = minus_a * a;
  const Exponential e(Extended{exponent, exact_fma(minus_a, a, -exponent)});
  return e.scaled(e.significand() / divisor);
}

Value erf_of(Value x) {
  if (is_f64(x)) {
    const Value small = fma(polynomial(x * x, coefficients_f64::erf), x, x), large = copy_sign(1 - erfc_of_abs(x), x);
    return select(abs(x) < 1, small, large);
  }
  const Value a = min(abs(x), 4), p = polynomial(a, coefficients::erf);
  return copy_sign(Exponential(fma(p, a, -a)).minus_one(), x);
}

Value erfc_of(Value x) {
  const Value tail = erfc_of_abs(x), mirrored = 2 - tail;
  return select(x < 0, mirrored, tail);
}

}  // namespace
}  // namespace math

Value exp(Operand x) { return math::in_f32_or_f64("exp", x, math::exp_of); }
Value exp2(Operand x) { return math::in_f32_or_f64("exp2", x, math::exp2_of); }
Value expm1(Operand x) { return math::in_f32_or_f64("expm1", x, math::expm1_of); }
Value sinh(Operand x) { return math::in_f32_or_f64("sinh", x, math::sinh_of); }
Value cosh(Operand x) { return math::in_f32_or_f64("cosh", x, math::cosh_of); }
Value tanh(Operand x) { return math::in_f32_or_f64("tanh", x, math::tanh_of); }
Value coth(Operand x) { return math::in_f32_or_f64("coth", x, math::coth_of); }
Value erf(Operand x) { return math::in_f32_or_f64("erf", x, math::erf_of); }
Value erfc(Operand x) { return math::in_f32_or_f64("erfc", x, math::erfc_of); }

Value sech(Operand x) {
  return math::in_f32_or_f64("sech", x, [](Value v) { return 1 / math::cosh_of(v); });
}

Value csch(Operand x) {
  return math::in_f32_or_f64("csch", x, [](Value v) { return 1 / math::sinh_of(v); });
}

Value sigmoid(Operand x) {
  return math::in_f32_or_f64("sigmoid", x, [](Value v) { return 1 / (1 + math::exp_of(-v)); });
}

Value fast_exp(Operand x) {
  return math::in_f32("fast_exp", x, [](Value v) { return fast_exp2(v * math::log2e); });
}

}  // namespace giz
