// The buffers that the user owns, and so may destroy at any time.
#pragma once

#include <vector>

#include "plugins/webgpu/src/device/context.hpp"

namespace giz::webgpu {

/// Encoding takes a destroyed buffer without a word, and then the submit aborts. One thread at a time may call it.
class WrappedBuffers {
 public:
  explicit WrappedBuffers(Context& context) : context_(context) {}

  void add(wgpu::Buffer& buffer) { buffers_.push_back(&buffer); }
  void forget(const wgpu::Buffer& buffer);
  [[nodiscard]] const std::vector<wgpu::Buffer*>& all() const { return buffers_; }
  /// If it is destroyed the device is lost, since the work that uses it is dropped.
  void require_alive(wgpu::Buffer& buffer);

 private:
  Context& context_;
  std::vector<wgpu::Buffer*> buffers_;
  wgpu::Handle<wgpu::BindGroupLayout> layout_;
};

}  // namespace giz::webgpu
