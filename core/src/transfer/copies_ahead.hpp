// Copies from pinned memory that run beside the queue.
#pragma once

#include <deque>
#include <mutex>

#include "core/src/queue/queue.hpp"

namespace giz::core {

class CopiesAhead {
 public:
  CopiesAhead(Backend& backend, Queue& queue) : backend_(backend), queue_(queue) {}

  /// Starts a copy after the work queued so far, and gives its ticket. It needs the Transfers extension.
  [[nodiscard]] Ticket start(const Place& to, const std::byte* from);

  /// Later work on the queue comes after that copy, after those that write the range, or after them all.
  void await(Turn& turn, Ticket copy);
  void await_writers(Turn& turn, const Range& range);
  void await_all(Turn& turn) { await(turn, queue_.copies().last()); }

 private:
  struct Copy {
    Ticket ticket;
    Range target;
  };

  Backend& backend_;
  Queue& queue_;

  /// Guards the side queue, and is taken before the turn.
  std::mutex side_mutex_;
  Owned<plugin::CopyQueue> side_queue_;

  /// Guarded by the turn: the copies that the queue has not been told to wait for, and the last one that it has.
  std::deque<Copy> unawaited_;
  Ticket awaited_ = 0;
};

}  // namespace giz::core
