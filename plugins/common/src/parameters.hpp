// A program's parameters, as a launch by address passes them.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <vector>

namespace giz {

/// Of each buffer's address, and then of each scalar.
[[nodiscard]] inline std::vector<std::uint32_t> parameter_sizes_of(const ir::Program& program) {
  std::vector<std::uint32_t> sizes(program.buffer_count(), sizeof(std::uint64_t));
  for (const ir::ScalarParameter& scalar : program.scalars)
    sizes.push_back(static_cast<std::uint32_t>(size_of(scalar.dtype)));
  return sizes;
}

}  // namespace giz
