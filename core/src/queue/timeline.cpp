#include "core/src/queue/timeline.hpp"

namespace giz::core {

Ticket Timeline::add(Owned<plugin::Fence> fence) {
  const std::lock_guard lock(mutex_);
  fences_.emplace_back(std::move(fence));
  return ++last_;
}

std::shared_ptr<plugin::Fence> Timeline::fence(Ticket ticket) const {
  if (known_reached(ticket)) return nullptr;
  const std::lock_guard lock(mutex_);
  return known_reached(ticket) ? nullptr : fences_[ticket - reached_ - 1];
}

bool Timeline::reached(Ticket ticket) {
  const std::shared_ptr<plugin::Fence> pending = fence(ticket);
  if (!pending) return true;
  bool is_reached = false;
  backend_.check(pending->poll(is_reached));
  backend_.refuse_if_lost();
  if (is_reached) note_reached(ticket);
  return is_reached;
}

void Timeline::wait(Ticket ticket) {
  const std::shared_ptr<plugin::Fence> pending = fence(ticket);
  if (!pending) return;
  backend_.check(pending->wait());
  backend_.refuse_if_lost();  // A collective that was aborted meanwhile seems to have ended well.
  note_reached(ticket);
}

void Timeline::bound_depth() {
  constexpr Ticket most_outstanding = 64;
  if (const Ticket newest = last(); newest > most_outstanding) wait(newest - most_outstanding);
}

void Timeline::note_reached(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  for (; reached_ < ticket; ++reached_) fences_.pop_front();
}

}  // namespace giz::core
