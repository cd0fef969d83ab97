#include "plugins/webgpu/src/driver/adapters.hpp"

#include <algorithm>
#include <iterator>

#include "plugins/common/src/failure.hpp"

namespace giz::webgpu {

std::vector<Adapter> find_adapters(const wgpu::Library& library) {
  // Any flag replaces the default ones, with which every device would compile a checker for indirect dispatches.
  const wgpu::InstanceExtras extras = {.backends = wgpu::vulkan_backend, .flags = wgpu::discard_labels};
  const wgpu::InstanceDescriptor descriptor = {.next = &extras.chain};
  wgpu::Instance* const instance = library.create_instance(&descriptor);
  if (instance == nullptr) return {};
  std::vector<wgpu::Adapter*> handles(library.list_adapters(instance, nullptr, nullptr));
  if (!handles.empty()) library.list_adapters(instance, nullptr, handles.data());

  std::vector<Adapter> adapters;
  for (wgpu::Adapter* const handle : handles) {
    wgpu::AdapterInfo info;
    if (handle == nullptr || library.adapter_info(handle, &info) != wgpu::Status::success) continue;
    adapters.push_back(
        {handle, std::string(info.device.view()), std::string(info.description.view()), info.type, info.vendor_id});
    library.free_adapter_info(info);
  }
  return adapters;
}

std::vector<Adapter> in_order_of_preference(const std::vector<Adapter>& adapters, bool low_power) {
  using enum wgpu::AdapterType;
  std::vector<Adapter> ordered;
  for (const auto type : {low_power ? integrated : discrete, low_power ? discrete : integrated, unknown, cpu})
    std::ranges::copy_if(adapters, std::back_inserter(ordered), [&](const Adapter& one) { return one.type == type; });
  return ordered;
}

wgpu::Device* request_device(const wgpu::Library& library, const Adapter& adapter, bool adapter_limits,
                             wgpu::DeviceDescriptor descriptor) {
  std::vector<wgpu::Feature> features;
  for (const wgpu::Feature feature : {wgpu::Feature::timestamps, wgpu::Feature::subgroups})
    if (library.adapter_has(adapter.handle, feature)) features.push_back(feature);
  descriptor.feature_count = features.size();
  descriptor.features = features.data();
  wgpu::Limits limits;
  if (adapter_limits && library.adapter_limits(adapter.handle, &limits) == wgpu::Status::success)
    descriptor.limits = &limits;

  struct Answer {
    wgpu::Device* device = nullptr;
    std::string refusal = {};
  } answer;
  const auto note = [](wgpu::Status status, wgpu::Device* device, wgpu::Text message, wgpu::UserData* data,
                       wgpu::UserData*) noexcept {
    *wgpu::from_user_data<Answer>(data) = {status == wgpu::Status::success ? device : nullptr,
                                           std::string(message.view())};
  };
  // The answer comes before this returns.
  library.request_device(adapter.handle, &descriptor, {.callback = note, .first = wgpu::as_user_data(&answer)});
  if (answer.device == nullptr)
    throw_failed(FailureKind::driver, "{} gives no device: {}", adapter.name, answer.refusal);
  return answer.device;
}

}  // namespace giz::webgpu
