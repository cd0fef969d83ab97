// A device's memory: what is asked of the driver and when, the limits, and the accounts.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/src/device/listeners.hpp"
#include "core/src/memory/heap.hpp"
#include "core/src/queue/queues.hpp"
#include "core/src/system/brief_mutex.hpp"

namespace giz::core {

/// Every block that it gives has one handle, and keeps the device open until `drop`.
class Pool {
 public:
  struct Figures {
    GpuUsage usage;
    std::int64_t driver_allocations = 0, hits = 0;
  };
  struct Request {
    std::int64_t bytes = 0;
    /// Counts in neither `used` nor `peak`.
    bool is_scratch = false;
    /// The recording that it is for.
    Arena* arena = nullptr;
    /// The stream that it is for, which can use it with no wait.
    int stream = 0;
  };

  Pool(Device& device, Backend& backend, Queues& queues, const Settings& settings);

  [[nodiscard]] Block& allocate(const Request& request);
  /// Whether `divide` can be used.
  [[nodiscard]] bool splits() const { return keeps_idle_ && backend_.target_info().splits_allocations; }
  /// Cuts a scratch block into blocks of these sizes, none of them 0. The first is `whole` itself.
  [[nodiscard]] std::vector<Block*> divide(Block& whole, std::span<const std::int64_t> sizes, bool is_scratch);
  /// A block for somebody else's memory, or for none.
  [[nodiscard]] Block& adopt(Owned<plugin::Buffer> memory, std::int64_t bytes, std::function<void()> on_drop);
  /// Takes a block whose last handle has gone. The device may close before it returns.
  void drop(Block& block) noexcept;
  /// A further handle to each of the arena's blocks that has one.
  [[nodiscard]] std::vector<detail::MemoryRef> survivors(const Arena& arena);
  void release(Arena& arena) noexcept;

  [[nodiscard]] Figures figures() const;
  void reset_peak();
  [[nodiscard]] std::int64_t room();
  [[nodiscard]] bool fits(std::int64_t bytes);
  void trim();
  void set_memory_limit(std::int64_t bytes);
  void set_pool_limit(std::int64_t bytes);

  /// For the driver's own allocations: calls `attempt`, and once more with the pool emptied if it finds no room.
  template <class F>
  auto making_room(F attempt) {
    try {
      return attempt();
    } catch (const GpuError& error) {
      if (error.kind() != GpuError::Kind::memory) throw;
    }
    trim();
    return attempt();
  }

  Listeners<> pressure_listeners;

 private:
  using Lock = std::unique_lock<BriefMutex>;

  // These need `mutex_`.
  Block& hand_out(Block& block, const Request& request);
  void count_handle(Block& block);
  void put_back(Block& block) noexcept;
  [[nodiscard]] bool is_over_limit() const;

  // These need `driver_mutex_`.
  [[nodiscard]] Block* try_hard(const Request& request, std::int64_t size);
  [[nodiscard]] Block* try_driver(const Request& request, std::int64_t size, std::int64_t available);
  /// Whether the driver gives that much beside the card's reserve, though its figure says that it cannot.
  [[nodiscard]] bool has_hidden_room(std::int64_t size);
  void release_outgrown(std::int64_t size);
  /// Gives the driver each wholly idle segment that `chosen` picks, oldest first. It is told the bytes picked so far.
  void release_idle(const std::function<bool(const Segment&, std::int64_t)>& chosen);
  void release_all_idle();

  // These need neither.
  [[nodiscard]] Block* reuse(const Request& request, std::int64_t size, Heap::Fit fit);
  [[nodiscard]] Block* recycle(const Request& request, std::int64_t size);
  [[nodiscard]] Block* grow_ahead(const Request& request, std::int64_t size);
  [[nodiscard]] Block& allocate_from_driver(const Request& request, std::int64_t size);
  [[noreturn]] void refuse(std::int64_t bytes);
  /// Whether work on its segment's stream may reuse it at once.
  [[nodiscard]] bool is_reusable(const Block& block);
  void drop_slowly(Block& block) noexcept;
  void keep_limits();
  void try_to_keep_limits() noexcept;
  void collect();
  [[nodiscard]] std::uint64_t address_of(const plugin::Buffer& memory, std::int64_t bytes);

  Device& device_;
  Backend& backend_;
  Queues& queues_;
  const bool keeps_idle_;
  std::atomic<std::uint64_t> next_made_up_address_ = block_alignment;

  /// Held while `taken` or its limit changes, and before `mutex_`, which is never held across a driver call.
  std::mutex driver_mutex_;
  mutable BriefMutex mutex_;
  Heap heap_;
  Figures figures_;
  std::int64_t memory_limit_ = INT64_MAX, pool_limit_ = INT64_MAX;
  /// The bytes in blocks that are not idle, and the most there have been since the last trim.
  std::int64_t live_bytes_ = 0, most_live_bytes_ = 0, last_released_height_ = 0;
  std::int64_t blocks_with_handles_ = 0;
  /// Of the dropped blocks that other streams or copies still use.
  std::atomic<std::int64_t> retired_bytes_ = 0;
  /// Set while there are any. One reference for them all spares each buffer two atomic operations.
  std::shared_ptr<Device> keeps_open_;
};

}  // namespace giz::core
