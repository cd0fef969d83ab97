// Bytes to and from the device, at any offset. WebGPU itself moves only whole words.
#pragma once

#include "plugins/webgpu/src/device/queue.hpp"

namespace giz::webgpu {

/// One thread at a time may call it.
class Transfers {
 public:
  Transfers(Context& context, Pipelines& pipelines, Queue& queue)
      : context_(context), pipelines_(pipelines), queue_(queue) {}

  void write(wgpu::Buffer& to, std::int64_t offset, std::span<const std::byte> bytes);
  void read(wgpu::Buffer& from, std::int64_t offset, std::span<std::byte> bytes);

 private:
  /// `bytes` lie within one word.
  void patch(wgpu::Buffer& to, std::int64_t offset, std::span<const std::byte> bytes);
  wgpu::Buffer& staging_for(std::int64_t bytes);

  Context& context_;
  Pipelines& pipelines_;
  Queue& queue_;
  Pipeline patcher_;
  wgpu::Handle<wgpu::Buffer> staging_;
  std::int64_t staging_bytes_ = 0;
};

}  // namespace giz::webgpu
