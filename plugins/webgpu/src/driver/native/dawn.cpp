// Dawn, which keeps to the standard, and has switches for the rest.
#include "plugins/webgpu/src/driver/native/libraries.hpp"

namespace giz::webgpu {
namespace {

/// Subgroup matrices count as experimental, and need the other two.
constexpr const char* adapter_switches[] = {"allow_unsafe_apis", "use_vulkan_memory_model",
                                            "vulkan_enable_f16_on_nvidia"};
constexpr wgpu::Toggles adapter_toggles = {.on_count = std::size(adapter_switches), .on = adapter_switches};
constexpr wgpu::InstanceFeature instance_features[] = {wgpu::InstanceFeature::timed_waits,
                                                       wgpu::InstanceFeature::many_devices_on_adapter};

class Dawn final : public Implementation {
 public:
  Dawn(const wgpu::Api& standard, std::string name)
      : Implementation(standard, std::move(name),
                       {&adapter_toggles.chain, std::size(instance_features), instance_features}) {}

  [[nodiscard]] std::vector<Adapter> find_adapters() const override {
    return request_adapters({.next = &adapter_toggles.chain, .backend = wgpu::Backend::vulkan},
                            "Dawn finds no adapter. " + vulkan_advice());
  }

  [[nodiscard]] wgpu::Device* request_device(const Adapter& adapter, bool adapter_limits,
                                             wgpu::DeviceDescriptor descriptor) const override {
    // Those checks keep one page from learning of another. As on any device, a kernel must keep within its memory, and
    // read only what is written.
    constexpr const char* on[] = {"disable_workgroup_init", "disable_robustness"};
    constexpr const char* off[] = {"timestamp_quantization"};
    const wgpu::Toggles toggles = {.on_count = std::size(on), .on = on, .off_count = std::size(off), .off = off};
    constexpr wgpu::Feature features[] = {wgpu::Feature::dawn_locking, wgpu::Feature::dawn_subgroup_matrices};
    descriptor.next = &toggles.chain;
    descriptor.feature_count = std::size(features);
    descriptor.features = features;
    return Implementation::request_device(adapter, adapter_limits, descriptor);
  }
};

}  // namespace

std::unique_ptr<Implementation> as_dawn(const VendorLibrary& library) {
  if (VendorCall<void> only_dawns = {"wgpuDeviceTick"}; !library.bind(only_dawns)) return nullptr;
  // Dawn has no version number. This call came with the last changes to the standard's structures.
  constexpr std::string_view wanted = "a Dawn with the stable webgpu.h, from late 2025 on";
  VendorCall<void> newest = {"wgpuGetInstanceLimits"};
  require_call(library, newest, wanted);
  return std::make_unique<Dawn>(standard_calls(library, wanted), library.path() + " is Dawn");
}

}  // namespace giz::webgpu
