// Conversions between float formats, in integer arithmetic: the thread's rounding and flush modes do not reach them.
#pragma once

#include <giz/dtype.hpp>

#include <bit>
#include <cstdint>

namespace giz {

/// The bits of a float dtype's highest finite number.
[[nodiscard]] std::uint64_t highest_float(DType dtype);

/// The bits of the float nearest to `magnitude` * 2^`exponent`; ties go to even. An 8-bit float saturates.
[[nodiscard]] std::uint64_t round_to_float(DType dtype, bool negative, std::uint64_t magnitude, int exponent = 0);

/// The bits of one float dtype as those of another, rounded likewise. A NaN gives a quiet NaN, in 8 bits 0x7F.
[[nodiscard]] std::uint64_t convert_float(std::uint64_t bits, DType from, DType to);

[[nodiscard]] inline float bf16_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

[[nodiscard]] inline std::uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return static_cast<std::uint16_t>(bits >> 16 | 0x40);
  return static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

[[nodiscard]] inline float f16_to_float(std::uint16_t bits) {
  const std::uint32_t half = bits, exponent = half & 0x7C00;
  if (exponent == 0 || exponent == 0x7C00)
    return std::bit_cast<float>(static_cast<std::uint32_t>(convert_float(half, DType::f16, DType::f32)));
  return std::bit_cast<float>((half & 0x8000) << 16 | (((half & 0x7FFF) << 13) + (112U << 23)));
}

[[nodiscard]] inline std::uint16_t float_to_f16(float value) {
  return static_cast<std::uint16_t>(convert_float(std::bit_cast<std::uint32_t>(value), DType::f32, DType::f16));
}

}  // namespace giz
