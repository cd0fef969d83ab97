// Allocations: one WGPUBuffer each.
#pragma once

#include <giz/plugin/device.hpp>

#include "plugins/webgpu/src/device/queue.hpp"

namespace giz::webgpu {

inline constexpr wgpu::Flags array_usage = wgpu::storage_usage | wgpu::copy_source_usage | wgpu::copy_target_usage;

/// Any thread may call it.
class Memory {
 public:
  Memory(Context& context, Queue& queue) : context_(context), queue_(queue) {}

  /// WebGPU does not tell how much a device has, so this is the host's.
  [[nodiscard]] static std::int64_t total();
  [[nodiscard]] std::int64_t allocated() const { return allocated_; }

  [[nodiscard]] plugin::Buffer* allocate(std::int64_t bytes);
  /// Keeps a reference to the user's buffer. Throws `usage` unless kernels can reach its first `bytes`.
  [[nodiscard]] plugin::Buffer* wrap(wgpu::Buffer& buffer, std::int64_t bytes, std::int64_t most_bytes);

  /// `buffer` came from one of those.
  [[nodiscard]] static wgpu::Buffer& handle_of(const plugin::Buffer& buffer);

 private:
  class Allocation;

  /// Whether it was mapped.
  [[nodiscard]] bool unmap(wgpu::Buffer& buffer);

  Context& context_;
  Queue& queue_;
  std::atomic<std::int64_t> allocated_ = 0;
};

}  // namespace giz::webgpu
