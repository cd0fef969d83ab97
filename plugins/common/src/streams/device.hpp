// All of a device with streams and events but its kernels: memory, queues, copies, fences, timers and interop.
#pragma once

#include <giz/plugin/queues.hpp>

#include <cmath>
#include <memory>
#include <string_view>

#include "plugins/common/src/streams/collectives.hpp"

namespace giz::streams {

template <class Context>
class Device : public plugin::Device,
               public plugin::Transfers,
               public plugin::Timers,
               public plugin::Interop,
               public plugin::Queues,
               public plugin::Streams,
               public plugin::Peers {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  void destroy() noexcept final {
    context_.clean_up([&] { context_.check(context_.driver().stream_synchronize, queue_.stream()); });
    delete this;
  }

  Status memory(std::int64_t& free, std::int64_t& total) noexcept override {
    return context_.run([&] {
      std::size_t free_bytes = 0, total_bytes = 0;
      context_.check(context_.driver().memory_get_info, &free_bytes, &total_bytes);
      free = static_cast<std::int64_t>(free_bytes);
      total = static_cast<std::int64_t>(total_bytes);
    });
  }

  Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept final {
    return context_.run([&] { buffer = std::make_unique<Buffer<Context>>(context_, bytes).release(); });
  }

  Status write(const plugin::Region& to, const std::byte* from) noexcept final {
    return finish_copy(selected_->upload(to, from));
  }

  Status read(const plugin::Region& from, std::byte* to) noexcept final {
    return finish_copy(selected_->download(from, to));
  }

  Status signal(plugin::Fence*& fence) noexcept final { return selected_->signal(fence); }

  plugin::Extension* query(const char* extension) noexcept override {
    const std::string_view wanted = extension;
    if (wanted == Transfers::name) return static_cast<Transfers*>(this);
    if (wanted == Timers::name) return static_cast<Timers*>(this);
    if (wanted == Interop::name) return static_cast<Interop*>(this);
    if (wanted == Queues::name) return static_cast<Queues*>(this);
    if (wanted == Streams::name) return static_cast<Streams*>(this);
    if (wanted == Peers::name) return static_cast<Peers*>(this);
    return wanted == plugin::Collectives::name ? &collectives_ : nullptr;
  }

  // Transfers

  Status allocate_pinned(std::int64_t bytes, plugin::PinnedMemory*& pinned) noexcept final {
    return context_.run([&] { pinned = std::make_unique<PinnedMemory<Context>>(context_, bytes).release(); });
  }

  plugin::CopyQueue& main_queue() noexcept final { return queue_; }

  Status create_queue(plugin::CopyQueue*& queue) noexcept final {
    return context_.run([&] { queue = std::make_unique<Queue<Context>>(context_, fences_).release(); });
  }

  // Queues

  Status create(plugin::CopyQueue*& queue) noexcept final { return create_queue(queue); }

  void select(plugin::CopyQueue& queue) noexcept final {
    selected_ = &static_cast<Queue<Context>&>(queue);
    selected_stream_ = selected_->stream();
  }

  // Streams

  Status borrow(std::uint64_t stream, plugin::CopyQueue*& queue) noexcept final {
    return context_.run([&] {
      constexpr std::uint64_t per_thread_stream = 2;
      if (stream == per_thread_stream)
        throw_failed(FailureKind::usage,
                     "borrow_queue: the per-thread stream is another one on each thread. Borrow one that was created.");
      queue = std::make_unique<Queue<Context>>(context_, fences_, checked_stream(stream)).release();
    });
  }

  [[nodiscard]] std::uint64_t stream_of(plugin::CopyQueue& queue) const noexcept final {
    return reinterpret_cast<std::uintptr_t>(stream_in(queue));
  }

  Status begin_capture(plugin::Capture*& capture) noexcept final {
    return context_.run([&] {
      if (!context_.driver().stream_begin_capture)
        throw_failed(FailureKind::unavailable, "run_foreign: this driver is too old to record another library's work.");
      capture = std::make_unique<Capture<Context>>(context_, selected_stream_).release();
    });
  }

  Status is_captured(plugin::CopyQueue& queue, bool& captured) noexcept final {
    return context_.run([&] {
      auto status = Context::Driver::CaptureStatus::none;
      if (const auto& ask = context_.driver().stream_is_capturing) context_.check(ask, stream_in(queue), &status);
      captured = status != Context::Driver::CaptureStatus::none;
    });
  }

  // Peers

  Status copy(const plugin::Region& to, plugin::Device& source, const plugin::Region& from) noexcept final {
    return context_.run([&] {
      Context& peer = static_cast<Device&>(source).context_;
      if (std::ranges::count(known_peers_, peer.ordinal()) == 0) {
        open_direct_path(peer);
        known_peers_.push_back(peer.ordinal());
      }
      context_.check(context_.driver().copy_from_peer, std::bit_cast<AddressOf<Context>>(address_of(to)),
                     context_.as_peer(), std::bit_cast<AddressOf<Context>>(address_of(from)), peer.as_peer(),
                     static_cast<std::size_t>(to.bytes), selected_stream_);
    });
  }

  // Timers

  Status stamp(plugin::Fence*& fence) noexcept final {
    return context_.run([&] { fence = stamps_.record(selected_stream_); });
  }

  Status elapsed(plugin::Fence& start, plugin::Fence& end, std::int64_t& nanoseconds) noexcept final {
    return context_.run([&] {
      float milliseconds = 0;
      context_.check(context_.driver().event_elapsed_time, &milliseconds, Events::event_of(start),
                     Events::event_of(end));
      nanoseconds = std::llround(1e6 * milliseconds);
    });
  }

  // Interop

  Status enter() noexcept final { return context_.enter(); }

  [[nodiscard]] std::uint64_t stream() const noexcept final {
    return reinterpret_cast<std::uintptr_t>(queue_.stream());
  }

  Status wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept final {
    return context_.run([&] {
      // A kernel that touches a wrong address takes the whole device with it, so it is worth asking first.
      if (bytes != 0) {
        require_reachable(address, "first");
        require_reachable(address + static_cast<std::uint64_t>(bytes) - 1, "last");
      }
      buffer = std::make_unique<Buffer<Context>>(address).release();
    });
  }

 protected:
  /// The last arguments are those of the Context.
  template <class... Arguments>
  explicit Device(const plugin::Host& host, nccl::Source collectives, Arguments&&... arguments)
      : context_(host, std::forward<Arguments>(arguments)...),
        fences_(context_, Context::Driver::fence_flags),
        stamps_(context_, Context::Driver::stamp_flags),
        queue_(context_, fences_),
        collectives_(context_, selected_stream_, std::move(collectives)) {}
  virtual ~Device() = default;

  /// A usage error unless this device can reach that byte of the user's memory.
  virtual void require_reachable(std::uint64_t address, const char* which_byte) = 0;
  /// The user's stream, or a usage error.
  [[nodiscard]] virtual StreamOf<Context> checked_stream(std::uint64_t stream) = 0;

  [[nodiscard]] Context& context() { return context_; }
  /// It changes with `select`.
  [[nodiscard]] const StreamOf<Context>& selected_stream() const { return selected_stream_; }
  [[nodiscard]] static StreamOf<Context> stream_in(plugin::CopyQueue& queue) {
    return static_cast<Queue<Context>&>(queue).stream();
  }

 private:
  using Events = EventPool<Context>;

  /// The host memory may happen to be page-locked, and then the driver returns before it has copied anything.
  Status finish_copy(Status queued) noexcept {
    if (!queued.ok()) return queued;
    const Status finished = selected_->finish();
    // That memory is the caller's again even after an error.
    if (!finished.ok()) static_cast<void>(selected_->finish());
    return finished;
  }

  /// Where there is none, the driver copies through its own host memory.
  void open_direct_path(Context& peer) {
    const auto& driver = context_.driver();
    int can = 0;
    context_.check(driver.can_access_peer, &can, context_.ordinal(), peer.ordinal());
    if (can == 0) return;
    const auto result = driver.enable_peer_access(peer.as_peer(), 0U);
    if (result != Context::Result::success)
      context_.log(plugin::LogLevel::debug, context_.failure(driver.enable_peer_access.symbol, result).what());
  }

  Context context_;
  Events fences_, stamps_;
  Queue<Context> queue_;
  Queue<Context>* selected_ = &queue_;
  StreamOf<Context> selected_stream_ = queue_.stream();
  std::vector<int> known_peers_;
  Collectives<Context> collectives_;
};

}  // namespace giz::streams
