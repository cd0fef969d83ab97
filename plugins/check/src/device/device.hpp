// The check device. It runs each kernel inside `launch`, and keeps the faults for the core to collect.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "plugins/check/src/device/transfers.hpp"

namespace giz::check {

class CheckDevice final : public plugin::Device,
                          private plugin::Checker,
                          private plugin::Interop,
                          private plugin::Queues {
 public:
  explicit CheckDevice(const ir::TargetInfo& target) : target_(target) {}

  plugin::Status memory(std::int64_t& free, std::int64_t& total) noexcept override;
  plugin::Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept override;
  plugin::Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override;
  plugin::Status write(const plugin::Region& to, const std::byte* from) noexcept override;
  plugin::Status read(const plugin::Region& from, std::byte* to) noexcept override;
  plugin::Status launch(const plugin::Launch& launch) noexcept override;
  plugin::Status signal(plugin::Fence*& fence) noexcept override;
  plugin::Extension* query(const char* extension) noexcept override;
  void destroy() noexcept override { delete this; }

 private:
  struct Fault {
    std::uint64_t owner;
    std::string message;
  };

  void forget(const plugin::Region& region) noexcept override;
  plugin::Status take_fault(std::uint64_t& owner) noexcept override;

  plugin::Status enter() noexcept override { return {}; }
  [[nodiscard]] std::uint64_t stream() const noexcept override { return 0; }
  plugin::Status wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept override;

  plugin::Status create(plugin::CopyQueue*& queue) noexcept override;
  void select(plugin::CopyQueue& queue) noexcept override;

  void run_kernel(const ir::Program& program, const CheckedRun& run, std::uint64_t owner);

  ir::TargetInfo target_;
  DeviceState state_;
  CheckTransfers transfers_{state_};
  Queue* selected_ = &transfers_.main_queue();
  std::deque<Fault> faults_;
};

}  // namespace giz::check
