// Stamps and stopwatches.
#include "core/src/queue/queues.hpp"

namespace giz::core {

Stamp Queues::stamp(Turn&) { return stamp(); }

Stamp Queues::stamp() {
  selected_->early_start.interrupt();
  plugin::Timers* const timers = backend_.extensions().timers;
  if (timers == nullptr) {
    backend_.check(signal(*selected_)->wait());
    return {.host_time = monotonic_nanoseconds()};
  }
  plugin::Fence* fence = nullptr;
  backend_.check(timers->stamp(fence));
  return {.fence = Owned<plugin::Fence>(fence)};
}

std::int64_t Queues::nanoseconds(const Stamp& start, const Stamp& end) {
  if (!start.fence || !end.fence) return end.host_time - start.host_time;
  std::int64_t time = 0;
  backend_.check(end.fence->wait());
  if (has_several()) backend_.check(start.fence->wait());
  backend_.check(backend_.extensions().timers->elapsed(*start.fence, *end.fence, time));
  return time;
}

void Queues::hand_over(Stopwatch* next) {
  if (running_ != nullptr) {
    Stamp end = stamp();  // If this fails the stopwatch runs on, or its work would seem to have taken no time.
    running_->intervals_.push_back({std::move(running_->started_), std::move(end)});
    running_ = nullptr;
  }
  if (next != nullptr) next->started_ = stamp();
  running_ = next;
}

Stopwatch::~Stopwatch() {
  const std::lock_guard lock(queues_.mutex_);
  if (queues_.running_ == this) queues_.running_ = nullptr;
}

void Stopwatch::start() { const Turn turn(queues_, {.stopwatch = this}); }

void Stopwatch::stop() {
  const std::lock_guard lock(queues_.mutex_);
  if (queues_.running_ == this) queues_.hand_over(nullptr);
}

std::int64_t Stopwatch::nanoseconds() const {
  std::int64_t total = 0;
  for (const Interval& interval : intervals_) total += queues_.nanoseconds(interval.start, interval.end);
  return total;
}

}  // namespace giz::core
