// The part of a card's memory that the core leaves alone.
#pragma once

#include <algorithm>
#include <cstdint>

namespace giz::streams {

/// The driver needs room of its own for code, graphs and threads' stacks, and a display may share the card.
[[nodiscard]] inline std::int64_t reserve_of_card(std::int64_t memory_bytes) {
  return std::clamp<std::int64_t>(memory_bytes / 32, 64 << 20, 512 << 20);
}

}  // namespace giz::streams
