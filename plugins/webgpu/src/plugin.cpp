#include "plugins/webgpu/src/plugin.hpp"

#include "plugins/common/src/fork.hpp"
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

ir::TargetInfo WebGpuPlugin::target_named(std::string_view arch) const {
  if (!arch.empty()) require_architecture(arch);
  return baseline_target();
}

std::string WebGpuPlugin::source_of(const ir::Program& program, const ir::TargetInfo& target) const {
  return wgsl::print(program, target, wgsl::no_sharing(program));
}

std::vector<Adapter> WebGpuPlugin::adapters(const Implementation& implementation, const Options& options) {
  // The core guards only real GPUs against this, but a software driver's threads do not survive a fork either.
  if (in_forked_child())
    throw_failed(FailureKind::unavailable,
                 "its drivers were started before a fork, and cannot be used in the child. Fork first, or exec a new "
                 "program.");
  const std::lock_guard lock(mutex_);
  auto known = found_.find(&implementation);
  if (known == found_.end()) known = found_.emplace(&implementation, implementation.find_adapters()).first;
  watch_for_forks();
  return in_order_of_preference(known->second, options.low_power);
}

int WebGpuPlugin::number_of_devices(const OwnSettings& settings) {
  const Options options = Options::read(settings);
  return static_cast<int>(adapters(Implementation::load(options), options).size());
}

plugin::Device* WebGpuPlugin::device_for(const Opening& opening) {
  const auto& [request, settings, info, target] = opening;
  Options options = Options::read(settings);
  if (request.imitate != nullptr) {
    require_architecture(request.imitate->arch);
    options.adapter_limits = options.f16 = options.subgroups = false;
  }
  const Implementation& implementation = Implementation::load(options);

  Adapter adapter = {.name = options.name};
  std::unique_ptr<Context> context;
  if (request.borrowed != nullptr) {
    if (request.index != 0 || request.imitate != nullptr)
      throw_failed(FailureKind::usage, "a borrowed device is selected as plain \"webgpu\", with no colon.");
    context = std::make_unique<Context>(implementation, *static_cast<wgpu::Device*>(request.borrowed));
  } else {
    adapter = adapters(implementation, options).at(static_cast<std::size_t>(request.index));
    context = std::make_unique<Context>(implementation, adapter, options.adapter_limits);
  }
  auto device = std::make_unique<Device>(std::move(context), adapter, options);

  target = device->target();
  // A borrowed device cannot say what it is. As software, the core waits for its work at exit, which is safe for both.
  const bool may_be_software = request.borrowed != nullptr || adapter.type == wgpu::AdapterType::cpu;
  info.device_class = may_be_software ? plugin::DeviceClass::software : plugin::DeviceClass::gpu;
  // Tunings are kept by name, and those within other limits are not this device's.
  plugin::set_text(info.name, options.adapter_limits ? adapter.name : adapter.name + " with default limits");
  log_debug(formatted("{} ({}) has subgroups of {} and {} matrix units, and converts f16 in {}; {}", adapter.name,
                      adapter.driver, target.subgroup_size, target.matrix_unit_count,
                      target.converts_f16_pairs ? "hardware" : "integers", implementation.description()));
  return device.release();
}

}  // namespace giz::webgpu
