// Copies from pinned memory that run beside the queue.
#pragma once

#include <deque>
#include <mutex>

#include "core/src/queue/queues.hpp"

namespace giz::core {

class CopiesAhead {
 public:
  CopiesAhead(Backend& backend, Queues& queues) : backend_(backend), queues_(queues) {}

  /// Starts a copy after the work queued so far, and gives its ticket. It needs the Transfers extension.
  [[nodiscard]] Ticket start(Block& block, const Place& to, const std::byte* from);

  /// Later work comes after the copies that write the range, or after them all.
  void await_writers(Turn& turn, const Range& range);
  void await_all(Turn& turn) { turn.await_copy(queues_.copies().last()); }

 private:
  struct Copy {
    Ticket ticket;
    Range target;
  };

  Backend& backend_;
  Queues& queues_;

  /// Guards the side queue, and is taken before the turn.
  std::mutex side_mutex_;
  Owned<plugin::CopyQueue> side_queue_;

  /// Guarded by the turn: the copies that are not known to have ended.
  std::deque<Copy> running_;
};

}  // namespace giz::core
