// Pieces of device memory.
#pragma once

#include <giz/gpu/handles.hpp>
#include <giz/plugin/device.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <unordered_set>
#include <vector>

#include "core/src/queue/uses.hpp"

namespace giz::core {

class Device;
struct Arena;
struct IdleBlocks;
struct Segment;
struct Suspect;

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

/// What a recording knows of a block that was made in it. Only the thread that records touches it.
struct Birth {
  /// How many commands came before it.
  std::size_t position = 0;
  /// A buffer that the recording made and dropped may have lain there.
  bool is_recycled = false;
  /// The recording gives it all its contents, so what it held before a replay does not matter.
  bool is_result = false;
  bool is_written = false;
};

/// What a Buffer and its views share.
struct Block : detail::CountedMemory {
  Device* device = nullptr;
  Place place = {};
  /// Null for memory that is not the pool's, and for none at all.
  Segment* segment = nullptr;
  /// The recording that it was made in, until that is released.
  std::atomic<Arena*> arena = nullptr;
  Birth birth = {};
  /// It was to be written by a recording that failed.
  std::atomic<bool> is_stillborn = false;
  /// Its size as asked for, and what it adds to `used`.
  std::int64_t requested = 0, counted = 0;
  /// Its previous owners count as one write. Guarded by the turn while it has handles.
  Uses uses = {};
  /// Its address has been given out, so any queue may use it unseen.
  std::atomic<bool> is_exposed = false;
  bool is_read_only = false;
  /// Other libraries that use it on the host, where no queue orders them.
  std::atomic<int> host_sharers = 0;
  /// The last copy that writes it beside the queues.
  std::atomic<std::uint64_t> last_copy = 0;
  /// The work that its contents depend on, if that may have failed. See Faults.
  std::shared_ptr<Suspect> suspect = {};
  /// What a tensor map describes.
  detail::MemoryRef kept = {};
  std::function<void()> on_drop = {};
};

/// One buffer of a launch.
struct Access {
  Block* block = nullptr;
  Range range = {};
  bool writes = false;
};

/// The host must then wait for the work, since its next statement may use that memory.
[[nodiscard]] inline bool is_shared_with_host(std::span<const Access> accesses) {
  return std::ranges::any_of(
      accesses, [](const Access& access) { return access.block->host_sharers.load(std::memory_order_relaxed) > 0; });
}

/// Idle blocks, by the index of the stream that they belong to.
using IdleByStream = std::vector<std::shared_ptr<IdleBlocks>>;

/// The memory of one recording. What its buffers leave goes to its later ones alone. The pool's lock guards it.
struct Arena {
  std::unordered_set<Block*> live;
  IdleByStream idle;
  /// Of the blocks in `idle`.
  std::int64_t idle_bytes = 0;
  /// What the live blocks count, and the most that they have. The latter is its part of `used`.
  std::int64_t counted = 0, most_counted = 0;
};

}  // namespace giz::core
