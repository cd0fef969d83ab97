// The circular functions and their inverses.
#include <bit>
#include <cmath>
#include <vector>

#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

/// pi / 2 as a sum of three floats of the dtype of `x`.
std::array<double, 3> half_pi(const Value& x) {
  return by_width(x, std::array{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50}, coefficients_f64::half_pi);
}

/// An angle as quadrant * pi / 2 + r. Only the low two bits of the quadrant count, and |r| <= 0.83.
struct Reduced {
  Value quadrant, r;
};

/// Up to here, subtracting a multiple of `half_pi` leaves enough bits. It covers the positions of rotary embeddings.
double largest_moderate(const Value& x) { return by_width(x, 0x1p20, 0x1p40); }

Reduced reduce_moderate(Value a) {
  const double rounder = format_of(a).rounder;
  const Value rounded = fma(a, 2 * std::numbers::inv_pi, rounder), n = rounded - rounder;
  Value r = a;
  for (const double part : half_pi(a)) r = exact_fma(n, -part, r);
  return {bits_of(rounded), r};
}

/// The three words of 2 / pi that matter to `a`: the earlier ones only add whole turns.
std::array<Value, 3> window_of_two_over_pi(Value a) {
  static constexpr std::uint64_t for_f32[] = {0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                              0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};
  const Format format = format_of(a);
  const int zeros = by_width(a, 32, 14), last_bit = format.width - 1;
  const Value bits = bits_of(a);
  const Value position = (bits >> format.fraction_bits) - (format.exponent_bias + format.fraction_bits + 2 - zeros);
  std::vector<Value> words;
  for (const std::uint64_t word : by_width<std::span<const std::uint64_t>>(a, for_f32, coefficients_f64::two_over_pi))
    words.push_back(constant_like(bits, word));
  // Each bit of the position moves the words up by its weight, which leaves the four that are wanted in front.
  for (std::size_t step = std::bit_floor(words.size() - 4); step > 0; step /= 2) {
    const Value moves = (position & step * static_cast<std::size_t>(format.width)) != 0;
    for (std::size_t at = 0; at < step + 3 && at + step < words.size(); ++at)
      words[at] = select(moves, words[at + step], words[at]);
  }
  const Value shift = position & last_bit;
  std::array<Value, 3> window;
  for (std::size_t at = 0; at < window.size(); ++at) {
    const Value incoming = words[at + 1] >> 1 >> (last_bit - shift);
    window[at] = words[at] << shift | incoming;
  }
  return window;
}

/// `mul_high`, for u64 too.
Value upper_word(Value a, Value b) {
  if (a.dtype() == DType::u32) return mul_high(a, b);
  const Value a_low = a & UINT32_MAX, a_high = a >> 32, b_low = b & UINT32_MAX, b_high = b >> 32;
  const Value carried = a_low * b_low >> 32, one_way = a_high * b_low + carried;
  const Value kept = one_way & UINT32_MAX, other_way = a_low * b_high + kept, top = a_high * b_high;
  const Value partly = top + (one_way >> 32);
  return partly + (other_way >> 32);
}

/// Payne and Hanek's reduction, for a finite `a` above `largest_moderate`.
Reduced reduce_large(Value a) {
  const Format format = format_of(a);
  const Value significand = (bits_of(a) & (format.exponent_unit() - 1)) | format.exponent_unit();
  const auto [top, middle, bottom] = window_of_two_over_pi(a);
  // (high, low) counts quarter turns, with two bits before the point. Every digit is made signed, so that nothing
  // cancels.
  const Value partial = significand * middle, low = partial + upper_word(significand, bottom);
  Value high = significand * top;
  high = high + upper_word(significand, middle);
  high = high + cast(low < partial, high.dtype());
  high = high + (low >> (format.width - 1));
  const int upper_bits = format.width / 4 * 3, after_point = format.width - 2;
  const Value fraction = signed_bits_of(high << 2) >> 2, last_quarter = fraction << upper_bits >> upper_bits;
  const Value coarse = cast(fraction - last_quarter, a.dtype()), finest = cast(signed_bits_of(low), a.dtype());
  const Value fine = fma(finest, std::ldexp(1.0, -format.width), cast(last_quarter, a.dtype()));
  const double unit = std::ldexp(half_pi(a)[0], -after_point), unit_low = std::ldexp(half_pi(a)[1], -after_point);
  return {(high + format.sign_bit() / 4) >> after_point, fma(coarse, unit, fma(fine, unit, coarse * unit_low))};
}

Value largest_element(Value v) {
  while (v.elements() > 1) {
    const int half = (v.elements() + 1) / 2;
    const Value front = extract(v, 0, half);
    v = max(front, extract(v, v.elements() - half, half));
  }
  return v;
}

Reduced reduce(Value a) {
  Builder k = builder_of(a);
  const Reduced moderate = reduce_moderate(a);
  const Variable quadrant = k.variable(moderate.quadrant), r = k.variable(moderate.r);
  // On the bits, so that a NaN in a vector does not hide a large element.
  k.when(largest_element(bits_of(a)) > Scalar(largest_moderate(a)).bits(a.dtype()), [&] {
    const Reduced large = reduce_large(a);
    const Value finite = a < infinity;
    const Value is_large = a > largest_moderate(a) && finite;
    quadrant.set(select(is_large, large.quadrant, moderate.quadrant));
    r.set(select(is_large, large.r, moderate.r));
  });
  return {quadrant.get(), r.get()};
}

/// |sin(x)| and |cos(x)|, each with either sign, and the quadrant of |x|, from which the signs follow.
struct UnitPoint {
  Value sine, cosine, quadrant;
};

UnitPoint unit_point(Value x) {
  const auto [quadrant, r] = reduce(abs(x));
  const Value sine = odd_polynomial(r, coefficients::sin, coefficients_f64::sin), square = r * r;
  const Value cosine = fma(polynomial(square, coefficients::cos, coefficients_f64::cos), square, 1),
              odd = (quadrant & 1) != 0;
  return {select(odd, cosine, sine), select(odd, sine, cosine), quadrant};
}

Value sin_of(Value x) {
  const UnitPoint point = unit_point(x);
  const Value lower_half = point.quadrant << (format_of(x).width - 2);
  return flip_sign(point.sine, lower_half ^ bits_of(x));
}

Value cos_of(Value x) {
  const UnitPoint point = unit_point(x);
  return flip_sign(point.cosine, (point.quadrant + 1) << (format_of(x).width - 2));
}

Value signed_as_tan(Value ratio, const UnitPoint& point, Value x) {
  const Value odd = point.quadrant << (format_of(x).width - 1);
  return flip_sign(ratio, odd ^ bits_of(x));
}

Value tan_of(Value x) {
  const UnitPoint point = unit_point(x);
  return signed_as_tan(point.sine / point.cosine, point, x);
}

Value cot_of(Value x) {
  const UnitPoint point = unit_point(x);
  return signed_as_tan(point.cosine / point.sine, point, x);
}

/// atan(t) for 0 <= t <= 1, or where `steep` is true atan(1 / t).
Value arctangent(Value t, Value steep) {
  const Value angle = odd_polynomial(t, coefficients::atan, coefficients_f64::atan);
  return select(steep, pi / 2 - angle, angle);
}

Value atan_of(Value x) {
  const Value a = abs(x), above_one = a > 1;
  return copy_sign(arctangent(select(above_one, 1 / a, a), above_one), x);
}

Value acot_of(Value x) {
  const Value a = abs(x), below_one = a < 1;
  return copy_sign(arctangent(select(below_one, a, 1 / a), below_one), x);
}

Value atan2_of(Value y, Value x) {
  const Value rise = abs(y), run = abs(x), steep = rise > run, smaller = select(steep, run, rise);
  const Value unequal = arctangent(smaller / select(steep, rise, run), steep);
  // 0 / 0 and infinity / infinity have no quotient, but they have an angle.
  const Value equal = select(run == 0, constant_like(x, 0), pi / 4);
  const Value acute = select(rise == run, equal, unequal), obtuse = pi - acute;
  return copy_sign(select(has_sign_bit(x), obtuse, acute), y);
}

/// For a sine s >= 0: asin(s), or where s is `near_one` acos(s), which is 2 asin(sqrt((1 - s) / 2)).
struct Arc {
  Value near_one, angle;

  /// `reduced` is s, or (1 - s) / 2 where it is near one.
  Arc(Value near, Value reduced) : near_one(near) {
    const Value small =
        odd_polynomial(select(near, sqrt(reduced), reduced), coefficients::asin, coefficients_f64::asin);
    angle = select(near, small + small, small);
  }
  [[nodiscard]] Value asin_with_sign_of(Value x) const { return copy_sign(select(near_one, pi / 2 - angle, angle), x); }
  [[nodiscard]] Value acos_with_sign_of(Value x) const {
    const Value obtuse = pi - angle, at_ends = select(x < 0, obtuse, angle);
    return select(near_one, at_ends, pi / 2 - copy_sign(angle, x));
  }
};

Arc arc_of(Value x) {
  const Value s = abs(x), near_one = s > 0.5F;
  return {near_one, select(near_one, fma(s, -0.5F, 0.5F), s)};
}

/// Near 1, the rounding of 1 / x would be most of 1 - 1 / x. So that difference is made first.
Arc arc_of_reciprocal(Value x) {
  const Value a = abs(x), near_one = a < 2;
  return {near_one, select(near_one, fma(a, 0.5F, -0.5F), 1) / a};
}

}  // namespace
}  // namespace math

Value sin(Operand x) { return math::in_f32_or_f64("sin", x, math::sin_of); }
Value cos(Operand x) { return math::in_f32_or_f64("cos", x, math::cos_of); }
Value tan(Operand x) { return math::in_f32_or_f64("tan", x, math::tan_of); }
Value cot(Operand x) { return math::in_f32_or_f64("cot", x, math::cot_of); }
Value atan(Operand x) { return math::in_f32_or_f64("atan", x, math::atan_of); }
Value acot(Operand x) { return math::in_f32_or_f64("acot", x, math::acot_of); }
Value atan2(Operand y, Operand x) { return math::in_f32_or_f64("atan2", y, x, math::atan2_of); }

Value sec(Operand x) {
  return math::in_f32_or_f64("sec", x, [](Value v) { return 1 / math::cos_of(v); });
}

Value csc(Operand x) {
  return math::in_f32_or_f64("csc", x, [](Value v) { return 1 / math::sin_of(v); });
}

Value asin(Operand x) {
  return math::in_f32_or_f64("asin", x, [](Value v) { return math::arc_of(v).asin_with_sign_of(v); });
}

Value acos(Operand x) {
  return math::in_f32_or_f64("acos", x, [](Value v) { return math::arc_of(v).acos_with_sign_of(v); });
}

Value acsc(Operand x) {
  return math::in_f32_or_f64("acsc", x, [](Value v) { return math::arc_of_reciprocal(v).asin_with_sign_of(v); });
}

Value asec(Operand x) {
  return math::in_f32_or_f64("asec", x, [](Value v) { return math::arc_of_reciprocal(v).acos_with_sign_of(v); });
}

}  // namespace giz
