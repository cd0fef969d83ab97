#include "codegen/src/math/parts.hpp"

#include <cmath>

#include "codegen/src/build/writer.hpp"

namespace giz::math {
namespace {

ir::Type float_type(const detail::Site& site, std::initializer_list<const Operand*> operands) {
  const ir::Type type = site.common_type(operands);
  if (!is_float(type.dtype)) site.fail("it takes floats, not {}. Cast to f32 first", name_of(type.dtype));
  if (is_float8(type.dtype)) site.fail("{} is only stored, moved and cast. Cast to f32 first", name_of(type.dtype));
  return type;
}

}  // namespace

Value in_f32(std::string_view name, const Operand& x, Value (*function)(Value)) {
  const detail::Site site(name, {&x});
  const ir::Type type = float_type(site, {&x});
  return cast(function(cast(site.value(x, type), DType::f32)), type.dtype);
}

Value in_f32(std::string_view name, const Operand& x, const Operand& y, Value (*function)(Value, Value)) {
  const detail::Site site(name, {&x, &y});
  const ir::Type type = float_type(site, {&x, &y});
  const Value first = cast(site.value(x, type), DType::f32), second = cast(site.value(y, type), DType::f32);
  return cast(function(first, second), type.dtype);
}

Builder builder_of(const Value& value) { return detail::Access::builder(detail::Access::handle(value).writer); }

Value bits_of(Value x) { return bitcast(x, DType::u32); }
Value from_bits(Value bits) { return bitcast(bits, DType::f32); }
Value power_of_two(Value biased) { return from_bits(biased << fraction_bits); }
Value flip_sign(Value x, Value bits) { return from_bits(bits_of(x) ^ (bits & sign_bit)); }
Value has_sign_bit(Value x) { return bitcast(x, DType::i32) < 0; }

Value copy_sign(Value magnitude, Value sign) {
  const Value unsigned_bits = bits_of(magnitude) & ~sign_bit;
  return from_bits(unsigned_bits | (bits_of(sign) & sign_bit));
}

Value polynomial(Value x, std::span<const float> c) {
  Value sum = fma(x, c.back(), c[c.size() - 2]);
  for (std::size_t power = c.size() - 2; power-- > 0;) sum = fma(sum, x, c[power]);
  return sum;
}

Value odd_polynomial(Value x, std::span<const float> c) {
  const Value square = x * x, cube = square * x;
  return fma(polynomial(square, c), cube, x);
}

Value times_power_of_two(Value x, Value twice_biased) {
  const Value half = twice_biased >> 1, partly = x * power_of_two(half);
  return partly * power_of_two(twice_biased - half);
}

// The bias rides along with the rounder, so that the usual scale takes one shift and no addition.
constexpr float biased_rounder = rounder + exponent_bias;

Exponential::Exponential(Value x) : rounded_(fma(x, log2e, biased_rounder)) {
  const Value n = rounded_ - biased_rounder;
  r_ = fma(n, -ln2_low, fma(n, -ln2_high, x));
}

Exponential::Exponential(const Extended& x) : rounded_(fma(x.high, log2e, biased_rounder)) {
  const Value n = rounded_ - biased_rounder, exact = fma(n, -ln2_high, x.high);
  r_ = exact + fma(n, -ln2_low, x.low);
}

Value Exponential::significand() const { return fma(fma(polynomial(r_, coefficients::expm1), r_, 1), r_, 1); }

Value Exponential::scale(int shift) const {
  const Value bits = bits_of(rounded_);
  return power_of_two(shift == 0 ? bits : bits + static_cast<std::uint32_t>(shift));
}

Value Exponential::scaled(Value x, int shift) const {
  return times_power_of_two(x, bits_of(rounded_) + (exponent_bias + shift));
}

Value Exponential::minus_one(int shift) const {
  const Value square = r_ * r_, small = fma(polynomial(r_, coefficients::expm1), square, r_), power = scale(shift);
  return fma(small, power, power - std::ldexp(1.0F, shift));
}

}  // namespace giz::math
