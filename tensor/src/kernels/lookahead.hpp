// Asking for a processor's stream of memory ahead of its use.
#pragma once

#include <giz/kernel/memory.hpp>

namespace giz::tensor {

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

}  // namespace giz::tensor
