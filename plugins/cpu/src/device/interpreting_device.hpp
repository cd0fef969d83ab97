// The device for machines with neither libLLVM nor a bundle.
#pragma once

#include "plugins/cpu/src/device/host_device.hpp"

namespace giz::cpu {

/// Runs the launch of a HostKernel to its end, on the calling thread.
Status interpret_launch(const plugin::Host& host, const plugin::Launch& launch) noexcept;

/// Runs each launch to its end on the core's interpreter, so nothing is ever left in its queue.
class InterpretingDevice final : public HostDevice {
 public:
  explicit InterpretingDevice(const plugin::Host& host) : host_(host) {}

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override;
  Status write(const plugin::Region& to, const std::byte* from) noexcept override;
  Status read(const plugin::Region& from, std::byte* to) noexcept override;
  Status launch(const plugin::Launch& launch) noexcept override;
  Status signal(plugin::Fence*& fence) noexcept override;

 private:
  plugin::Host host_;
};

}  // namespace giz::cpu
