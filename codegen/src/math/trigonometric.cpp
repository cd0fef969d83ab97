// The circular functions and their inverses.
#include <bit>

#include "codegen/src/math/parts.hpp"

namespace giz {
namespace math {
namespace {

/// pi / 2 as a sum, to 72 bits.
constexpr float half_pi[] = {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};

/// An angle as quadrant * pi / 2 + r. Only the low two bits of the quadrant count, and |r| <= 0.83.
struct Reduced {
  Value quadrant, r;
};

/// Up to here, subtracting a multiple of `half_pi` leaves enough bits. It covers the positions of rotary embeddings.
constexpr float largest_moderate = 0x1p20F;

Reduced reduce_moderate(Value a) {
  const Value rounded = fma(a, 2 * std::numbers::inv_pi, rounder), n = rounded - rounder;
  Value r = a;
  for (const float part : half_pi) r = fma(n, -part, r);
  return {bits_of(rounded), r};
}

/// The 96 bits of 2 / pi that matter to a float with these bits: the earlier ones only add whole turns.
std::array<Value, 3> window_of_two_over_pi(Value bits) {
  constexpr std::uint32_t words[] = {0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                     0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};
  const Value position = (bits >> fraction_bits) - (exponent_bias - 7), first = position >> 5, shift = position & 31;
  const auto word = [&](int offset) {
    Value chosen = builder_of(bits).constant(DType::u32, words[offset]);
    for (int start = 1; start <= 4; ++start) chosen = select(first == start, words[start + offset], chosen);
    return chosen;
  };
  std::array<Value, 3> window;
  Value upper = word(0);
  for (int at = 0; at < 3; ++at) {
    const Value lower = word(at + 1), incoming = lower >> 1 >> (31 - shift);
    window[at] = upper << shift | incoming;
    upper = lower;
  }
  return window;
}

/// Payne and Hanek's reduction, for a finite `a` above `largest_moderate`.
Reduced reduce_large(Value a) {
  const Value bits = bits_of(a), significand = (bits & 0x007FFFFF) | 0x00800000;
  const auto [top, middle, bottom] = window_of_two_over_pi(bits);
  // (high, low) counts quarter turns, with 62 bits after the point. Every digit is made signed, so that nothing
  // cancels.
  const Value partial = significand * middle, low = partial + mul_high(significand, bottom);
  Value high = significand * top;
  high = high + mul_high(significand, middle);
  high = high + cast(low < partial, DType::u32);
  high = high + (low >> 31);
  const Value fraction = bitcast(high << 2, DType::i32) >> 2, last_byte = fraction << 24 >> 24;
  const Value coarse = cast(fraction - last_byte, DType::f32), finest = cast(bitcast(low, DType::i32), DType::f32);
  const Value fine = fma(finest, 0x1p-32F, cast(last_byte, DType::f32));
  constexpr float unit = half_pi[0] * 0x1p-30F, unit_low = half_pi[1] * 0x1p-30F;
  return {(high + (1 << 29)) >> 30, fma(coarse, unit, fma(fine, unit, coarse * unit_low))};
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
  k.when(largest_element(bits_of(a)) > std::bit_cast<std::uint32_t>(largest_moderate), [&] {
    const Reduced large = reduce_large(a);
    const Value finite = a < infinity;
    const Value is_large = a > largest_moderate && finite;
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
  const Value sine = odd_polynomial(r, coefficients::sin), square = r * r;
  const Value cosine = fma(polynomial(square, coefficients::cos), square, 1), odd = (quadrant & 1) != 0;
  return {select(odd, cosine, sine), select(odd, sine, cosine), quadrant};
}

Value sin_f32(Value x) {
  const UnitPoint point = unit_point(x);
  const Value lower_half = point.quadrant << 30;
  return flip_sign(point.sine, lower_half ^ bits_of(x));
}

Value cos_f32(Value x) {
  const UnitPoint point = unit_point(x);
  return flip_sign(point.cosine, (point.quadrant + 1) << 30);
}

Value signed_as_tan(Value ratio, const UnitPoint& point, Value x) {
  const Value odd = point.quadrant << 31;
  return flip_sign(ratio, odd ^ bits_of(x));
}

Value tan_f32(Value x) {
  const UnitPoint point = unit_point(x);
  return signed_as_tan(point.sine / point.cosine, point, x);
}

Value cot_f32(Value x) {
  const UnitPoint point = unit_point(x);
  return signed_as_tan(point.cosine / point.sine, point, x);
}

/// atan(t) for 0 <= t <= 1, or where `steep` is true atan(1 / t).
Value arctangent(Value t, Value steep) {
  const Value angle = odd_polynomial(t, coefficients::atan);
  return select(steep, pi / 2 - angle, angle);
}

Value atan_f32(Value x) {
  const Value a = abs(x), above_one = a > 1;
  return copy_sign(arctangent(select(above_one, 1 / a, a), above_one), x);
}

Value acot_f32(Value x) {
  const Value a = abs(x), below_one = a < 1;
  return copy_sign(arctangent(select(below_one, a, 1 / a), below_one), x);
}

Value atan2_f32(Value y, Value x) {
  const Value rise = abs(y), run = abs(x), steep = rise > run, smaller = select(steep, run, rise);
  const Value unequal = arctangent(smaller / select(steep, rise, run), steep);
  // 0 / 0 and infinity / infinity have no quotient, but they have an angle.
  const Value equal = select(run == 0, 0.0F, pi / 4), acute = select(rise == run, equal, unequal), obtuse = pi - acute;
  return copy_sign(select(has_sign_bit(x), obtuse, acute), y);
}

/// For a sine s >= 0: asin(s), or where s is `near_one` acos(s), which is 2 asin(sqrt((1 - s) / 2)).
struct Arc {
  Value near_one, angle;

  /// `reduced` is s, or (1 - s) / 2 where it is near one.
  Arc(Value near, Value reduced) : near_one(near) {
    const Value small = odd_polynomial(select(near, sqrt(reduced), reduced), coefficients::asin);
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

Value sin(Operand x) { return math::in_f32("sin", x, math::sin_f32); }
Value cos(Operand x) { return math::in_f32("cos", x, math::cos_f32); }
Value tan(Operand x) { return math::in_f32("tan", x, math::tan_f32); }
Value cot(Operand x) { return math::in_f32("cot", x, math::cot_f32); }
Value atan(Operand x) { return math::in_f32("atan", x, math::atan_f32); }
Value acot(Operand x) { return math::in_f32("acot", x, math::acot_f32); }
Value atan2(Operand y, Operand x) { return math::in_f32("atan2", y, x, math::atan2_f32); }

Value sec(Operand x) {
  return math::in_f32("sec", x, [](Value v) { return 1 / math::cos_f32(v); });
}

Value csc(Operand x) {
  return math::in_f32("csc", x, [](Value v) { return 1 / math::sin_f32(v); });
}

Value asin(Operand x) {
  return math::in_f32("asin", x, [](Value v) { return math::arc_of(v).asin_with_sign_of(v); });
}

Value acos(Operand x) {
  return math::in_f32("acos", x, [](Value v) { return math::arc_of(v).acos_with_sign_of(v); });
}

Value acsc(Operand x) {
  return math::in_f32("acsc", x, [](Value v) { return math::arc_of_reciprocal(v).asin_with_sign_of(v); });
}

Value asec(Operand x) {
  return math::in_f32("asec", x, [](Value v) { return math::arc_of_reciprocal(v).acos_with_sign_of(v); });
}

}  // namespace giz
