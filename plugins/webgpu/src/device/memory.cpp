#include "plugins/webgpu/src/device/memory.hpp"

#include "codegen/src/support/integers.hpp"
#include "plugins/common/src/physical_memory.hpp"

namespace giz::webgpu {

class Memory::Allocation final : public plugin::Buffer {
 public:
  Allocation(Memory& memory, wgpu::Handle<wgpu::Buffer> handle, std::int64_t counted_bytes)
      : memory_(memory), handle_(std::move(handle)), counted_bytes_(counted_bytes) {
    memory.allocated_ += counted_bytes;
  }

  void destroy() noexcept override {
    memory_.queue_.forget(*handle_);
    memory_.allocated_ -= counted_bytes_;
    delete this;
  }
  [[nodiscard]] std::uint64_t address() const noexcept override { return 0; }
  [[nodiscard]] wgpu::Buffer& handle() const { return *handle_; }

 private:
  Memory& memory_;
  wgpu::Handle<wgpu::Buffer> handle_;
  std::int64_t counted_bytes_;
};

std::int64_t Memory::total() {
  static const std::int64_t bytes = physical_memory_bytes();
  return bytes;
}

plugin::Buffer* Memory::allocate(std::int64_t bytes) {
  return new Allocation(*this, context_.create_buffer(bytes, array_usage), bytes);
}

plugin::Buffer* Memory::wrap(wgpu::Buffer& buffer, std::int64_t bytes, std::int64_t most_bytes) {
  const wgpu::Api& api = context_.api;
  if ((api.buffer_usage(&buffer) & array_usage) != array_usage)
    throw_failed(FailureKind::usage, "wrap: the WGPUBuffer needs the usages Storage, CopySrc and CopyDst");
  if (bytes > most_bytes)
    throw_failed(FailureKind::usage, "wrap: `size` is {}, but the device's limit for one buffer is {}", bytes,
                 most_bytes);
  if (const std::uint64_t size = api.buffer_size(&buffer); size < static_cast<std::uint64_t>(round_up(bytes, 16)))
    throw_failed(FailureKind::usage, "wrap: the WGPUBuffer has {} bytes, but needs {}: `size` rounded up to 16", size,
                 round_up(bytes, 16));
  if (unmap(buffer))
    throw_failed(FailureKind::usage,
                 "wrap: the WGPUBuffer was still mapped, and no work may use such a one. It is unmapped now: call "
                 "wgpuBufferUnmap before wrap");
  queue_.watch(buffer);
  api.retain_buffer(&buffer);
  return new Allocation(*this, wgpu::own(&buffer, api.release_buffer), 0);
}

// Submitting work on a mapped buffer aborts, and so does asking for its state. Only unmapping it tells. That is needed
// once, since a storage buffer can be mapped only at its creation.
bool Memory::unmap(wgpu::Buffer& buffer) {
  try {
    context_.checked(FailureKind::usage, [&] { context_.api.unmap_buffer(&buffer); });
  } catch (const Failed& failed) {
    if (failed.kind != FailureKind::usage) throw;
    return false;
  }
  return true;
}

wgpu::Buffer& Memory::handle_of(const plugin::Buffer& buffer) {
  return static_cast<const Allocation&>(buffer).handle();
}

}  // namespace giz::webgpu
