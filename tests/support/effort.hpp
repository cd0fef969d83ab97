// How long the seeded tests go on.
#pragma once

#include <cstdint>
#include <cstdlib>

namespace giz::test {

/// `./dev test --full` sets the variable.
[[nodiscard]] inline std::int64_t rounds(std::int64_t quick, std::int64_t full) {
  return std::getenv("GIZGPU_FULL_TESTS") != nullptr ? full : quick;
}

}  // namespace giz::test
