// The array operations whose kernels `gizgpu bundle --dtype` collects.
#pragma once

#include <giz/gpu.hpp>

namespace giz::cli {

/// Calls the common operations on dense arrays of `dtype` in a range of sizes, and casts to each of `others`. It reads
/// no result.
void tour_library(const Gpu& gpu, DType dtype, List<DType> others);

}  // namespace giz::cli
