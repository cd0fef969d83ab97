// An open NVIDIA GPU.
#pragma once

#include <giz/plugin/entry.hpp>

#include <string>

#include "plugins/cuda/src/device/chip.hpp"

namespace giz::cuda {

/// The user's choices, each of which may be empty.
struct Libraries {
  std::string blas, collectives;
};

[[nodiscard]] plugin::Device* open_device(const plugin::Host& host, Driver driver, Chip chip, Libraries libraries);

}  // namespace giz::cuda
