// The extensions for more queues than a device's own, for other libraries' streams, and for copies between devices.
#pragma once

#include <giz/plugin/extensions.hpp>

#include <cstdint>

namespace giz::plugin {

/// Queues that take all that the device's own does. It needs Transfers. Without it all work runs on the one queue.
class Queues : public Extension {
 public:
  static constexpr char name[] = "queues/1";
  /// Calls to it count as "Queued".
  virtual Status create(CopyQueue*& queue) noexcept = 0;
  /// Queued. Such calls now act on this queue, which is `Transfers::main_queue` or comes from `create` or `borrow`.
  virtual void select(CopyQueue& queue) noexcept = 0;

 protected:
  ~Queues() = default;
};

/// A stream that runs nothing, and keeps what another library queues on it.
class Capture : public Object {
 public:
  [[nodiscard]] virtual std::uint64_t stream() const noexcept = 0;
  /// Called at most once.
  virtual Status finish(Recording*& recording) noexcept = 0;

 protected:
  ~Capture() = default;
};

/// Queues as the driver's streams, which other libraries share. It needs Queues and Interop.
class Streams : public Extension {
 public:
  static constexpr char name[] = "streams/1";
  /// The user's stream. Destroying the queue leaves it alone.
  virtual Status borrow(std::uint64_t stream, CopyQueue*& queue) noexcept = 0;
  [[nodiscard]] virtual std::uint64_t stream_of(CopyQueue& queue) const noexcept = 0;
  virtual Status begin_capture(Capture*& capture) noexcept = 0;

  /// Whether the user is capturing a borrowed queue into a graph. The core then does nothing with it but the next call.
  virtual Status is_captured(CopyQueue& queue, bool& captured) noexcept = 0;
  /// Queued. Adds a recording to that graph. `unused` is reached when the user can no longer run it, and is only
  /// polled.
  virtual Status add_to_capture(CopyQueue& queue, Recording& recording, Fence*& unused) noexcept = 0;

 protected:
  ~Streams() = default;
};

/// Copies from the plugin's other devices, whose fences its queues must be able to wait for. It needs Transfers.
/// Without it they go through the host.
class Peers : public Extension {
 public:
  static constexpr char name[] = "peers/1";
  /// Queued. `from` lies on `source`.
  virtual Status copy(const Region& to, Device& source, const Region& from) noexcept = 0;

 protected:
  ~Peers() = default;
};

}  // namespace giz::plugin
