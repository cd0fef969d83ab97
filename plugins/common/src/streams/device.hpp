// All of a device with streams and events but its kernels: memory, copies, fences, timers and interop.
#pragma once

#include <cmath>
#include <memory>
#include <string_view>

#include "plugins/common/src/streams/queue.hpp"

namespace giz::streams {

template <class Context>
class Device : public plugin::Device, public plugin::Transfers, public plugin::Timers, public plugin::Interop {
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
    return finish_copy(queue_.upload(to, from));
  }

  Status read(const plugin::Region& from, std::byte* to) noexcept final {
    return finish_copy(queue_.download(from, to));
  }

  Status signal(plugin::Fence*& fence) noexcept final { return queue_.signal(fence); }

  plugin::Extension* query(const char* extension) noexcept override {
    const std::string_view wanted = extension;
    if (wanted == Transfers::name) return static_cast<Transfers*>(this);
    if (wanted == Timers::name) return static_cast<Timers*>(this);
    if (wanted == Interop::name) return static_cast<Interop*>(this);
    return nullptr;
  }

  // Transfers

  Status allocate_pinned(std::int64_t bytes, plugin::PinnedMemory*& pinned) noexcept final {
    return context_.run([&] { pinned = std::make_unique<PinnedMemory<Context>>(context_, bytes).release(); });
  }

  plugin::CopyQueue& main_queue() noexcept final { return queue_; }

  Status create_queue(plugin::CopyQueue*& queue) noexcept final {
    return context_.run([&] { queue = std::make_unique<Queue<Context>>(context_, fences_).release(); });
  }

  // Timers

  Status stamp(plugin::Fence*& fence) noexcept final {
    return context_.run([&] { fence = stamps_.record(queue_.stream()); });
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
  /// The arguments are those of the Context.
  template <class... Arguments>
  explicit Device(const plugin::Host& host, Arguments&&... arguments)
      : context_(host, std::forward<Arguments>(arguments)...),
        fences_(context_, Context::Driver::fence_flags),
        stamps_(context_, Context::Driver::stamp_flags),
        queue_(context_, fences_) {}
  virtual ~Device() = default;

  /// A usage error unless this device can reach that byte of the user's memory.
  virtual void require_reachable(std::uint64_t address, const char* which_byte) = 0;

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] StreamOf<Context> main_stream() const { return queue_.stream(); }

 private:
  using Events = EventPool<Context>;

  /// The host memory may happen to be page-locked, and then the driver returns before it has copied anything.
  Status finish_copy(Status queued) noexcept {
    if (!queued.ok()) return queued;
    const Status finished = queue_.finish();
    // That memory is the caller's again even after an error.
    if (!finished.ok()) static_cast<void>(queue_.finish());
    return finished;
  }

  Context context_;
  Events fences_, stamps_;
  Queue<Context> queue_;
};

}  // namespace giz::streams
