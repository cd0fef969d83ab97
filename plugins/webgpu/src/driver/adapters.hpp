// The adapters that wgpu-native finds through Vulkan, and making a device on one.
#pragma once

#include <string>
#include <vector>

#include "plugins/webgpu/src/driver/library.hpp"

namespace giz::webgpu {

struct Adapter {
  /// It is never released.
  wgpu::Adapter* handle = nullptr;
  std::string name = {}, driver = {};
  wgpu::AdapterType type = wgpu::AdapterType::unknown;
  std::uint32_t vendor_id = 0;
};

/// This starts every Vulkan driver of the machine, for the rest of the process.
[[nodiscard]] std::vector<Adapter> find_adapters(const wgpu::Library& library);

/// Real GPUs come before software. Among them discrete ones come first, or with `low_power` integrated ones.
[[nodiscard]] std::vector<Adapter> in_order_of_preference(const std::vector<Adapter>& adapters, bool low_power);

/// Gives one reference to a new device, with all the features that the plugin can use. Without `adapter_limits` it has
/// WebGPU's default limits. The descriptor brings the callbacks.
[[nodiscard]] wgpu::Device* request_device(const wgpu::Library& library, const Adapter& adapter, bool adapter_limits,
                                           wgpu::DeviceDescriptor descriptor);

}  // namespace giz::webgpu
