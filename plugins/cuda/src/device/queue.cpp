#include "plugins/cuda/src/device/queue.hpp"

#include "plugins/cuda/src/device/memory.hpp"

namespace giz::cuda {
namespace {

constexpr std::size_t most_idle_events = 256;

class CudaFence final : public plugin::Fence {
 public:
  CudaFence(DeviceContext& context, EventPool& pool, Owned<cu::Event> event)
      : context_(context), pool_(pool), event_(std::move(event)) {}

  Status poll(bool& reached) noexcept override {
    return context_.run([&] {
      const auto& query = context_.driver().event_query;
      const cu::Result result = query(event());
      reached = result == cu::Result::success;
      if (!reached && result != cu::Result::not_ready) throw context_.failure(query.symbol, result);
    });
  }

  Status wait() noexcept override {
    return context_.run([&] { context_.check(context_.driver().event_synchronize, event()); });
  }

  void destroy() noexcept override {
    pool_.give_back(std::move(event_));
    delete this;
  }

  [[nodiscard]] cu::Event event() const { return event_.get(); }

 private:
  DeviceContext& context_;
  EventPool& pool_;
  Owned<cu::Event> event_;
};

}  // namespace

Owned<cu::Stream> create_stream(DeviceContext& context) {
  const DeviceContext::Scope scope(context);  // A device makes its first stream before any call has entered it.
  return make_owned(context, context.driver().stream_create, context.driver().stream_destroy, cu::stream_non_blocking);
}

EventPool::EventPool(DeviceContext& context, unsigned flags) : context_(context), flags_(flags) {
  idle_.reserve(most_idle_events);
}

plugin::Fence* EventPool::record(cu::Stream stream) {
  Owned<cu::Event> event = take();
  context_.check(context_.driver().event_record, event.get(), stream);
  return new CudaFence(context_, *this, std::move(event));
}

void EventPool::give_back(Owned<cu::Event> event) noexcept {
  if (in_forked_child()) return;  // The lock may have been held when the parent forked.
  const std::lock_guard lock(mutex_);
  if (idle_.size() < most_idle_events) idle_.push_back(std::move(event));
}

Owned<cu::Event> EventPool::take() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    Owned<cu::Event> event = std::move(idle_.back());
    idle_.pop_back();
    return event;
  }
  return make_owned(context_, context_.driver().event_create, context_.driver().event_destroy, flags_);
}

cu::Event event_of(plugin::Fence& fence) { return static_cast<CudaFence&>(fence).event(); }

Status CudaQueue::upload(const plugin::Region& to, const std::byte* from) noexcept {
  return context_.run([&] {
    context_.check(context_.driver().copy_to_device, address_of(to), from, static_cast<std::size_t>(to.bytes),
                   stream());
  });
}

Status CudaQueue::download(const plugin::Region& from, std::byte* to) noexcept {
  return context_.run([&] {
    context_.check(context_.driver().copy_to_host, to, address_of(from), static_cast<std::size_t>(from.bytes),
                   stream());
  });
}

Status CudaQueue::wait_for(plugin::Fence& fence) noexcept {
  return context_.run([&] { context_.check(context_.driver().stream_wait_event, stream(), event_of(fence), 0U); });
}

Status CudaQueue::signal(plugin::Fence*& fence) noexcept {
  return context_.run([&] { fence = events_.record(stream()); });
}

Status CudaQueue::finish() noexcept {
  return context_.run([&] { context_.check(context_.driver().stream_synchronize, stream()); });
}

}  // namespace giz::cuda
