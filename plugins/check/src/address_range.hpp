// Bytes of host memory, by address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace giz::check {

struct AddressRange {
  std::uint64_t begin = 0, end = 0;

  [[nodiscard]] static AddressRange of(std::span<const std::byte> memory) {
    const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
    return {address, address + memory.size()};
  }
  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] AddressRange shared_with(AddressRange other) const {
    return {begin > other.begin ? begin : other.begin, end < other.end ? end : other.end};
  }
  [[nodiscard]] bool overlaps(AddressRange other) const { return !shared_with(other).empty(); }
  bool operator==(const AddressRange&) const = default;
};

}  // namespace giz::check
