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

Value computed(const detail::Site& site, const Operand& x, ir::Type type) {
  return cast(site.value(x, type), type.dtype == DType::f64 ? DType::f64 : DType::f32);
}

template <class T>
Value by_horner(const Value& x, std::span<const T> c) {
  Value sum = fma(x, c.back(), c[c.size() - 2]);
  for (std::size_t power = c.size() - 2; power-- > 0;) sum = fma(sum, x, c[power]);
  return sum;
}

// The bias rides along with the rounder, so that the usual scale takes one shift and no addition.
double biased_rounder(const Value& x) { return format_of(x).rounder + format_of(x).exponent_bias; }

}  // namespace

Format format_of(const Value& x) {
  if (size_of(x.dtype()) == 4) return {DType::i32, 32, 23, 127, 0x1.8p23, 0x1.62e4p-1, ln2 - 0x1.62e4p-1};
  return {DType::i64, 64, 52, 1023, 0x1.8p52, coefficients_f64::ln2[0], coefficients_f64::ln2[1]};
}

Value in_f32_or_f64(std::string_view name, const Operand& x, Value (*function)(Value)) {
  const detail::Site site(name, {&x});
  const ir::Type type = float_type(site, {&x});
  return cast(function(computed(site, x, type)), type.dtype);
}

Value in_f32_or_f64(std::string_view name, const Operand& x, const Operand& y, Value (*function)(Value, Value)) {
  const detail::Site site(name, {&x, &y});
  const ir::Type type = float_type(site, {&x, &y});
  const Value first = computed(site, x, type), second = computed(site, y, type);
  return cast(function(first, second), type.dtype);
}

Value in_f32(std::string_view name, const Operand& x, Value (*function)(Value)) {
  const detail::Site site(name, {&x});
  if (site.common_type({&x}).dtype == DType::f64) site.fail("it does not take f64");
  return in_f32_or_f64(name, x, function);
}

Value exact_fma(const Operand& a, const Operand& b, const Operand& c) {
  const detail::Site site("fma", {&a, &b, &c});
  const ir::Type type = site.common_type({&a, &b, &c});
  const auto id_of = [&](const Operand& operand) { return site.id(site.value(operand, type)); };
  return site.emit(ir::Op::fma, type, {id_of(a), id_of(b), id_of(c)}, 1);
}

Builder builder_of(const Value& value) { return detail::Access::builder(detail::Access::handle(value).writer); }
Value constant_like(const Value& x, Scalar number) { return builder_of(x).constant(x.dtype(), number); }

Value bits_of(Value x) { return bitcast(x, by_width(x, DType::u32, DType::u64)); }
Value signed_bits_of(Value x) { return bitcast(x, format_of(x).signed_bits); }
Value from_bits(Value bits) { return bitcast(bits, size_of(bits.dtype()) == 8 ? DType::f64 : DType::f32); }
Value power_of_two(Value biased) { return from_bits(biased << format_of(biased).fraction_bits); }
Value flip_sign(Value x, Value bits) { return from_bits(bits_of(x) ^ (bits & format_of(x).sign_bit())); }
Value has_sign_bit(Value x) { return signed_bits_of(x) < 0; }

Value copy_sign(Value magnitude, Value sign) {
  const std::uint64_t sign_bit = format_of(sign).sign_bit();
  const Value unsigned_bits = bits_of(magnitude) & (sign_bit - 1);
  return from_bits(unsigned_bits | (bits_of(sign) & sign_bit));
}

Value polynomial(Value x, std::span<const float> c) { return by_horner(x, c); }
Value polynomial(Value x, std::span<const double> c) { return by_horner(x, c); }

Value polynomial(Value x, std::span<const float> for_f32, std::span<const double> for_f64) {
  return is_f64(x) ? by_horner(x, for_f64) : by_horner(x, for_f32);
}

Value odd_polynomial(Value x, std::span<const float> for_f32, std::span<const double> for_f64) {
  const Value square = x * x, cube = square * x;
  return fma(polynomial(square, for_f32, for_f64), cube, x);
}

Value times_power_of_two(Value x, Value twice_biased) {
  const Value half = twice_biased >> 1, partly = x * power_of_two(half);
  return partly * power_of_two(twice_biased - half);
}

Value erfc_divisor(Value a) {
  constexpr double sqrt_pi = 1.772453850905516;
  const Value q = a / (a + by_width(a, 2, 4));
  const Value rest = is_f64(a) ? polynomial(fma(q, 2, -1), coefficients_f64::erfc) : polynomial(q, coefficients::erfc);
  return fma(a, sqrt_pi, fma(rest, q, 1));
}

Exponential::Exponential(Value x) : rounded_(fma(x, log2e, biased_rounder(x))) {
  const Format format = format_of(x);
  const Value n = rounded_ - biased_rounder(x);
  r_ = fma(n, -format.ln2_low, fma(n, -format.ln2_high, x));
}

Exponential::Exponential(const Extended& x) : rounded_(fma(x.high, log2e, biased_rounder(x.high))) {
  const Format format = format_of(x.high);
  const Value n = rounded_ - biased_rounder(x.high), exact = fma(n, -format.ln2_high, x.high);
  r_ = exact + fma(n, -format.ln2_low, x.low);
}

Value Exponential::significand() const {
  return fma(fma(polynomial(r_, coefficients::expm1, coefficients_f64::expm1), r_, 1), r_, 1);
}

Value Exponential::scale(int shift) const {
  const Value bits = bits_of(rounded_);
  return power_of_two(shift == 0 ? bits : shift > 0 ? bits + shift : bits - -shift);
}

Value Exponential::scaled(Value x, int shift) const {
  return times_power_of_two(x, bits_of(rounded_) + (format_of(x).exponent_bias + shift));
}

Value Exponential::minus_one(int shift) const {
  const Value square = r_ * r_, small = fma(polynomial(r_, coefficients::expm1, coefficients_f64::expm1), square, r_),
              power = scale(shift);
  return fma(small, power, power - std::ldexp(1.0F, shift));
}

}  // namespace giz::math
