// Device memory and page-locked host memory.
#pragma once

#include <giz/plugin/extensions.hpp>

#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

[[nodiscard]] Owned<cu::Address> allocate_device_memory(DeviceContext& context, std::int64_t bytes);

class CudaBuffer final : public plugin::Buffer {
 public:
  explicit CudaBuffer(Owned<cu::Address> memory) : address_(memory.get()), memory_(std::move(memory)) {}
  /// The user's own memory. A usage error unless this device can reach it.
  CudaBuffer(DeviceContext& context, cu::Address address, std::int64_t bytes);

  [[nodiscard]] std::uint64_t address() const noexcept override { return address_; }
  void destroy() noexcept override { delete this; }

 private:
  cu::Address address_;
  Owned<cu::Address> memory_;
};

[[nodiscard]] inline cu::Address address_of(const plugin::Region& region) {
  if (region.buffer == nullptr) return 0;
  return static_cast<const CudaBuffer*>(region.buffer)->address() + static_cast<cu::Address>(region.offset);
}

/// Some calls take device addresses as pointers.
[[nodiscard]] inline void* as_pointer(cu::Address address) { return reinterpret_cast<void*>(address); }

class CudaPinnedMemory final : public plugin::PinnedMemory {
 public:
  CudaPinnedMemory(DeviceContext& context, std::int64_t bytes);

  [[nodiscard]] std::byte* data() const noexcept override { return static_cast<std::byte*>(memory_.get()); }
  [[nodiscard]] std::uint64_t address() const noexcept override { return address_; }
  void destroy() noexcept override { delete this; }

 private:
  Owned<void*> memory_;
  cu::Address address_ = 0;
};

}  // namespace giz::cuda
