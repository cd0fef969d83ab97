// Queues, fences and pinned memory. All work is done when it is queued; these keep track of what a GPU would not have
// finished.
#pragma once

#include "plugins/check/src/device/state.hpp"

namespace giz::check {

class Queue final : public plugin::CopyQueue {
 public:
  /// Kernels run on the device's own queue and on added ones. A side queue only copies.
  enum class Role : std::uint8_t { own, added, side };

  Queue(DeviceState& state, Role role) : state_(state), role_(role), number_(state.order.add_queue()) {}

  [[nodiscard]] std::size_t number() const { return number_; }

  plugin::Status upload(const plugin::Region& to, const std::byte* from) noexcept override;
  plugin::Status download(const plugin::Region& from, std::byte* to) noexcept override;
  plugin::Status wait_for(plugin::Fence& fence) noexcept override;
  plugin::Status signal(plugin::Fence*& fence) noexcept override;
  void destroy() noexcept override;

  /// What its last kernel writes.
  std::vector<AddressRange> previous_outputs;

 private:
  DeviceState& state_;
  Role role_;
  std::size_t number_;
  /// What its next fence comes after.
  Uploads uploads_;
};

class CheckTransfers final : public plugin::Transfers {
 public:
  explicit CheckTransfers(DeviceState& state) : state_(state), main_queue_(state, Queue::Role::own) {}

  plugin::Status allocate_pinned(std::int64_t bytes, plugin::PinnedMemory*& memory) noexcept override;
  Queue& main_queue() noexcept override { return main_queue_; }
  plugin::Status create_queue(plugin::CopyQueue*& queue) noexcept override;

 private:
  DeviceState& state_;
  Queue main_queue_;
};

}  // namespace giz::check
