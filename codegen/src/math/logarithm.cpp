// Logarithms, and what is made of them: the inverse hyperbolic functions and pow.
#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

/// A positive number as 2^exponent * (1 + f), with 1 + f within a factor sqrt(2) of 1.
struct Split {
  Value exponent, f;
};

/// Such an exponent of a normal number, as a signed integer in the place of a float's exponent field.
Value exponent_field(Value x) {
  const std::uint64_t bits_of_sqrt_half = Scalar(std::numbers::sqrt2 / 2).bits(x.dtype());
  return (signed_bits_of(x) - bits_of_sqrt_half) & -format_of(x).exponent_unit();
}

Value without_exponent(Value x, Value field) { return from_bits(signed_bits_of(x) - field); }

/// The exponent in `field`, plus `offset`, in the dtype of `x`.
Value exponent_plus(Value x, Value field, const Operand& offset) {
  return fma(cast(field, x.dtype()), 1 / static_cast<double>(format_of(x).exponent_unit()), offset);
}

/// `number` where the condition holds, and else 0.
Value only_if(Value condition, Value x, int number) { return select(condition, constant_like(x, number), 0); }

Split split(Value x) {
  const Value subnormal = x < by_width(x, 0x1p-126, 0x1p-1022);
  const Value normal = select(subnormal, x * format_of(x).exponent_unit(), x), field = exponent_field(normal);
  const Value offset = only_if(subnormal, x, -format_of(x).fraction_bits);
  return {exponent_plus(x, field, offset), without_exponent(normal, field) - 1};
}

Value log1p_near_zero(Value f) {
  const Value square = f * f;
  return fma(polynomial(f, coefficients::log1p, coefficients_f64::log1p), square, f);
}

/// `ordinary` for a positive finite x, and otherwise what a logarithm of any base gives.
Value log_or_limit(Value x, Value ordinary) {
  const Value positive = select(x < infinity, ordinary, x);
  const Value other = select(x == 0, constant_like(x, -infinity), not_a_number);
  return select(x <= 0, other, positive);
}

Value log_of(Value x) {
  const auto [exponent, f] = split(x);
  return log_or_limit(x, fma(exponent, ln2, log1p_near_zero(f)));
}

Value log2_of(Value x) {
  const auto [exponent, f] = split(x);
  return log_or_limit(x, fma(log1p_near_zero(f), log2e, exponent));
}

Value log10_of(Value x) {
  constexpr double log10_2 = coefficients_f64::log10_2[0], in_single = static_cast<float>(log10_2);
  const auto [high, low] = by_width(x, std::array{in_single, log10_2 - in_single}, coefficients_f64::log10_2);
  const auto [exponent, f] = split(x);
  const Value small = log1p_near_zero(f), rest = fma(small, std::numbers::log10e, exponent * low);
  return log_or_limit(x, fma(exponent, high, rest));
}

/// log((1 + x) * 2^doublings).
Value log1p_doubled(Value x, const Operand& doublings) {
  // 1 + x only picks the exponent n. Then f = x * 2^-n + (2^-n - 1), where 2^-n alone might be subnormal.
  const std::uint64_t bits_of_four = Scalar(4).bits(x.dtype());
  const Value sum = x + 1, field = exponent_field(sum);
  const Value shift = fma(from_bits(bits_of_four - field), 0.25F, -1);
  const Value small = log1p_near_zero(without_exponent(x, field) + shift);
  return log_or_limit(sum, fma(exponent_plus(x, field, doublings), ln2, small));
}

Value log1p_of(Value x) { return copy_sign(log1p_doubled(x, 0), x); }

/// From here on asinh(x) and acosh(x) are log(2 + 2x). Further on x^2 would overflow.
double huge(const Value& x) { return by_width(x, 0x1p30, 0x1p60); }

/// asinh(a * 2^doublings) for a >= 0. There are doublings only where a is huge.
Value asinh_doubled(Value a, const Operand& doublings) {
  const Value is_huge = a > huge(a), moderate = fma(a, a / (1 + sqrt(fma(a, a, 1))), a);
  const Value argument = select(is_huge, a, moderate);
  return log1p_doubled(argument, only_if(is_huge, a, 1) + doublings);
}

Value asinh_of(Value x) { return copy_sign(asinh_doubled(abs(x), 0), x); }

Value acosh_of(Value x) {
  const Value root = sqrt(exact_fma(x, x, -1)), moderate = x - 1 + root, is_huge = abs(x) > huge(x);
  const Value argument = select(is_huge, x, moderate), result = log1p_doubled(argument, only_if(is_huge, x, 1));
  return select(x < 1, not_a_number, result);
}

Value atanh_of(Value x) {
  const Value a = abs(x), twice = a + a;
  return copy_sign(0.5F * log1p_doubled(twice / (1 - a), 0), x);
}

Value acoth_of(Value x) { return copy_sign(0.5F * log1p_doubled(2 / (abs(x) - 1), 0), x); }

/// A divisor, doubled so often that its reciprocal is finite, and huge if there were any doublings.
struct Divisor {
  Value value, doublings;
};

Divisor safe_divisor(Value x) {
  const Value tiny = abs(x) < by_width(x, 0x1p-100, 0x1p-900);
  return {select(tiny, x * by_width(x, 0x1p32, 0x1p64), x), only_if(tiny, x, by_width(x, 32, 64))};
}

Value asech_of(Value x) {
  const auto [divisor, doublings] = safe_divisor(x);
  const Value root = sqrt(exact_fma(-x, x, 1));
  return log1p_doubled((1 - x + root) / divisor, doublings);
}

Value acsch_of(Value x) {
  const auto [divisor, doublings] = safe_divisor(x);
  return copy_sign(asinh_doubled(1 / abs(divisor), doublings), x);
}

/// The series below for f64, added to `lead`. Its second term needs extra bits too.
Extended plus_later_terms(const Extended& lead, Value u, Value u_low) {
  const Value square = u * u, cube = square * u,
              cube_low = fma(exact_fma(u, u, -square), u, exact_fma(square, u, -cube));
  const Value term = cube * (1.0 / 12), term_low = (exact_fma(term, -12, cube) + cube_low) * (1.0 / 12);
  const Value series = polynomial(square, coefficients_f64::log_ratio);
  const Value rest = fma(fma(series, cube, u_low * 0.25), square, u_low + term_low), sum = lead.high + term;
  return {sum, lead.high - sum + term + lead.low + rest};
}

/// log(a) for a >= 0, to about 29 bits in f32 and 63 in f64. The low part means nothing unless the high one is finite.
Extended extended_log(Value a) {
  // 1 + f = (2 + u) / (2 - u). The series in u is so flat that in f32 only its first term needs extra bits.
  const auto [exponent, f] = split(a);
  const Value inverse = 1 / fma(f, 0.5F, 1), u = f * inverse, excess = f - u;
  const Value u_low = exact_fma(u * -0.5F, f, excess) * inverse;
  const Format format = format_of(a);
  const Value first = fma(exponent, format.ln2_high, u), first_low = fma(exponent, format.ln2_high, -first) + u;
  Extended sum = {first, fma(exponent, format.ln2_low, first_low)};
  if (is_f64(a)) {
    sum = plus_later_terms(sum, u, u_low);
  } else {
    const Value square = u * u, series = polynomial(square, coefficients::log_ratio);
    sum.low = sum.low + fma(fma(series, u, u_low * 0.25F), square, u_low);
  }
  const Value high = sum.high + sum.low;
  return {log_or_limit(a, high), sum.high - high + sum.low};
}

Value pow_of(Value x, Value y) {
  const Value a = abs(x);
  const Extended logarithm = extended_log(a);
  const Value exponent = y * logarithm.high,
              exponent_low = fma(y, logarithm.low, exact_fma(y, logarithm.high, -exponent));
  const Exponential e(
      Extended{bounded_exponent(exponent), select(abs(exponent) < by_width(x, 105, 750), exponent_low, 0)});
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

Value log(Operand x) { return math::in_f32_or_f64("log", x, math::log_of); }
Value log2(Operand x) { return math::in_f32_or_f64("log2", x, math::log2_of); }
Value log10(Operand x) { return math::in_f32_or_f64("log10", x, math::log10_of); }
Value log1p(Operand x) { return math::in_f32_or_f64("log1p", x, math::log1p_of); }
Value asinh(Operand x) { return math::in_f32_or_f64("asinh", x, math::asinh_of); }
Value acosh(Operand x) { return math::in_f32_or_f64("acosh", x, math::acosh_of); }
Value atanh(Operand x) { return math::in_f32_or_f64("atanh", x, math::atanh_of); }
Value acoth(Operand x) { return math::in_f32_or_f64("acoth", x, math::acoth_of); }
Value asech(Operand x) { return math::in_f32_or_f64("asech", x, math::asech_of); }
Value acsch(Operand x) { return math::in_f32_or_f64("acsch", x, math::acsch_of); }
Value pow(Operand base, Operand exponent) { return math::in_f32_or_f64("pow", base, exponent, math::pow_of); }
Value fast_log(Operand x) { return math::in_f32("fast_log", x, math::fast_log_f32); }

}  // namespace giz
