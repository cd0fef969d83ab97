// Pieces of device memory.
#pragma once

#include <giz/gpu/handles.hpp>
#include <giz/plugin/device.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace giz::core {

class Device;
struct Arena;
struct Segment;

inline constexpr std::int64_t block_alignment = 256;

/// Addresses from `begin` up to `end`.
struct Range {
  std::uint64_t begin = 0, end = 0;
  [[nodiscard]] bool overlaps(const Range& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

/// Bytes as a plugin knows them, and their address. On a target without addresses the core makes them up, so that
/// overlap and alignment are found the same way everywhere.
struct Place {
  plugin::Region region = {};
  std::uint64_t address = 0;

  [[nodiscard]] std::int64_t bytes() const { return region.bytes; }
  [[nodiscard]] Range range() const { return {address, address + static_cast<std::uint64_t>(region.bytes)}; }
  [[nodiscard]] Place part(std::int64_t at, std::int64_t size) const {
    return {{region.buffer, region.offset + at, size}, address + static_cast<std::uint64_t>(at)};
  }
};

/// What a Buffer and its views share.
struct Block : detail::CountedMemory {
  Device* device = nullptr;
  Place place = {};
  /// Null for memory that is not the pool's, and for none at all.
  Segment* segment = nullptr;
  /// The recording that it was made in, until that is released.
  std::atomic<Arena*> arena = nullptr;
  /// What it adds to `used`, and what it would add outside a recording, which may have had a larger buffer in it.
  std::int64_t counted = 0, own_count = 0;
  /// The queue position after which its previous owners are done with it.
  std::uint64_t previous_use = 0;
  /// The last copy that writes it beside the queue.
  std::atomic<std::uint64_t> last_copy = 0;
  /// What a tensor map describes.
  Buffer kept = {};
  std::function<void()> on_drop = {};
};

/// The blocks that were made in one recording. The pool's lock guards it.
struct Arena {
  std::vector<Block*> blocks;
  /// Those with no handle. It has room for them all, since a drop must not fail.
  std::vector<Block*> spare;
};

}  // namespace giz::core
