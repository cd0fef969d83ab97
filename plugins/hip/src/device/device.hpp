// An open AMD GPU.
#pragma once

#include <giz/plugin/entry.hpp>

#include <memory>
#include <string>

#include "plugins/hip/src/compiler/compiler.hpp"
#include "plugins/hip/src/device/chip.hpp"

namespace giz::hip {

/// How a recording is replayed.
enum class Replay : std::uint8_t { graph, launches };

/// `rccl` is the user's choice of that library, or empty.
[[nodiscard]] plugin::Device* open_device(const plugin::Host& host, Driver driver, Chip chip,
                                          std::unique_ptr<HipCompiler> compiler, Replay replay,
                                          const std::string& rccl);

}  // namespace giz::hip
