// The adapters that an implementation finds.
#pragma once

#include <string>
#include <vector>

#include "plugins/webgpu/src/driver/api.hpp"

namespace giz::webgpu {

struct Adapter {
  /// It is never released. Null for a borrowed device.
  wgpu::Adapter* handle = nullptr;
  std::string name = {}, driver = {};
  wgpu::AdapterType type = wgpu::AdapterType::unknown;
  std::uint32_t vendor_id = 0;
  /// Among these the driver picks one for each kernel. 0 where they are not known.
  int least_subgroup_size = 0, most_subgroup_size = 0;
};

[[nodiscard]] Adapter describe_adapter(const wgpu::Api& api, wgpu::Adapter& handle);

/// Real GPUs come before software. Among them discrete ones come first, or with `low_power` integrated ones.
[[nodiscard]] std::vector<Adapter> in_order_of_preference(const std::vector<Adapter>& adapters, bool low_power);

}  // namespace giz::webgpu
