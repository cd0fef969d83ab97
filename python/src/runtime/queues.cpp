// Queues and events.
#include "python/src/bindings.hpp"

namespace giz::python {
namespace {

/// A `with` block's OnQueue. That belongs to the thread, since Python may drop this object on any other.
class QueueBlock {
 public:
  explicit QueueBlock(Queue queue) : queue_(std::move(queue)) {}

  Queue enter() const {
    entered().emplace_back(this, std::make_unique<OnQueue>(queue_));
    return queue_;
  }

  void exit() const {
    auto& blocks = entered();
    const auto latest = std::ranges::find(blocks.rbegin(), blocks.rend(), this, &Entered::first);
    if (latest == blocks.rend()) raise_error("UsageError", "OnQueue: this thread has not entered the block.");
    blocks.erase(std::prev(latest.base()));
  }

 private:
  using Entered = std::pair<const QueueBlock*, std::unique_ptr<OnQueue>>;
  static std::vector<Entered>& entered() {
    thread_local std::vector<Entered> blocks;
    return blocks;
  }

  Queue queue_;
};

void wait_for_event(const Event& event) {
  wait_until([&] { return event.ready(); });
}

}  // namespace

void bind_queues(nb::module_& module) {
  nb::class_<Event>(module, "Event", "A point in a queue. It is reached when the work before it is done.")
      .def("ready", &Event::ready, unlocked, "Whether it is reached. It never waits.")
      .def("wait", &wait_for_event, unlocked, "Returns once it is reached.")
      .def(
          "nanoseconds_since",
          [](const Event& event, const Event& start) {
            wait_for_event(event);
            return event.nanoseconds_since(start);
          },
          "start"_a, unlocked, "Both come from `timed_event`. It waits for them.");

  nb::class_<Queue>(module, "Queue", "Work that runs in order, and beside that of other queues: a stream.")
      .def("event", &Queue::event, unlocked, "The end of its work so far.")
      .def("timed_event", &Queue::timed_event, unlocked, "The same, noting when it is reached.")
      .def("wait_for", &Queue::wait_for, "event"_a, unlocked, "Its later work starts after the event.")
      .def(
          "sync",
          [](const Queue& queue) {
            // Inside a recording this event is refused, but the error should be that of `sync`.
            try {
              wait_for_event(queue.event());
            } catch (const GpuError& error) {
              if (error.kind() != GpuError::Kind::usage) throw;
            }
            queue.sync();
          },
          unlocked, "`Gpu.sync` for this queue alone.")
      .def_prop_ro("stream", &Queue::stream, "The driver's handle, or 0 where it has none.");

  nb::class_<QueueBlock>(module, "OnQueue", "In its `with` block, this thread's work on the device goes to the queue.")
      .def(nb::init<Queue>(), "queue"_a)
      .def("__enter__", &QueueBlock::enter, unlocked)
      .def(
          "__exit__", [](const QueueBlock& block, const nb::args&) { without_gil([&] { block.exit(); }); },
          nb::sig("def __exit__(self, *exception: object) -> None"));

  class_of<Gpu>()
      .def("queue", &Gpu::queue, unlocked, "The thread's queue.")
      .def("new_queue", &Gpu::new_queue, unlocked, "One that runs beside the others.")
      .def("borrow_queue", &Gpu::borrow_queue, "stream"_a, unlocked,
           "Another library's stream, which must outlive the queue.");
}

}  // namespace giz::python
