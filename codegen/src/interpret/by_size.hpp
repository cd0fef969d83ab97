// Choosing a loop by the size of its elements, where their meaning does not matter.
#pragma once

#include <giz/dtype.hpp>

#include <cstdint>

namespace giz::ir {

/// Gives `use(zero)`, for a zero of the unsigned type of that dtype's size.
template <class F>
auto by_size(DType dtype, F use) {
  switch (size_of(dtype)) {
    case 1: return use(std::uint8_t{});
    case 2: return use(std::uint16_t{});
    case 4: return use(std::uint32_t{});
    default: return use(std::uint64_t{});
  }
}

}  // namespace giz::ir
