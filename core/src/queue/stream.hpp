// One of a device's queues, and which one a thread has chosen.
#pragma once

#include <array>
#include <atomic>

#include "core/src/queue/early_start.hpp"
#include "core/src/queue/timeline.hpp"

namespace giz::core {

class Queues;

inline constexpr int most_streams = 256;

/// It lasts as long as its device, so that a Point always means something. Once its queue has been dropped and has
/// drained, it serves for a new one.
class Stream {
 public:
  Stream(const Queues& owner, Backend& backend, int place) : queues(owner), index(place), timeline(backend) {}

  /// The point that covers all of its work so far. Its fence is signalled only when somebody needs it.
  [[nodiscard]] Point position() const { return {index, covering.load(std::memory_order_acquire)}; }

  const Queues& queues;
  const int index;
  Timeline timeline;
  std::atomic<Ticket> covering = 0;
  /// How far it has waited for each other stream.
  std::array<std::atomic<Ticket>, most_streams> awaited = {};

  // These do not change while it has a handle. `queue` is null where the device has no Transfers.
  plugin::CopyQueue* queue = nullptr;
  Owned<plugin::CopyQueue> owned;
  std::uint64_t driver_handle = 0;
  bool is_borrowed = false;

  // Guarded by the turn.
  int holders = 0;
  EarlyStart early_start;
  std::int64_t launches_since_relief = 0;
  Ticket awaited_copy = 0;
};

/// The thread's choices, latest first.
inline constinit thread_local detail::QueueChoice* latest_queue_choice = nullptr;

inline void choose(detail::QueueChoice& choice) { choice.outer = std::exchange(latest_queue_choice, &choice); }

/// Choices may end in any order.
inline void end_choice(const detail::QueueChoice& choice) {
  detail::QueueChoice** link = &latest_queue_choice;
  while (*link != nullptr && *link != &choice) link = &(*link)->outer;
  if (*link != nullptr) *link = choice.outer;
}

/// OnQueue for the core's own ends.
class Choosing {
 public:
  explicit Choosing(Stream& stream) : choice_{&stream} { choose(choice_); }
  Choosing(const Choosing&) = delete;
  Choosing& operator=(const Choosing&) = delete;
  ~Choosing() { end_choice(choice_); }

 private:
  detail::QueueChoice choice_;
};

}  // namespace giz::core
