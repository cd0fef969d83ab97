// Checking a device's fast paths on first use, where this release has never run on its architecture.
#pragma once

#include <vector>

#include "core/src/device/device.hpp"

namespace giz::core {

/// For a device that nobody uses yet. It takes the paths that fail from its target, and warns of each. The verdicts are
/// kept in the cache, and there are none where no proof is due. Throws if a path loses the device.
[[nodiscard]] std::vector<PathVerdict> prove(Device& device);

}  // namespace giz::core
