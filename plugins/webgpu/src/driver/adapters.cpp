#include "plugins/webgpu/src/driver/adapters.hpp"

#include <algorithm>
#include <iterator>

#include "plugins/common/src/failure.hpp"

namespace giz::webgpu {

Adapter describe_adapter(const wgpu::Api& api, wgpu::Adapter& handle) {
  wgpu::AdapterInfo info;
  if (api.adapter_info(&handle, &info) != wgpu::Status::success)
    throw_failed(FailureKind::driver, "an adapter does not tell what it is");
  const Adapter adapter = {&handle,
                           std::string(info.device.view()),
                           std::string(info.description.view()),
                           info.type,
                           info.vendor_id,
                           static_cast<int>(info.least_subgroup_size),
                           static_cast<int>(info.most_subgroup_size)};
  api.free_adapter_info(info);
  return adapter;
}

std::vector<Adapter> in_order_of_preference(const std::vector<Adapter>& adapters, bool low_power) {
  using enum wgpu::AdapterType;
  std::vector<Adapter> ordered;
  for (const auto type : {low_power ? integrated : discrete, low_power ? discrete : integrated, unknown, cpu})
    std::ranges::copy_if(adapters, std::back_inserter(ordered), [&](const Adapter& one) { return one.type == type; });
  return ordered;
}

}  // namespace giz::webgpu
