// Streams, and the events that mark points in them.
#pragma once

#include <mutex>
#include <vector>

#include "plugins/common/src/streams/memory.hpp"

namespace giz::streams {

template <class Context>
using StreamOf = typename Context::Driver::Stream;
template <class Context>
using EventOf = typename Context::Driver::Event;

/// A stream that does not wait for the legacy one, which other libraries in the process may fill.
template <class Context>
[[nodiscard]] Owned<Context, StreamOf<Context>> create_stream(Context& context) {
  const typename Context::Scope scope(context);  // A device makes its first stream before any call has entered it.
  const auto& driver = context.driver();
  return make_owned(context, driver.stream_create, driver.stream_destroy, Context::Driver::stream_flags);
}

/// Events of one kind, kept for reuse: every sync and every staged copy needs one.
template <class Context>
class EventPool {
 public:
  EventPool(Context& context, unsigned flags) : context_(context), flags_(flags) { idle_.reserve(most_idle); }

  /// A fence that is reached when the stream's work so far is done.
  [[nodiscard]] plugin::Fence* record(StreamOf<Context> stream) {
    OwnedEvent event = take();
    context_.check(context_.driver().event_record, event.get(), stream);
    return new Fence(*this, std::move(event));
  }

  /// Of a fence that any pool made.
  [[nodiscard]] static EventOf<Context> event_of(plugin::Fence& fence) { return static_cast<Fence&>(fence).event(); }

 private:
  using OwnedEvent = Owned<Context, EventOf<Context>>;
  static constexpr std::size_t most_idle = 256;

  class Fence final : public plugin::Fence {
   public:
    Fence(EventPool& pool, OwnedEvent event) : pool_(pool), event_(std::move(event)) {}

    Status poll(bool& reached) noexcept override {
      using Result = typename Context::Result;
      Context& context = pool_.context_;
      return context.run([&] {
        const BesideCaptures<Context> beside(context);
        const auto& driver = context.driver();
        const Result result = driver.poll(event());
        reached = result == Result::success;
        if (!reached && result != Result::not_ready) throw context.failure(driver.event_query.symbol, result);
      });
    }

    Status wait() noexcept override {
      Context& context = pool_.context_;
      return context.run([&] {
        const BesideCaptures<Context> beside(context);
        context.check(context.driver().event_synchronize, event());
      });
    }

    void destroy() noexcept override {
      pool_.give_back(std::move(event_));
      delete this;
    }

    [[nodiscard]] EventOf<Context> event() const { return event_.get(); }

   private:
    EventPool& pool_;
    OwnedEvent event_;
  };

  [[nodiscard]] OwnedEvent take() {
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      OwnedEvent event = std::move(idle_.back());
      idle_.pop_back();
      return event;
    }
    return make_owned(context_, context_.driver().event_create, context_.driver().event_destroy, flags_);
  }

  /// The event may still be pending: recording it again disturbs no stream that waits for it.
  void give_back(OwnedEvent event) noexcept {
    if (in_forked_child()) return;  // The lock may have been held when the parent forked.
    const std::lock_guard lock(mutex_);
    if (idle_.size() < most_idle) idle_.push_back(std::move(event));
  }

  Context& context_;
  unsigned flags_;
  std::mutex mutex_;
  std::vector<OwnedEvent> idle_;
};

template <class Context>
class Queue final : public plugin::CopyQueue {
 public:
  Queue(Context& context, EventPool<Context>& events)
      : context_(context), events_(events), owned_(create_stream(context)), stream_(owned_.get()) {}
  /// The user's own stream.
  Queue(Context& context, EventPool<Context>& events, StreamOf<Context> stream)
      : context_(context), events_(events), stream_(stream) {}

  Status upload(const plugin::Region& to, const std::byte* from) noexcept override {
    return context_.run([&] {
      context_.check(context_.driver().copy_to_device, start_of(to), from, static_cast<std::size_t>(to.bytes),
                     stream());
    });
  }

  Status download(const plugin::Region& from, std::byte* to) noexcept override {
    return context_.run([&] {
      context_.check(context_.driver().copy_to_host, to, start_of(from), static_cast<std::size_t>(from.bytes),
                     stream());
    });
  }

  Status wait_for(plugin::Fence& fence) noexcept override {
    return context_.run([&] {
      context_.check(context_.driver().stream_wait_event, stream(), EventPool<Context>::event_of(fence), 0U);
    });
  }

  Status signal(plugin::Fence*& fence) noexcept override {
    return context_.run([&] { fence = events_.record(stream()); });
  }

  void destroy() noexcept override { delete this; }

  /// Waits for all of its work.
  Status finish() noexcept {
    return context_.run([&] { context_.check(context_.driver().stream_synchronize, stream()); });
  }

  [[nodiscard]] StreamOf<Context> stream() const { return stream_; }

 private:
  static AddressOf<Context> start_of(const plugin::Region& region) {
    return std::bit_cast<AddressOf<Context>>(address_of(region));
  }

  Context& context_;
  EventPool<Context>& events_;
  Owned<Context, StreamOf<Context>> owned_;
  StreamOf<Context> stream_;
};

}  // namespace giz::streams
