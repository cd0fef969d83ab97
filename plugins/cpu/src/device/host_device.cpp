// Buffers in the host's own memory.
#include "plugins/cpu/src/device/host_device.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/src/support/fail.hpp"
#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/parameters.hpp"
#include "plugins/cpu/src/host/allocation.hpp"
#include "plugins/cpu/src/host/machine.hpp"

namespace giz::cpu {
namespace {

class OwnBuffer final : public plugin::Buffer {
 public:
  OwnBuffer(std::int64_t bytes, std::atomic<std::int64_t>& allocated)
      : memory_(allocate_host(bytes)), bytes_(bytes), allocated_(allocated) {
    allocated_ += bytes_;
  }
  void destroy() noexcept override {
    allocated_ -= bytes_;
    delete this;
  }
  [[nodiscard]] std::uint64_t address() const noexcept override {
    return reinterpret_cast<std::uint64_t>(memory_.get());
  }

 private:
  Allocation memory_;
  std::int64_t bytes_;
  std::atomic<std::int64_t>& allocated_;
};

class WrappedBuffer final : public plugin::Buffer {
 public:
  explicit WrappedBuffer(std::uint64_t address) : address_(address) {}
  void destroy() noexcept override { delete this; }
  [[nodiscard]] std::uint64_t address() const noexcept override { return address_; }

 private:
  std::uint64_t address_;
};

}  // namespace

std::byte* data_of(const plugin::Region& region) {
  return region.buffer == nullptr ? nullptr : reinterpret_cast<std::byte*>(region.buffer->address()) + region.offset;
}

void refuse_raw_kernel() {
  throw_unavailable(
      "the cpu device runs no raw kernels. Write the kernel with giz::Builder, or sync and call a C++ function on "
      "Buffer::address()");
}

HostKernel::HostKernel(const plugin::KernelImage& image, int threads) : program_(image.program), threads_(threads) {
  if (program_ == nullptr) refuse_raw_kernel();
  parameter_sizes_ = parameter_sizes_of(*program_);
}

ir::Table<std::uint32_t> HostKernel::parameter_sizes() const noexcept {
  return {parameter_sizes_.data(), static_cast<std::uint32_t>(parameter_sizes_.size())};
}

void HostKernel::append_arguments(const plugin::Launch& launch, std::vector<std::uint64_t>& slots) const {
  if (launch.raw_arguments != nullptr) {
    for (std::size_t at = 0; at < parameter_sizes_.size(); ++at)
      std::memcpy(&slots.emplace_back(), launch.raw_arguments[at], parameter_sizes_[at]);
    return;
  }
  for (const plugin::Region& region : launch.buffers) slots.push_back(reinterpret_cast<std::uint64_t>(data_of(region)));
  slots.insert(slots.end(), launch.scalars.begin(), launch.scalars.end());
}

Status HostKernel::slots(std::int32_t /*threads*/, std::int64_t& count) noexcept {
  count = threads_;
  return {};
}

// The system counts a page only once it is touched, so it may call memory free that is already promised.
Status HostDevice::memory(std::int64_t& free, std::int64_t& total) noexcept {
  return as_status([&] {
    const HostMemory host = host_memory();
    total = host.total;
    free = std::clamp<std::int64_t>(host.total - allocated_, 0, host.free);
  });
}

Status HostDevice::allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept {
  return hand_over<OwnBuffer>(buffer, bytes, allocated_);
}

Status HostDevice::wrap(std::uint64_t address, std::int64_t /*bytes*/, plugin::Buffer*& buffer) noexcept {
  return hand_over<WrappedBuffer>(buffer, address);
}

std::byte* HostDevice::host_address(plugin::Buffer& buffer) noexcept { return data_of({&buffer}); }

plugin::Extension* HostDevice::query(const char* extension) noexcept {
  if (std::string_view(extension) == Mapping::name) return static_cast<Mapping*>(this);
  if (std::string_view(extension) == Interop::name) return static_cast<Interop*>(this);
  return nullptr;
}

}  // namespace giz::cpu
