// The pinned memory through which copies to and from ordinary host memory pass.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <span>

#include "core/src/queue/queues.hpp"

namespace giz::core {

/// From the Transfers extension, or else from the heap. `bytes` is positive.
[[nodiscard]] Owned<plugin::PinnedMemory> allocate_pinned(Backend& backend, std::int64_t bytes);

/// A bounded number of chunks, made when first needed. A stream's small copies share one.
class Staging {
  struct Chunk {
    Owned<plugin::PinnedMemory> memory = {};
    std::int64_t filled = 0;
    Point last_use = {};
    /// Orders chunks by their last leases.
    std::uint64_t age = 0;
    bool is_leased = true;
  };

 public:
  static constexpr std::int64_t chunk_bytes = 4 << 20;

  /// Memory for one copy. It is not reused until the thread's queue has done the work before the lease's end.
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

  Staging(Backend& backend, Queues& queues) : backend_(backend), queues_(queues) {}

  [[nodiscard]] Landing take_landing(std::int64_t bytes);
  /// Small ones are kept, because a driver waits for the whole device when it frees pinned memory.
  void give_back(Landing landing);

 private:
  [[nodiscard]] Chunk& acquire(std::int64_t bytes);
  [[nodiscard]] Chunk* add_chunk(std::unique_lock<std::mutex>& lock);

  Backend& backend_;
  Queues& queues_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::list<Chunk> chunks_;
  std::uint64_t leases_ = 0;
  /// One for each copying thread to fill, and a few that are on the bus.
  std::size_t most_chunks_ = 16;
  std::multimap<std::int64_t, Owned<plugin::PinnedMemory>> landings_;
  std::int64_t landing_bytes_ = 0;
};

}  // namespace giz::core
