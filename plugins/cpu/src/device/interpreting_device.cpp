// The device for machines with neither libLLVM nor a bundle.
#include "plugins/cpu/src/device/interpreting_device.hpp"

#include <cstring>

#include "plugins/common/src/failure.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {
namespace {

// A raw launch gives addresses without sizes.
constexpr std::int64_t unknown_bytes = std::int64_t{1} << 48;

class ReachedFence final : public plugin::Fence {
 public:
  void destroy() noexcept override { delete this; }
  Status poll(bool& reached) noexcept override {
    reached = true;
    return {};
  }
  Status wait() noexcept override { return {}; }
};

}  // namespace

Status interpret_launch(const plugin::Host& host, const plugin::Launch& launch) noexcept {
  return plugin::guarded([&] {
    const auto& kernel = *static_cast<const HostKernel*>(launch.kernel);
    const ir::Program& program = kernel.program();
    std::vector<std::uint64_t> slots;
    kernel.append_arguments(launch, slots);
    std::vector<plugin::HostRegion> buffers(program.buffer_count());
    for (std::size_t at = 0; at < buffers.size(); ++at)
      buffers[at] = {reinterpret_cast<std::byte*>(slots[at]),
                     launch.raw_arguments != nullptr ? unknown_bytes : launch.buffers[at].bytes};
    return host.interpret({.subgroup_size = subgroup_size,
                           .blocks = launch.grid.blocks(),
                           .program = &program,
                           .buffers = {buffers.data(), program.buffer_count()},
                           .scalars = {slots.data() + buffers.size(), program.scalars.size()}});
  });
}

Status InterpretingDevice::load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept {
  return hand_over<HostKernel>(kernel, image, 1);
}

Status InterpretingDevice::write(const plugin::Region& to, const std::byte* from) noexcept {
  std::memmove(data_of(to), from, static_cast<std::size_t>(to.bytes));
  return {};
}

Status InterpretingDevice::read(const plugin::Region& from, std::byte* to) noexcept {
  std::memmove(to, data_of(from), static_cast<std::size_t>(from.bytes));
  return {};
}

Status InterpretingDevice::launch(const plugin::Launch& launch) noexcept { return interpret_launch(host_, launch); }

Status InterpretingDevice::signal(plugin::Fence*& fence) noexcept { return hand_over<ReachedFence>(fence); }

}  // namespace giz::cpu
