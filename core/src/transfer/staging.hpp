// The pinned memory through which copies to and from ordinary host memory pass.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <span>

#include "core/src/queue/queue.hpp"

namespace giz::core {

/// From the Transfers extension, or else from the heap. `bytes` is positive.
[[nodiscard]] Owned<plugin::PinnedMemory> allocate_pinned(Backend& backend, std::int64_t bytes);

/// A bounded number of chunks, made when first needed. Small copies share one.
class Staging {
  struct Chunk {
    Owned<plugin::PinnedMemory> memory = {};
    std::int64_t filled = 0;
    Ticket last_use = 0;
    bool is_leased = true;
  };

 public:
  static constexpr std::int64_t chunk_bytes = 4 << 20;

  /// Memory for one copy. It is not reused until the work queued before the lease's end is done.
  class Lease {
   public:
    /// Waits if all chunks are busy, so a thread holds one lease at a time.
    Lease(Staging& staging, std::int64_t bytes);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

   private:
    Staging& staging_;
    Chunk& chunk_;
    std::span<std::byte> bytes_;
  };

  /// Memory that the caller may hold for as long as it likes.
  struct Landing {
    Owned<plugin::PinnedMemory> memory = {};
    std::int64_t bytes = 0;
  };

  Staging(Backend& backend, Queue& queue) : backend_(backend), queue_(queue) {}

  [[nodiscard]] Landing take_landing(std::int64_t bytes);
  /// Small ones are kept, because a driver waits for the whole device when it frees pinned memory.
  void give_back(Landing landing);

 private:
  [[nodiscard]] Chunk& acquire(std::int64_t bytes);
  [[nodiscard]] Chunk* add_chunk(std::unique_lock<std::mutex>& lock);

  Backend& backend_;
  Queue& queue_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::list<Chunk> chunks_;
  /// One for each copying thread to fill, and a few that are on the bus.
  std::size_t most_chunks_ = 16;
  std::multimap<std::int64_t, Owned<plugin::PinnedMemory>> landings_;
  std::int64_t landing_bytes_ = 0;
};

}  // namespace giz::core
