// Sizes along three axes.
#pragma once

#include <cstdint>

namespace giz {

/// The shape of a run's grid or of a workgroup. Axis 0 is x, along which numbers run fastest.
struct Dim3 {
  std::int64_t x = 1, y = 1, z = 1;
};

}  // namespace giz
