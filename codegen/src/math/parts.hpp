// The steps that the math functions share. All of them take f32 values, single or in vectors.
#pragma once

#include <giz/kernel/builder.hpp>
#include <giz/kernel/math.hpp>

#include <limits>
#include <numbers>
#include <span>
#include <string_view>

#include "codegen/src/math/coefficients.hpp"

namespace giz::math {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float ln2 = std::numbers::ln2_v<float>, log2e = std::numbers::log2e_v<float>;
inline constexpr float pi = std::numbers::pi_v<float>;
/// ln(2) in two parts. The first has so few bits that its product with any exponent is exact.
inline constexpr float ln2_high = 0x1.62e4p-1F, ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
/// Adding this rounds a number under 2^22 to a whole one, which is then the sum's low bits.
inline constexpr float rounder = 0x1.8p23F;
inline constexpr std::uint32_t sign_bit = 0x80000000;
inline constexpr int fraction_bits = 23, exponent_bias = 127;

/// The public form of `function`: checks the arguments, computes in f32, and gives every operation the caller's line.
[[nodiscard]] Value in_f32(std::string_view name, const Operand& x, Value (*function)(Value));
[[nodiscard]] Value in_f32(std::string_view name, const Operand& x, const Operand& y, Value (*function)(Value, Value));
[[nodiscard]] Builder builder_of(const Value& value);

[[nodiscard]] Value bits_of(Value x);  ///< As u32.
[[nodiscard]] Value from_bits(Value bits);
/// 2^n, given n + exponent_bias in the low nine bits.
[[nodiscard]] Value power_of_two(Value biased);
[[nodiscard]] Value copy_sign(Value magnitude, Value sign);
/// Changes the sign where the top bit of `bits` is set.
[[nodiscard]] Value flip_sign(Value x, Value bits);
[[nodiscard]] Value has_sign_bit(Value x);

/// c[0] + c[1] x + c[2] x^2 + ...
[[nodiscard]] Value polynomial(Value x, std::span<const float> c);
/// x + x^3 (c[0] + c[1] x^2 + ...)
[[nodiscard]] Value odd_polynomial(Value x, std::span<const float> c);

/// A number with more bits than an f32 holds: high + low.
struct Extended {
  Value high, low;
};

/// An exponential, split as 2^n * e^r with |r| <= ln(2) / 2. The argument lies within +-170, or is NaN.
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

/// x * 2^n for |n| <= 252, given n + 2 * exponent_bias in the low ten bits.
[[nodiscard]] Value times_power_of_two(Value x, Value twice_biased);

}  // namespace giz::math
