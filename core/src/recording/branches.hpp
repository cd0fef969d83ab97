// Which commands of a recording that spans queues may run side by side.
#pragma once

#include "core/src/recording/commands.hpp"

namespace giz::core {

/// For each command, the positions of those that it waits for.
using Dependencies = std::vector<std::vector<std::uint32_t>>;

/// A command waits for the one before it on its stream, and for those of other streams that it conflicts with. That
/// goes by address, since temporaries share memory. Empty if all are on one stream.
[[nodiscard]] Dependencies dependencies_of(const Commands& commands);

}  // namespace giz::core
