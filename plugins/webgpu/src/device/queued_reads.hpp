// Reads that return at once. Each has a staging buffer, from which it lands when a fence finds its submit done.
#pragma once

#include <map>

#include "plugins/webgpu/src/device/queue.hpp"

namespace giz::webgpu {

/// Any thread may call it.
class QueuedReads {
 public:
  QueuedReads(Context& context, Queue& queue) : context_(context), queue_(queue) {}

  /// `to` stays until the read has landed.
  void start(wgpu::Buffer& from, std::int64_t offset, std::span<std::byte> to);
  /// Those up to a submit that is done.
  void land(Serial done);

 private:
  struct Read {
    Submit submit;
    wgpu::Handle<wgpu::Buffer> staging;
    std::int64_t staging_bytes, lead;
    std::span<std::byte> to;
  };

  Context& context_;
  Queue& queue_;
  std::mutex mutex_;
  std::deque<Read> reads_;
  std::multimap<std::int64_t, wgpu::Handle<wgpu::Buffer>> idle_;  // By size.
};

}  // namespace giz::webgpu
