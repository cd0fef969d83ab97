// Streams, and the events that mark points in them.
#pragma once

#include <giz/plugin/extensions.hpp>

#include <mutex>
#include <vector>

#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

/// A stream that does not wait for the legacy one, which other libraries in the process may fill.
[[nodiscard]] Owned<cu::Stream> create_stream(DeviceContext& context);

/// Events of one kind, kept for reuse: every sync and every staged copy needs one.
class EventPool {
 public:
  EventPool(DeviceContext& context, unsigned flags);

  /// A fence that is reached when the stream's work so far is done.
  [[nodiscard]] plugin::Fence* record(cu::Stream stream);
  /// The event may still be pending: recording it again disturbs no stream that waits for it.
  void give_back(Owned<cu::Event> event) noexcept;

 private:
  [[nodiscard]] Owned<cu::Event> take();

  DeviceContext& context_;
  unsigned flags_;
  std::mutex mutex_;
  std::vector<Owned<cu::Event>> idle_;
};

[[nodiscard]] cu::Event event_of(plugin::Fence& fence);

class CudaQueue final : public plugin::CopyQueue {
 public:
  CudaQueue(DeviceContext& context, EventPool& events)
      : context_(context), events_(events), stream_(create_stream(context)) {}

  Status upload(const plugin::Region& to, const std::byte* from) noexcept override;
  Status download(const plugin::Region& from, std::byte* to) noexcept override;
  Status wait_for(plugin::Fence& fence) noexcept override;
  Status signal(plugin::Fence*& fence) noexcept override;
  void destroy() noexcept override { delete this; }

  /// Waits for all of its work.
  Status finish() noexcept;
  [[nodiscard]] cu::Stream stream() const { return stream_.get(); }

 private:
  DeviceContext& context_;
  EventPool& events_;
  Owned<cu::Stream> stream_;
};

}  // namespace giz::cuda
