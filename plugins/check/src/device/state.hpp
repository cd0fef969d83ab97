// What the device and the objects that it makes have in common.
#pragma once

#include <giz/plugin.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "plugins/check/src/device/address_space.hpp"
#include "plugins/check/src/device/queue_order.hpp"

namespace giz::check {

/// The bytes of an upload on a side queue arrive at once, but count as on their way until something waits for them.
struct Upload {
  AddressRange target;
  bool awaited = false;
};
using Uploads = std::vector<std::shared_ptr<Upload>>;

inline void drop_awaited(Uploads& uploads) {
  std::erase_if(uploads, [](const std::shared_ptr<Upload>& upload) { return upload->awaited; });
}

struct DeviceState {
  /// Runs `work`, which gives nothing, under the lock, and turns what it throws into a status.
  template <class F>
  plugin::Status locked(F work) noexcept {
    return plugin::guarded([&]() -> plugin::Status {
      const std::scoped_lock lock(mutex);
      work();
      return {};
    });
  }

  std::mutex mutex;
  AddressSpace memory;
  Uploads uploads;
  QueueOrder order;
  /// Whether a second queue has ever been made for kernels.
  bool has_several_queues = false;
};

/// An allocation, or memory of the user's.
class HostBuffer final : public plugin::Buffer {
 public:
  enum class Owner : std::uint8_t { device, user };

  HostBuffer(DeviceState& state, std::span<std::byte> memory, Owner owner, bool has_address)
      : state_(state), memory_(memory), owner_(owner), has_address_(has_address) {}

  [[nodiscard]] static std::span<std::byte> bytes_of(const plugin::Region& region) {
    if (region.buffer == nullptr) return {};
    return static_cast<HostBuffer*>(region.buffer)
        ->memory_.subspan(static_cast<std::size_t>(region.offset), static_cast<std::size_t>(region.bytes));
  }

  [[nodiscard]] std::uint64_t address() const noexcept override {
    return has_address_ ? AddressRange::of(memory_).begin : 0;
  }
  void destroy() noexcept override {
    const std::unique_ptr<HostBuffer> self(this);
    const std::scoped_lock lock(state_.mutex);
    owner_ == Owner::device ? state_.memory.free(memory_) : state_.memory.remove_foreign(memory_);
  }

 private:
  DeviceState& state_;
  std::span<std::byte> memory_;
  Owner owner_;
  bool has_address_;
};

}  // namespace giz::check
