#include "codegen/src/support/float_bits.hpp"

#include <algorithm>

namespace giz {
namespace {

constexpr std::uint64_t one = 1;

struct Format {
  int exponent_bits, fraction_bits;
  bool has_infinity, saturates;

  [[nodiscard]] std::uint64_t sign() const { return one << (exponent_bits + fraction_bits); }
  [[nodiscard]] std::uint64_t infinity() const { return sign() - (one << fraction_bits); }
  [[nodiscard]] std::uint64_t highest() const { return has_infinity ? infinity() - 1 : sign() - 2; }
  /// What larger numbers become.
  [[nodiscard]] std::uint64_t overflow() const { return saturates ? highest() : infinity(); }
  /// The smallest subnormal is 2 to this power.
  [[nodiscard]] int lowest_exponent() const { return 2 - (1 << (exponent_bits - 1)) - fraction_bits; }
};

Format format_of(DType dtype) {
  const DTypeTraits traits = traits_of(dtype);
  return {traits.exponent_bits, traits.fraction_bits, traits.has_infinity, is_float8(dtype)};
}

std::uint64_t shift_right_to_even(std::uint64_t value, int count) {
  if (count <= 0) return value << -count;
  if (count > 64) return 0;
  const std::uint64_t half = one << (count - 1), kept = value >> (count - 1) >> 1, rest = value & (half - 1 + half);
  return kept + (rest > half || (rest == half && (kept & 1) != 0) ? 1 : 0);
}

}  // namespace

std::uint64_t highest_float(DType dtype) { return format_of(dtype).highest(); }

std::uint64_t round_to_float(DType dtype, bool negative, std::uint64_t magnitude, int exponent) {
  const Format format = format_of(dtype);
  const std::uint64_t sign = negative ? format.sign() : 0;
  if (magnitude == 0) return sign;
  const int leading = exponent + 63 - std::countl_zero(magnitude);
  const int last_place = std::max(leading - format.fraction_bits, format.lowest_exponent());
  // The significand's leading bit adds the missing 1 to the exponent field, and so does a carry from rounding.
  const auto field = static_cast<std::uint64_t>(last_place - format.lowest_exponent());
  const std::uint64_t bits = (field << format.fraction_bits) + shift_right_to_even(magnitude, last_place - exponent);
  return sign | std::min(bits, format.overflow());
}

std::uint64_t convert_float(std::uint64_t bits, DType from, DType to) {
  const Format source = format_of(from), target = format_of(to);
  const bool negative = (bits & source.sign()) != 0;
  const std::uint64_t unsigned_bits = bits & (source.sign() - 1), hidden = one << source.fraction_bits;
  if (unsigned_bits > source.highest()) {
    const std::uint64_t sign = negative ? target.sign() : 0;
    if (unsigned_bits == source.infinity()) return sign | target.overflow();
    return target.saturates ? target.sign() - 1 : sign | target.infinity() | one << (target.fraction_bits - 1);
  }
  const int field = static_cast<int>(unsigned_bits >> source.fraction_bits);
  const std::uint64_t significand = (unsigned_bits & (hidden - 1)) | (field != 0 ? hidden : 0);
  return round_to_float(to, negative, significand, source.lowest_exponent() + std::max(field - 1, 0));
}

}  // namespace giz
