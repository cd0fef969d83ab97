// An open NVIDIA GPU.
#pragma once

#include <giz/plugin/entry.hpp>

#include <string>

#include "plugins/cuda/src/device/chip.hpp"

namespace giz::cuda {

/// `blas_library` is the user's choice of cuBLAS, or empty.
[[nodiscard]] plugin::Device* open_device(const plugin::Host& host, Driver driver, Chip chip, std::string blas_library);

}  // namespace giz::cuda
