// Which bytes of an allocation have been written.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "plugins/check/src/address_range.hpp"

namespace giz::check {

/// Keeps a bit for each byte, but only in pages that are partly written. What lies outside its extent counts as
/// written.
class WrittenBytes {
 public:
  /// All of the extent starts unwritten.
  explicit WrittenBytes(AddressRange extent);

  void mark(AddressRange range, bool written);
  [[nodiscard]] std::optional<std::uint64_t> first_unwritten(AddressRange range) const;

 private:
  static constexpr std::uint64_t page_bytes = 1 << 16;
  using Bits = std::array<std::uint64_t, page_bytes / 64>;

  struct Page {
    std::unique_ptr<Bits> bits;
    /// The state of every byte, while there are no bits.
    bool written = false;
  };

  AddressRange extent_;
  std::vector<Page> pages_;
};

}  // namespace giz::check
