// Activations of the form x * F(x), where F rises from 0 to 1 and F(x) + F(-x) = 1.
//
// Such a function is relu(x) - |x| F(-|x|), and in that form nothing cancels. The tail |x| F(-|x|) is still a normal
// number where F is not, so it is carried with a power of two, its lift.
#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

int lift(const Value& x) { return by_width(x, 40, 128); }
double unlift(const Value& x) { return by_width(x, 0x1p-40, 0x1p-128); }

// gelu_tanh(x) = x * sigmoid(linear * x + cubic * x^3).
constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi, cubic = 0.044715 * linear;

Value relu(Value x) { return max(x, -0.0F); }

/// x * sigmoid(z), given a bounded |x| and e^-|z|.
Value times_sigmoid(Value x, Value a, const Exponential& e) {
  const Value significand = e.significand(), lifted = significand * e.scale(lift(x));
  const Value numerator = a * lifted, tail = numerator / fma(lifted, unlift(x), 1);
  return fma(tail, -unlift(x), relu(x));
}

Value silu_of(Value x) {
  const Value a = min(abs(x), by_width(x, 110, 760));
  return times_sigmoid(x, a, Exponential(-a));
}

Value gelu_tanh_of(Value x) {
  // In f32 the exponent nears 90, so an error of one ulp in it would be 64 in the result. It is made in two parts.
  const auto [linear_high, linear_low] = coefficients_f64::gelu_linear;
  constexpr double cubic_in_f32 = static_cast<float>(cubic);
  const auto [cubic_high, cubic_low] =
      by_width(x, std::array{cubic_in_f32, cubic - cubic_in_f32}, coefficients_f64::gelu_cubic);
  const Value a = min(abs(x), by_width(x, 11, 22)), square = a * a, square_low = exact_fma(a, a, -square);
  const Value slope = fma(square, -cubic_high, -linear);
  Value slope_low = exact_fma(square, -cubic_high, -linear_high - slope) - linear_low;
  slope_low = fma(square, -cubic_low, fma(square_low, -cubic_high, slope_low));
  const Value exponent = a * slope;
  return times_sigmoid(x, a, Exponential(Extended{exponent, fma(a, slope_low, exact_fma(a, slope, -exponent))}));
}

/// Phi(-a) * exp(a^2 / 2).
Value normal_tail_ratio(Value a) {
  if (is_f64(a)) return 0.5 / erfc_divisor(a * (std::numbers::sqrt2 / 2));
  const Value numerator = polynomial(a, coefficients::normal_tail_numerator);
  return numerator / polynomial(a, coefficients::normal_tail_denominator);
}

Value gelu_of(Value x) {
  const Value a = min(abs(x), by_width(x, 14.5, 39)), minus_half = a * -0.5F, exponent = a * minus_half;
  const Exponential e(Extended{exponent, exact_fma(a, minus_half, -exponent)});
  const Value ratio = normal_tail_ratio(a);
  const Value significand = e.significand(), lifted = significand * e.scale(lift(x));
  const Value tail = lifted * a * ratio;
  return fma(tail, -unlift(x), relu(x));
}

/// x / (1 + 2^(x * slope)), for an x above -128. Both sides are scaled down, so that the power overflows only after
/// the result has underflowed.
Value fast_times_sigmoid(Value x, const Operand& slope) {
  const Value lifted = fast_reciprocal(fast_exp2(fma(x, slope, -7)) + 0x1p-7F);
  return x * 0x1p-7F * lifted;
}

Value fast_gelu_tanh_f32(Value x) {
  const Value bounded = max(x, -16);
  return fast_times_sigmoid(bounded, fma(bounded * bounded, -cubic * log2e, -linear * log2e));
}

Value fast_gelu_f32(Value x) {
  const Value sixteenth = min(abs(x), 14.5F) * 0x1p-4F;
  const Value lifted = fast_exp2(polynomial(sixteenth, coefficients::fast_normal_tail)), positive = relu(x);
  return fma(-sixteenth, lifted, positive);
}

}  // namespace
}  // namespace math

Value silu(Operand x) { return math::in_f32_or_f64("silu", x, math::silu_of); }
Value gelu(Operand x) { return math::in_f32_or_f64("gelu", x, math::gelu_of); }
Value gelu_tanh(Operand x) { return math::in_f32_or_f64("gelu_tanh", x, math::gelu_tanh_of); }
Value fast_gelu(Operand x) { return math::in_f32("fast_gelu", x, math::fast_gelu_f32); }
Value fast_gelu_tanh(Operand x) { return math::in_f32("fast_gelu_tanh", x, math::fast_gelu_tanh_f32); }

Value fast_sigmoid(Operand x) {
  return math::in_f32("fast_sigmoid", x, [](Value v) { return fast_reciprocal(1 + fast_exp2(v * -math::log2e)); });
}

Value fast_silu(Operand x) {
  return math::in_f32("fast_silu", x, [](Value v) { return math::fast_times_sigmoid(max(v, -128), -math::log2e); });
}

}  // namespace giz
