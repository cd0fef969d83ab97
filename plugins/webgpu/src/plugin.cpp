#include "plugins/webgpu/src/plugin.hpp"

#include <unistd.h>

#include "plugins/common/src/failure.hpp"
#include "plugins/webgpu/src/device/device.hpp"
#include "plugins/webgpu/src/target.hpp"
#include "plugins/webgpu/src/wgsl/printer.hpp"

namespace giz::webgpu {
namespace {

void require_architecture(std::string_view arch) {
  if (arch != architecture)
    throw_failed(FailureKind::unavailable, "\"{}\" is no architecture of webgpu, whose only one is {}.", arch,
                 architecture);
}

}  // namespace

Status WebGpuPlugin::describe(const char* arch, ir::TargetInfo& target) noexcept {
  return as_status([&] {
    if (*arch != '\0') require_architecture(arch);
    target = baseline_target();
  });
}

Status WebGpuPlugin::print(const ir::Program& program, const ir::TargetInfo& target, plugin::Sink& source) noexcept {
  return as_status([&] {
    const std::string text = wgsl::print(program, target, wgsl::no_sharing(program));
    source.append(text.data(), text.size());
  });
}

std::vector<Adapter> WebGpuPlugin::adapters(const wgpu::Library& library, const Options& options) {
  const std::lock_guard lock(mutex_);
  // The core guards only real GPUs against this, but a software driver's threads do not survive a fork either.
  if (process_with_drivers_.value_or(getpid()) != getpid())
    throw_failed(FailureKind::unavailable,
                 "its drivers were started before a fork, and cannot be used in the child. Fork first, or exec a new "
                 "program.");
  auto known = found_.find(library.description);
  if (known == found_.end()) known = found_.emplace(library.description, find_adapters(library)).first;
  if (known->second.empty())
    throw_failed(
        FailureKind::unavailable,
        "wgpu-native finds no adapter. Install the Vulkan loader (libvulkan.so.1) and the GPU's Vulkan driver.");
  process_with_drivers_ = getpid();
  return in_order_of_preference(known->second, options.low_power);
}

Status WebGpuPlugin::count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept {
  return as_status([&] {
    const Options options = Options::read(settings);
    count = static_cast<std::int32_t>(adapters({options.library, options.trust_version}, options).size());
  });
}

Status WebGpuPlugin::open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                          plugin::Device*& device) noexcept {
  return as_status([&] {
    Options options = Options::read(*request.settings);
    if (request.imitate != nullptr) {
      require_architecture(request.imitate->arch);
      options.adapter_limits = options.f16 = options.subgroups = false;
    }
    const wgpu::Library library(options.library, options.trust_version);
    Adapter adapter = {.name = options.name};
    std::unique_ptr<Context> context;
    if (request.borrowed != nullptr) {
      if (request.index != 0 || request.imitate != nullptr)
        throw_failed(FailureKind::usage, "a borrowed device is selected as plain \"webgpu\", with no colon.");
      context = std::make_unique<Context>(library, *static_cast<wgpu::Device*>(request.borrowed));
    } else {
      adapter = adapters(library, options).at(static_cast<std::size_t>(request.index));
      context = std::make_unique<Context>(library, adapter, options.adapter_limits);
    }

    auto opened = std::make_unique<Device>(std::move(context), adapter, options);
    target = opened->target();
    const bool is_software = request.borrowed != nullptr || adapter.type == wgpu::AdapterType::cpu;
    info.device_class = is_software ? plugin::DeviceClass::software : plugin::DeviceClass::gpu;
    // Tunings are kept by name, and those within other limits are not this device's.
    plugin::set_text(info.name, options.adapter_limits ? adapter.name : adapter.name + " with default limits");
    host_.log(plugin::LogLevel::debug,
              formatted("webgpu: {} ({}) has subgroups of {}, and converts f16 in {}; {}", adapter.name, adapter.driver,
                        target.subgroup_size, target.converts_f16_pairs ? "hardware" : "integers", library.description)
                  .c_str());
    device = opened.release();
  });
}

}  // namespace giz::webgpu
