// The order that an atomic gives to other accesses.
#pragma once

#include <cstdint>

namespace giz {

/// As std::memory_order, among all threads of a run. What came before a release comes before what follows an acquire
/// that finds its value, or that of a later atomic on the element. Barriers carry this to and from other threads.
enum class MemoryOrder : std::uint8_t { relaxed, acquire, release, acquire_release };

// The two halves of an order.
[[nodiscard]] constexpr bool acquires(MemoryOrder order) {
  return order == MemoryOrder::acquire || order == MemoryOrder::acquire_release;
}
[[nodiscard]] constexpr bool releases(MemoryOrder order) {
  return order == MemoryOrder::release || order == MemoryOrder::acquire_release;
}

}  // namespace giz
