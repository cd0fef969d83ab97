// Asking for a line of the right operand ahead of its use.
#pragma once

#include <giz/kernel/memory.hpp>

namespace giz::tensor::product::wide {

/// Bytes ahead, for each cache. Zero asks for nothing.
struct Lookahead {
  int first = 0, second = 0;

  void prefetch(const Memory& memory, const Value& index) const {
    const auto element = static_cast<int>(size_of(memory.dtype()));
    if (first != 0) memory.prefetch(index + first / element, CacheLevel::first);
    if (second != 0) memory.prefetch(index + second / element, CacheLevel::second);
  }
};

/// Whether a vector of `side` f32 fills a cache line. Weights then pass through the first cache so fast that they push
/// the left row out, so those that are far ahead wait in the second.
[[nodiscard]] constexpr bool fills_cache_line(int side) { return side >= 16; }

}  // namespace giz::tensor::product::wide
