// Queue, Event and OnQueue, and Gpu's methods for them.
#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/recording/tape.hpp"
#include "core/src/system/log.hpp"

namespace giz {

using core::Argument;
using core::Device;
using detail::Handles;

struct core::QueueState {
  /// Takes over a hold on the stream.
  QueueState(std::shared_ptr<Device> owner, Stream& held) : device(std::move(owner)), stream(held) {}
  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;
  ~QueueState() { device->queues.let_go(stream); }

  std::shared_ptr<Device> device;
  Stream& stream;
};

struct core::EventState {
  explicit EventState(std::shared_ptr<Device> owner) : device(std::move(owner)) {}
  ~EventState() {
    if (stamp && device->backend.is_abandoned()) std::ignore = stamp->fence.release();
  }

  std::shared_ptr<Device> device;
  /// Nothing for one that was made while recording.
  std::optional<Point> point;
  std::optional<Stamp> stamp;
};

namespace {

/// The state of a handle whose device can be used.
template <class Handle>
const auto& usable_state(const Handle& handle, const Argument& argument) {
  if (!handle) argument.refuse_empty();
  const auto& state = Handles::contents(handle);
  if (state.device->backend.is_inherited()) core::refuse_after_fork(argument.operation);
  state.device->backend.refuse_if_lost();
  return state;
}

core::Point point_of(const core::EventState& event, const Argument& argument) {
  if (!event.point) argument.refuse("was made inside `record`, and means nothing outside it");
  return *event.point;
}

Queue queue_for(std::shared_ptr<Device> device, core::Stream& held) {
  return Handles::handle<Queue>(std::make_shared<core::QueueState>(std::move(device), held));
}

Event event_in(const core::QueueState& queue, bool is_timed) {
  core::Queues& queues = queue.device->queues;
  auto event = std::make_shared<core::EventState>(queue.device);
  if (queue.device->thread_mode().tape != nullptr) return Handles::handle<Event>(std::move(event));
  bool is_due = false;
  {
    core::Turn turn(queues, queue.stream);  // Even with none of our work, the user may have queued some.
    if (is_timed) event->stamp = queues.stamp(turn);
    is_due = turn.add_launches(1);
  }
  event->point = queues.mark(queue.stream);
  if (is_due) queue.stream.timeline.bound_depth();
  return Handles::handle<Event>(std::move(event));
}

}  // namespace

bool Event::ready() const {
  const Argument argument = {"Event::ready", "event"};
  const core::EventState& event = usable_state(*this, argument);
  return event.device->queues.reached(point_of(event, argument));
}

void Event::wait() const {
  const Argument argument = {"Event::wait", "event"};
  const core::EventState& event = usable_state(*this, argument);
  refuse_while_recording(*event.device, argument.operation);
  event.device->queues.wait(point_of(event, argument));
}

std::int64_t Event::nanoseconds_since(const Event& start) const {
  const Argument later = {"nanoseconds_since", "event"}, earlier = {later.operation, "start"};
  const core::EventState &to = usable_state(*this, later), &from = usable_state(start, earlier);
  Handles::require_same(*from.device, *to.device, earlier);
  refuse_while_recording(*to.device, later.operation);
  if (!to.stamp || !from.stamp) (to.stamp ? earlier : later).refuse("keeps no time. Make it with timed_event()");
  return to.device->queues.nanoseconds(*from.stamp, *to.stamp);
}

Event Queue::event() const { return event_in(usable_state(*this, {"event", "queue"}), false); }

Event Queue::timed_event() const {
  const core::QueueState& queue = usable_state(*this, {"timed_event", "queue"});
  refuse_while_recording(*queue.device, "timed_event");
  return event_in(queue, true);
}

void Queue::wait_for(const Event& event) const {
  const Argument argument = {"wait_for", "event"};
  const core::QueueState& queue = usable_state(*this, {argument.operation, "queue"});
  const core::EventState& awaited = usable_state(event, argument);
  Handles::require_same(*awaited.device, *queue.device, argument);
  if (core::Tape* const tape = queue.device->thread_mode().tape) {
    // A recording keeps the order of all that could need one of its own events.
    if (awaited.point) tape->start_after(*awaited.point);
    return;
  }
  core::Turn(queue.device->queues, queue.stream).await(point_of(awaited, argument));
}

void Queue::sync() const {
  const core::QueueState& queue = usable_state(*this, {"Queue::sync", "queue"});
  Device& device = *queue.device;
  refuse_while_recording(device, "Queue::sync");
  const core::Choosing its_own(queue.stream);
  ++device.counters.syncs;
  static_cast<void>(core::Turn(device.queues));
  device.queues.finish();
  device.queues.reap();
  device.print_log.drain();
  device.faults.throw_pending(nullptr, core::Faults::Wait::sync);
}

std::uint64_t Queue::stream() const { return usable_state(*this, {"stream", "queue"}).stream.driver_handle; }

bool Queue::is_captured() const {
  const core::QueueState& queue = usable_state(*this, {"is_captured", "queue"});
  return queue.device->queues.is_captured(queue.stream);
}

OnQueue::OnQueue(Queue queue) : queue_(std::move(queue)), choice_{&usable_state(queue_, {"OnQueue", "queue"}).stream} {
  core::choose(choice_);
}

// Whoever needs this scope's work then does not wait for the queue's later work too.
OnQueue::~OnQueue() {
  core::end_choice(choice_);
  Device& device = *Handles::contents(queue_).device;
  try {
    if (device.queues.has_several() && !device.backend.is_abandoned() && !device.backend.is_lost())
      device.queues.mark(*choice_.stream);
  } catch (const std::exception& error) {
    core::log_debug("a queue is marked later: {}", error.what());
  }
}

Queue Gpu::queue() const {
  core::Queues& queues = Handles::device(*this, "queue").queues;
  queues.hold(queues.current());
  return queue_for(device_, queues.current());
}

Queue Gpu::new_queue() const {
  Device& device = Handles::usable(*this, "new_queue");
  plugin::Queues* const queues = device.backend.extensions().queues;
  if (queues == nullptr) return queue();
  plugin::CopyQueue* made = nullptr;
  device.backend.check(queues->create(made));
  return queue_for(device_, device.queues.open(core::Owned<plugin::CopyQueue>(made), false));
}

Queue Gpu::borrow_queue(std::uint64_t stream) const {
  Device& device = Handles::usable(*this, "borrow_queue");
  plugin::Streams* const streams = device.backend.extensions().streams;
  if (streams == nullptr) throw_unavailable("borrow_queue: {} has no streams that other libraries share", kind());
  plugin::CopyQueue* made = nullptr;
  device.backend.check(streams->borrow(stream, made));
  return queue_for(device_, device.queues.open(core::Owned<plugin::CopyQueue>(made), true));
}

}  // namespace giz
