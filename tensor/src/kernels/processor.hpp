// Telling processors from GPUs, and from each other.
#pragma once

#include <giz/target.hpp>

namespace giz::tensor {

/// Whether its best schedule is one thread with wide vectors, and not a GPU's many narrow ones.
[[nodiscard]] inline bool is_processor(const Target& target) { return target.vector_bytes > 0; }

/// Whether weights pass through the first cache so fast, for its size, that they push the left row out. Those that are
/// far ahead had then better wait in the second.
[[nodiscard]] inline bool crowds_first_cache(const Target& target) {
  return target.vector_bytes >= 64 && target.l1_bytes <= 32 << 10;
}

/// Whether the core's own prefetcher leaves a stream waiting, so that it pays to ask up to a page ahead. That is so on
/// a Skylake and a Zen 5. An Emerald Rapids, with its larger second cache, takes weights faster from near.
[[nodiscard]] inline bool wants_far_lookahead(const Target& target) {
  return target.vector_bytes >= 64 && target.l2_bytes < 2 << 20;
}

}  // namespace giz::tensor
