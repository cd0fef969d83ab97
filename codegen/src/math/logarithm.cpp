// Logarithms, and what is made of them: the inverse hyperbolic functions and pow.
#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

/// A positive number as 2^exponent * (1 + f), with 1 + f within a factor sqrt(2) of 1.
struct Split {
  Value exponent, f;
};

/// Such an exponent of a normal number, as an i32 in the place of a float's exponent field.
Value exponent_field(Value x) {
  constexpr int bits_of_sqrt_half = 0x3F3504F3;
  return (bitcast(x, DType::i32) - bits_of_sqrt_half) & -(1 << fraction_bits);
}

Value without_exponent(Value x, Value field) { return from_bits(bitcast(x, DType::i32) - field); }

Split split(Value x) {
  const Value subnormal = x < std::numeric_limits<float>::min();
  const Value normal = select(subnormal, x * 0x1p23F, x), field = exponent_field(normal);
  const Value offset = select(subnormal, -23.0F, 0.0F);
  return {fma(cast(field, DType::f32), 0x1p-23F, offset), without_exponent(normal, field) - 1};
}

Value log1p_near_zero(Value f) {
  const Value square = f * f;
  return fma(polynomial(f, coefficients::log1p), square, f);
}

/// `ordinary` for a positive finite x, and otherwise what a logarithm of any base gives.
Value log_or_limit(Value x, Value ordinary) {
  const Value positive = select(x < infinity, ordinary, x), other = select(x == 0, -infinity, not_a_number);
  return select(x <= 0, other, positive);
}

Value log_f32(Value x) {
  const auto [exponent, f] = split(x);
  return log_or_limit(x, fma(exponent, ln2, log1p_near_zero(f)));
}

Value log2_f32(Value x) {
  const auto [exponent, f] = split(x);
  return log_or_limit(x, fma(log1p_near_zero(f), log2e, exponent));
}

Value log10_f32(Value x) {
  constexpr double log10_2 = std::numbers::ln2 * std::numbers::log10e;
  constexpr auto high = static_cast<float>(log10_2), low = static_cast<float>(log10_2 - high);
  const auto [exponent, f] = split(x);
  const Value small = log1p_near_zero(f), rest = fma(small, std::numbers::log10e, exponent * low);
  return log_or_limit(x, fma(exponent, high, rest));
}

/// log((1 + x) * 2^doublings).
Value log1p_doubled(Value x, const Operand& doublings) {
  // 1 + x only picks the exponent n. Then f = x * 2^-n + (2^-n - 1), where 2^-n alone might be subnormal.
  constexpr int bits_of_four = 0x40800000;
  const Value sum = x + 1, field = exponent_field(sum);
  const Value shift = fma(from_bits(bits_of_four - field), 0.25F, -1);
  const Value small = log1p_near_zero(without_exponent(x, field) + shift);
  return log_or_limit(sum, fma(fma(cast(field, DType::f32), 0x1p-23F, doublings), ln2, small));
}

Value log1p_f32(Value x) { return copy_sign(log1p_doubled(x, 0), x); }

/// From here on asinh(x) and acosh(x) are log(2x), and soon x^2 would overflow.
constexpr float huge = 0x1p30F;

/// asinh(a * 2^doublings) for a >= 0. There are doublings only where a is huge.
Value asinh_doubled(Value a, const Operand& doublings) {
  const Value is_huge = a > huge, moderate = fma(a, a / (1 + sqrt(fma(a, a, 1))), a);
  const Value argument = select(is_huge, a, moderate);
  return log1p_doubled(argument, select(is_huge, 1.0F, 0.0F) + doublings);
}

Value asinh_f32(Value x) { return copy_sign(asinh_doubled(abs(x), 0), x); }

Value acosh_f32(Value x) {
  const Value root = sqrt(fma(x, x, -1)), moderate = x - 1 + root, is_huge = abs(x) > huge;
  const Value argument = select(is_huge, x, moderate), result = log1p_doubled(argument, select(is_huge, 1.0F, 0.0F));
  return select(x < 1, not_a_number, result);
}

Value atanh_f32(Value x) {
  const Value a = abs(x), twice = a + a;
  return copy_sign(0.5F * log1p_doubled(twice / (1 - a), 0), x);
}

Value acoth_f32(Value x) { return copy_sign(0.5F * log1p_doubled(2 / (abs(x) - 1), 0), x); }

/// A divisor, doubled so often that its reciprocal is finite, and huge if there were any doublings.
struct Divisor {
  Value value, doublings;
};

Divisor safe_divisor(Value x) {
  const Value tiny = abs(x) < 0x1p-100F;
  return {select(tiny, x * 0x1p32F, x), select(tiny, 32.0F, 0.0F)};
}

Value asech_f32(Value x) {
  const auto [divisor, doublings] = safe_divisor(x);
  const Value root = sqrt(fma(-x, x, 1));
  return log1p_doubled((1 - x + root) / divisor, doublings);
}

Value acsch_f32(Value x) {
  const auto [divisor, doublings] = safe_divisor(x);
  return copy_sign(asinh_doubled(1 / abs(divisor), doublings), x);
}

/// log(a) for a >= 0, to about 29 bits. The low part means nothing unless the high one is finite.
Extended extended_log(Value a) {
  // 1 + f = (2 + u) / (2 - u). The series in u is so flat that only its first term needs extra bits.
  const auto [exponent, f] = split(a);
  const Value inverse = 1 / fma(f, 0.5F, 1), u = f * inverse, excess = f - u;
  const Value u_low = fma(u * -0.5F, f, excess) * inverse, square = u * u;
  const Value series = polynomial(square, coefficients::log_ratio);
  const Value rest = fma(fma(series, u, u_low * 0.25F), square, u_low);
  const Value lead = fma(exponent, ln2_high, u), lead_low = fma(exponent, ln2_high, -lead) + u;
  const Value tail = fma(exponent, ln2_low, lead_low) + rest, high = lead + tail;
  return {log_or_limit(a, high), lead - high + tail};
}

Value pow_f32(Value x, Value y) {
  const Value a = abs(x);
  const Extended logarithm = extended_log(a);
  const Value exponent = y * logarithm.high, exponent_low = fma(y, logarithm.low, fma(y, logarithm.high, -exponent));
  const Exponential e(Extended{min(max(exponent, -105), 89), select(abs(exponent) < 105, exponent_low, 0)});
  const Value magnitude = e.scaled(e.significand());

  const Value half = y * 0.5F, odd = abs(half - trunc(half)) == 0.5F;
  const Value signed_power = flip_sign(magnitude, select(odd, bits_of(x), 0));
  const Value negative = x < 0, finite = a < infinity, complex = trunc(y) != y && negative && finite;
  // These are 1 even where the exponent above is 0 times infinity, or NaN.
  const Value unit = select(abs(y) == infinity, a, x) == 1, is_one = unit || y == 0;
  return select(is_one, 1, select(complex, not_a_number, signed_power));
}

Value fast_log_f32(Value x) {
  // Near 1 the hardware's error is absolute, and the result is small.
  constexpr float series[] = {1, -0.5F, 1.0F / 3};
  const Value f = x - 1, near_one = f * polynomial(f, series), elsewhere = fast_log2(x) * ln2;
  return select(abs(f) < 0x1p-5F, near_one, elsewhere);
}

}  // namespace
}  // namespace math

Value log(Operand x) { return math::in_f32("log", x, math::log_f32); }
Value log2(Operand x) { return math::in_f32("log2", x, math::log2_f32); }
Value log10(Operand x) { return math::in_f32("log10", x, math::log10_f32); }
Value log1p(Operand x) { return math::in_f32("log1p", x, math::log1p_f32); }
Value asinh(Operand x) { return math::in_f32("asinh", x, math::asinh_f32); }
Value acosh(Operand x) { return math::in_f32("acosh", x, math::acosh_f32); }
Value atanh(Operand x) { return math::in_f32("atanh", x, math::atanh_f32); }
Value acoth(Operand x) { return math::in_f32("acoth", x, math::acoth_f32); }
Value asech(Operand x) { return math::in_f32("asech", x, math::asech_f32); }
Value acsch(Operand x) { return math::in_f32("acsch", x, math::acsch_f32); }
Value pow(Operand base, Operand exponent) { return math::in_f32("pow", base, exponent, math::pow_f32); }
Value fast_log(Operand x) { return math::in_f32("fast_log", x, math::fast_log_f32); }

}  // namespace giz
