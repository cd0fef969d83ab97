// Single elements in host memory, as bits with zeros above them.
#pragma once

#include <giz/dtype.hpp>

#include <bit>
#include <cstring>

namespace giz::tensor {

static_assert(std::endian::native == std::endian::little, "tensors, devices and files share one byte order");

[[nodiscard]] inline std::uint64_t load_bits(const std::byte* element, DType dtype) {
  const auto load = [&]<class T>(T bits) -> std::uint64_t {
    std::memcpy(&bits, element, sizeof bits);
    return bits;
  };
  switch (size_of(dtype)) {
    case 1: return dtype == DType::boolean ? load(std::uint8_t{}) != 0 : load(std::uint8_t{});
    case 2: return load(std::uint16_t{});
    case 4: return load(std::uint32_t{});
    default: return load(std::uint64_t{});
  }
}

/// The value of a signed integer's bits.
[[nodiscard]] constexpr std::int64_t sign_extended(std::uint64_t bits, DType dtype) {
  const std::int64_t unused = 64 - 8 * size_of(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

}  // namespace giz::tensor
