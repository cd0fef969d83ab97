// Asking for a processor's stream of memory ahead of its use.
#pragma once

#include <giz/kernel/memory.hpp>
#include <giz/target.hpp>

namespace giz {

/// Bytes ahead, for each cache. Zero asks for nothing.
struct Lookahead {
  int first = 0, second = 0;

  auto operator<=>(const Lookahead&) const = default;
  void prefetch(const Memory& memory, const Value& index) const {
    const auto element = static_cast<int>(size_of(memory.dtype()));
    if (first != 0) memory.prefetch(index + first / element, CacheLevel::first);
    if (second != 0) memory.prefetch(index + second / element, CacheLevel::second);
  }
};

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

}  // namespace giz
