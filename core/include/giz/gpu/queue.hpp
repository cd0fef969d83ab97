// Queues, and the events that order and time them.
#pragma once

#include <giz/gpu/detail.hpp>

#include <cstdint>
#include <memory>

namespace giz {

namespace core {
struct EventState;
struct QueueState;
}  // namespace core

/// A point in a queue. It is reached when the work before it is done.
class Event {
 public:
  Event() = default;

  /// Never waits.
  [[nodiscard]] bool ready() const;
  /// Returns once it is reached. Faults are left to the next sync or download.
  void wait() const;
  /// Both come from `timed_event`, on any queues of one device. It waits for them.
  [[nodiscard]] std::int64_t nanoseconds_since(const Event& start) const;

  /// False for an empty handle.
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend detail::Handles;
  std::shared_ptr<const core::EventState> state_;
};

/// Work that runs in order, and beside that of other queues (a stream). Work waits by itself for any other queue that
/// uses its buffers, so only `Gpu::launch`, which hides them, and memory that is wrapped twice need events.
class Queue {
 public:
  Queue() = default;

  /// The end of its work so far.
  [[nodiscard]] Event event() const;
  /// The same, noting when it is reached. On a device with no clock of its own, it waits for that.
  [[nodiscard]] Event timed_event() const;
  /// Its later work starts after the event. The host does not wait.
  void wait_for(const Event& event) const;
  /// Gpu::sync for this queue alone.
  void sync() const;
  /// The driver's handle, or 0 where it has none.
  [[nodiscard]] std::uint64_t stream() const;
  /// Whether it is a borrowed stream that is being captured into a graph, and so takes only `record` and `replay`.
  [[nodiscard]] bool is_captured() const;

  /// False for an empty handle.
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend detail::Handles;
  std::shared_ptr<const core::QueueState> state_;
};

/// While it lives, what this thread does on the queue's device goes to that queue.
class OnQueue {
 public:
  [[nodiscard]] explicit OnQueue(Queue queue);
  OnQueue(const OnQueue&) = delete;
  OnQueue& operator=(const OnQueue&) = delete;
  ~OnQueue();

 private:
  Queue queue_;
  detail::QueueChoice choice_;
};

}  // namespace giz
