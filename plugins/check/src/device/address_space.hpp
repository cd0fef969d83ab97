// The device's memory, which is the host's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "plugins/check/src/inspect/inspector.hpp"

namespace giz::check {

/// Knows memory by its address, so that two buffers over the same bytes agree on what is written.
class AddressSpace {
 public:
  AddressSpace();

  [[nodiscard]] std::int64_t total_bytes() const { return total_bytes_; }
  [[nodiscard]] std::int64_t free_bytes() const { return total_bytes_ - taken_bytes_; }

  /// Aligned to 256 bytes, and unwritten. Throws std::bad_alloc.
  [[nodiscard]] std::span<std::byte> allocate(std::int64_t bytes);
  void free(std::span<std::byte> memory);
  /// Makes the user's own memory known, until it is removed.
  void add_foreign(std::span<std::byte> memory) { foreign_.push_back(memory); }
  void remove_foreign(std::span<std::byte> memory);

  /// From an address to the end of the memory that holds it. Empty for an unknown address.
  [[nodiscard]] std::span<std::byte> rest_at(std::uint64_t address);
  [[nodiscard]] CheckedBuffer checked(std::span<std::byte> memory);
  void mark(std::span<std::byte> memory, bool written);

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  struct Allocation {
    std::unique_ptr<void, Free> block;
    std::span<std::byte> memory;
    WrittenBytes written;
  };

  [[nodiscard]] Allocation* allocation_at(std::uint64_t address);

  std::int64_t total_bytes_, taken_bytes_ = 0;
  std::map<std::uint64_t, Allocation> allocations_by_end_;
  std::vector<std::span<std::byte>> foreign_;
};

}  // namespace giz::check
