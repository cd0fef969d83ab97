// The steps that the math functions share. All of them take f32 or f64 values, single or in vectors.
#pragma once

#include <giz/kernel/builder.hpp>
#include <giz/kernel/math.hpp>

#include <limits>
#include <numbers>
#include <span>
#include <string_view>
#include <type_traits>

#include "codegen/src/math/coefficients.hpp"
#include "codegen/src/math/coefficients_f64.hpp"

namespace giz::math {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr double ln2 = std::numbers::ln2, log2e = std::numbers::log2e, pi = std::numbers::pi;

[[nodiscard]] inline bool is_f64(const Value& x) { return x.dtype() == DType::f64; }

/// The one of two numbers that is for the dtype of `x`.
template <class T>
[[nodiscard]] T by_width(const Value& x, T for_f32, std::type_identity_t<T> for_f64) {
  return is_f64(x) ? for_f64 : for_f32;
}

/// How an f32 or an f64 lies in its bits.
struct Format {
  DType signed_bits;
  int width, fraction_bits, exponent_bias;
  /// Adding this rounds a number under a third of it to a whole one, which is then the sum's low bits.
  double rounder;
  /// ln(2) in two parts. The first has so few bits that its product with any exponent is exact.
  double ln2_high, ln2_low;

  [[nodiscard]] std::uint64_t sign_bit() const { return std::uint64_t{1} << (width - 1); }
  /// The lowest bit of the exponent's field.
  [[nodiscard]] std::int64_t exponent_unit() const { return std::int64_t{1} << fraction_bits; }
};

/// For a float, or for its bits.
[[nodiscard]] Format format_of(const Value& x);

/// The public form of `function`: checks the arguments, computes 16-bit floats in f32, and gives every operation the
/// caller's line.
[[nodiscard]] Value in_f32_or_f64(std::string_view name, const Operand& x, Value (*function)(Value));
[[nodiscard]] Value in_f32_or_f64(std::string_view name, const Operand& x, const Operand& y,
                                  Value (*function)(Value, Value));
/// The same for a function that has no f64 form, and refuses one.
[[nodiscard]] Value in_f32(std::string_view name, const Operand& x, Value (*function)(Value));

[[nodiscard]] Builder builder_of(const Value& value);
/// One element of the dtype of `x`.
[[nodiscard]] Value constant_like(const Value& x, Scalar number);

[[nodiscard]] Value bits_of(Value x);  ///< As u32 or u64.
[[nodiscard]] Value signed_bits_of(Value x);
[[nodiscard]] Value from_bits(Value bits);
/// 2^n, given n + exponent_bias in as many low bits as the sign and the exponent have.
[[nodiscard]] Value power_of_two(Value biased);
[[nodiscard]] Value copy_sign(Value magnitude, Value sign);
/// Changes the sign where the top bit of `bits` is set.
[[nodiscard]] Value flip_sign(Value x, Value bits);
[[nodiscard]] Value has_sign_bit(Value x);

/// An fma that needs all of its product's bits, as where the addend cancels most of them. A target whose own rounds
/// twice splits the factors.
[[nodiscard]] Value exact_fma(const Operand& a, const Operand& b, const Operand& c);

/// c[0] + c[1] x + c[2] x^2 + ...
[[nodiscard]] Value polynomial(Value x, std::span<const float> c);
[[nodiscard]] Value polynomial(Value x, std::span<const double> c);
[[nodiscard]] Value polynomial(Value x, std::span<const float> for_f32, std::span<const double> for_f64);
/// x + x^3 (c[0] + c[1] x^2 + ...)
[[nodiscard]] Value odd_polynomial(Value x, std::span<const float> for_f32, std::span<const double> for_f64);

/// A number with more bits than its dtype holds: high + low.
struct Extended {
  Value high, low;
};

/// An exponent, cut off just beyond where its exponential has become 0 or infinite.
[[nodiscard]] inline Value bounded_exponent(Value x) {
  return min(max(x, by_width(x, -105, -750)), by_width(x, 89, 710));
}

/// An exponential, split as 2^n * e^r with |r| <= ln(2) / 2. The argument is NaN, or lies within +-170 in f32
/// and +-1400 in f64.
class Exponential {
 public:
  explicit Exponential(Value x);
  explicit Exponential(const Extended& x);

  /// e^r.
  [[nodiscard]] Value significand() const;
  /// 2^(n + shift), which must be a normal number.
  [[nodiscard]] Value scale(int shift = 0) const;
  /// x * 2^(n + shift), overflowing and underflowing as it should.
  [[nodiscard]] Value scaled(Value x, int shift = 0) const;
  /// (e^x - 1) * 2^shift, where scale(shift) exists.
  [[nodiscard]] Value minus_one(int shift = 0) const;

 private:
  Value rounded_;  // n + rounder + exponent_bias.
  Value r_;
};

/// x * 2^n for |n| <= 2 * exponent_bias - 2, given n + 2 * exponent_bias in one low bit more than power_of_two takes.
[[nodiscard]] Value times_power_of_two(Value x, Value twice_biased);

/// exp(-a^2) / erfc(a), for `a` from 0 to where that has underflowed.
[[nodiscard]] Value erfc_divisor(Value a);

}  // namespace giz::math
