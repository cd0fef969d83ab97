// Device memory and page-locked host memory.
#pragma once

#include <giz/plugin/extensions.hpp>

#include <algorithm>
#include <bit>

#include "plugins/common/src/streams/context.hpp"

namespace giz::streams {

template <class Context>
using AddressOf = typename Context::Driver::Address;

[[nodiscard]] inline std::uint64_t address_of(const plugin::Region& region) {
  return region.buffer == nullptr ? 0 : region.buffer->address() + static_cast<std::uint64_t>(region.offset);
}

template <class Context>
[[nodiscard]] Owned<Context, AddressOf<Context>> allocate_device_memory(Context& context, std::int64_t bytes) {
  const auto& driver = context.driver();
  return make_owned(context, driver.memory_allocate, driver.memory_free, static_cast<std::size_t>(bytes));
}

template <class Context>
class Buffer final : public plugin::Buffer {
 public:
  Buffer(Context& context, std::int64_t bytes)
      : memory_(allocate_device_memory(context, bytes)), address_(std::bit_cast<std::uint64_t>(memory_.get())) {}
  /// The user's own memory.
  explicit Buffer(std::uint64_t address) : address_(address) {}

  [[nodiscard]] std::uint64_t address() const noexcept override { return address_; }
  void destroy() noexcept override { delete this; }

 private:
  Owned<Context, AddressOf<Context>> memory_;
  std::uint64_t address_;
};

template <class Context>
class PinnedMemory final : public plugin::PinnedMemory {
 public:
  PinnedMemory(Context& context, std::int64_t bytes)
      : memory_(make_owned(context, context.driver().host_allocate, context.driver().host_free,
                           static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1)), Context::Driver::pinned_flags)) {
    context.check(context.driver().host_get_address, &address_, memory_.get(), 0U);
  }

  [[nodiscard]] std::byte* data() const noexcept override { return static_cast<std::byte*>(memory_.get()); }
  [[nodiscard]] std::uint64_t address() const noexcept override { return std::bit_cast<std::uint64_t>(address_); }
  void destroy() noexcept override { delete this; }

 private:
  Owned<Context, void*> memory_;
  AddressOf<Context> address_ = {};
};

}  // namespace giz::streams
