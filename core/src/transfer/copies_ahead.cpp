#include "core/src/transfer/copies_ahead.hpp"

#include <algorithm>

namespace giz::core {

Ticket CopiesAhead::start(const Place& to, const std::byte* from) {
  const std::lock_guard lock(side_mutex_);
  if (!side_queue_) {
    plugin::CopyQueue* created = nullptr;
    backend_.check(backend_.extensions().transfers->create_queue(created));
    side_queue_.reset(created);
  }
  static_cast<void>(Turn(queue_));  // The caller may have queued work of its own on the stream.
  if (const std::shared_ptr<plugin::Fence> work = queue_.work().fence(queue_.mark()))
    backend_.check(side_queue_->wait_for(*work));
  backend_.check(side_queue_->upload(to.region, from));

  plugin::Fence* done = nullptr;
  if (const plugin::Status status = side_queue_->signal(done); !status.ok()) {
    // The copy is under way and both its ends may now be freed, so it must be seen out if that is at all possible.
    const plugin::Failure failure = *status.failure;
    if (side_queue_->signal(done).ok()) static_cast<void>(Owned<plugin::Fence>(done)->wait());
    backend_.check({&failure});
    return 0;
  }
  const Turn turn(queue_, ModeScope::current(backend_));
  const Ticket ticket = queue_.copies().add(Owned<plugin::Fence>(done));
  while (!unawaited_.empty() && queue_.copies().known_reached(unawaited_.front().ticket)) unawaited_.pop_front();
  unawaited_.push_back({ticket, to.range()});
  return ticket;
}

void CopiesAhead::await(Turn&, Ticket copy) {
  if (copy <= awaited_) return;
  if (const std::shared_ptr<plugin::Fence> fence = queue_.copies().fence(copy))
    backend_.check(backend_.extensions().transfers->main_queue().wait_for(*fence));
  awaited_ = copy;
  while (!unawaited_.empty() && unawaited_.front().ticket <= copy) unawaited_.pop_front();
}

void CopiesAhead::await_writers(Turn& turn, const Range& range) {
  const auto last = std::find_if(unawaited_.rbegin(), unawaited_.rend(),
                                 [&](const Copy& copy) { return copy.target.overlaps(range); });
  if (last != unawaited_.rend()) await(turn, last->ticket);
}

}  // namespace giz::core
