// Opening streams, ordering them, and waiting for them.
#include "core/src/queue/queues.hpp"

#include "codegen/src/support/fail.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {

Queues::Queues(Backend& backend) : backend_(backend), own_(*this, backend, 0), copies_(backend) {
  const Backend::Extensions& extensions = backend.extensions();
  if (extensions.transfers != nullptr) own_.queue = &extensions.transfers->main_queue();
  if (extensions.interop != nullptr) own_.driver_handle = extensions.interop->stream();
}

Stream* Queues::find_stream(Owned<plugin::CopyQueue>& queue, bool is_borrowed) {
  const plugin::Streams* const streams = backend_.extensions().streams;
  const std::uint64_t handle = streams != nullptr ? streams->stream_of(*queue) : 0;
  Stream* vacant = nullptr;
  for (int index = count_; index-- > 0;) {
    Stream& stream = at(index);
    if (stream.queue == nullptr) vacant = &stream;
    if (stream.queue == nullptr || !is_borrowed || stream.driver_handle != handle) continue;
    // Since it was dropped, the driver may have given the handle to a new stream.
    const std::shared_ptr<plugin::Fence> earlier = stream.timeline.fence(stream.timeline.last());
    if (earlier && stream.is_borrowed && stream.holders == 0 && !is_captured(stream))
      backend_.check(stream.queue->wait_for(*earlier));
    return &stream;
  }
  if (vacant == nullptr && count_ == most_streams) return nullptr;
  if (vacant == nullptr) {
    vacant = (others_[static_cast<std::size_t>(count_)] = std::make_unique<Stream>(*this, backend_, count_)).get();
    ++count_;
  }
  // A new queue has waited for nothing.
  for (std::atomic<Ticket>& ticket : vacant->awaited) ticket.store(0, std::memory_order_relaxed);
  vacant->awaited_copy = 0;
  vacant->early_start.interrupt();
  vacant->owned = std::move(queue);
  vacant->queue = vacant->owned.get();
  vacant->driver_handle = handle;
  vacant->is_borrowed = is_borrowed;
  return vacant;
}

Stream& Queues::open(Owned<plugin::CopyQueue> queue, bool is_borrowed) {
  reap();
  do {
    const std::lock_guard lock(mutex_);
    if (Stream* const stream = find_stream(queue, is_borrowed)) {
      ++stream->holders;
      return *stream;
    }
  } while (reap_oldest());
  throw_usage("a device has at most {} queues at a time. Drop one, or share it.", most_streams);
}

void Queues::hold(Stream& stream) {
  const std::lock_guard lock(mutex_);
  ++stream.holders;
}

void Queues::let_go(Stream& stream) noexcept {
  if (backend_.is_abandoned()) return;
  if (const std::lock_guard lock(mutex_); --stream.holders > 0 || &stream == &own_) return;
  const Point end = stream.position();
  try {
    ensure_fence(end);  // Now, while a borrowed stream is sure to be there.
  } catch (const std::exception& error) {
    log_debug("a dropped queue cannot be marked: {}", error.what());
  }
  retire({.work = {end}}, [this, &stream, end] {
    const std::lock_guard lock(mutex_);
    if (stream.holders > 0 || stream.position().ticket != end.ticket) return;  // It has been borrowed again.
    if (selected_ == &stream) select(own_);
    stream.queue = nullptr;
    stream.owned.reset();
  });
}

bool Queues::is_captured(Stream& stream) {
  bool captured = false;
  if (stream.is_borrowed) backend_.check(backend_.extensions().streams->is_captured(*stream.queue, captured));
  return captured;
}

void Queues::refuse_if_captured(Stream& stream) {
  if (is_captured(stream))
    throw_usage(
        "the borrowed stream {:#x} is being captured into a graph, which takes only `record` and `replay`. Put the "
        "work in one of those.",
        stream.driver_handle);
}

void Queues::select(Stream& stream) {
  if (std::exchange(selected_, &stream) != &stream) backend_.extensions().queues->select(*stream.queue);
}

void Queues::enter(Stream& stream, bool is_timed) {
  refuse_if_captured(stream);
  select(stream);
  stream.covering.store(stream.timeline.last() + 1, std::memory_order_release);
  await(stream, barrier_);
  await_copies(stream);
  if (!is_timed && !is_exclusive_) return;
  for (int index = 0; index < count_; ++index) await(stream, at(index).position());
  barrier_ = stream.position();
}

Owned<plugin::Fence> Queues::signal(Stream& stream) {
  plugin::Fence* fence = nullptr;
  backend_.check(&stream == selected_ ? backend_.device().signal(fence) : stream.queue->signal(fence));
  if (fence == nullptr) throw GpuError::from_driver(backend_.kind() + ": the plugin gave no fence", "signal", 0);
  return Owned<plugin::Fence>(fence);
}

void Queues::add_fence(Stream& stream) {
  if (stream.position().ticket <= stream.timeline.last()) return;
  backend_.refuse_if_lost();  // A dropped queue then goes with no fence.
  refuse_if_captured(stream);
  stream.early_start.interrupt();
  stream.timeline.add(signal(stream));
}

void Queues::await(Stream& stream, Point point) {
  std::atomic<Ticket>& awaited = stream.awaited[static_cast<std::size_t>(point.stream)];
  if (point.stream == stream.index || point.ticket <= awaited.load(std::memory_order_relaxed)) return;
  Stream& other = at(point.stream);
  if (point.ticket > other.timeline.last()) add_fence(other);
  if (const std::shared_ptr<plugin::Fence> fence = other.timeline.fence(point.ticket)) {
    stream.early_start.interrupt();
    backend_.check(stream.queue->wait_for(*fence));
  }
  awaited.store(point.ticket, std::memory_order_release);
}

void Queues::await_copies(Stream& stream) {
  if (awaited_copy_ <= stream.awaited_copy) return;
  if (const std::shared_ptr<plugin::Fence> fence = copies_.fence(awaited_copy_)) {
    stream.early_start.interrupt();
    backend_.check(stream.queue->wait_for(*fence));
  }
  stream.awaited_copy = awaited_copy_;
}

void Turn::await_copy(Ticket copy) {
  queues_.awaited_copy_ = std::max(queues_.awaited_copy_, copy);
  queues_.await_copies(stream_);
}

void Turn::await_conflicts(const Uses& uses, bool writes) {
  uses.for_each_conflict(writes, [&](Point point) { await(point); });
}

void Turn::refuse_read_only() {
  throw_usage("the work would write a read-only array from DLPack. Write to a copy of it.");
}

Points Queues::positions() {
  Points all;
  for (int index = 0; index < count_; ++index) all.push_back(at(index).position());
  return all;
}

Point Queues::mark(Stream& stream) {
  const std::lock_guard lock(mutex_);
  add_fence(stream);
  return {stream.index, stream.timeline.last()};
}

void Queues::ensure_fence(Point point) {
  if (Stream& stream = at(point.stream); point.ticket > stream.timeline.last()) mark(stream);
}

bool Queues::reached(Point point) {
  ensure_fence(point);
  return at(point.stream).timeline.reached(point.ticket);
}

bool Queues::seems_reached(Point point) {
  Stream& stream = at(point.stream);
  if (point.ticket > stream.timeline.last()) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    add_fence(stream);
  }
  return stream.timeline.reached(point.ticket);
}

void Queues::wait(Point point) {
  ensure_fence(point);
  at(point.stream).timeline.wait(point.ticket);
}

void Queues::wait(const Points& points) {
  for (const Point point : points) ensure_fence(point);  // First, or each would cover what is queued meanwhile.
  for (const Point point : points) wait(point);
}

bool Queues::try_to_drain() noexcept {
  for (int attempts = 2; attempts > 0 && !backend_.is_lost(); --attempts) {
    try {
      wait(positions());
      copies_.wait(copies_.last());
      return true;
    } catch (const std::exception& error) {
      log_debug("cannot wait for the device: {}", error.what());
    }
  }
  return backend_.is_lost();
}

void Queues::relieve() {
  current().timeline.bound_depth();
  copies_.bound_depth();
  reap();
}

}  // namespace giz::core
