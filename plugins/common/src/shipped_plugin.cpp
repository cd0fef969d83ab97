#include "plugins/common/src/shipped_plugin.hpp"

namespace giz {
namespace {

/// Until a device is open, whatever the driver refuses means that there is none to be had.
template <class F>
Status while_opening(F&& body) noexcept {
  return as_status([&] {
    try {
      body();
    } catch (Failed& failed) {
      if (failed.kind != FailureKind::usage) failed.kind = FailureKind::unavailable;
      throw;
    }
  });
}

}  // namespace

Status ShippedPlugin::describe(const char* arch, ir::TargetInfo& target) noexcept {
  return as_status([&] { target = target_named(arch); });
}

Status ShippedPlugin::print(const ir::Program& program, const ir::TargetInfo& target, plugin::Sink& source) noexcept {
  return as_status([&] {
    const std::string text = source_of(program, target);
    source.append(text.data(), text.size());
  });
}

Status ShippedPlugin::count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept {
  return as_status([&] { count = number_of_devices({name_, &settings}); });
}

Status ShippedPlugin::open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                           plugin::Device*& device) noexcept {
  return while_opening([&] { device = device_for({request, {name_, request.settings}, info, target}); });
}

plugin::Extension* ShippedPlugin::query(const char* extension) noexcept {
  return std::string_view(extension) == CrossCompiler::name ? static_cast<CrossCompiler*>(this) : nullptr;
}

Status ShippedPlugin::compile(const plugin::Settings& settings, const ir::TargetInfo& target, plugin::Bytes source,
                              plugin::Sink& image) noexcept {
  return as_status([&] {
    const std::string bytes = image_of(source.view(), target, {name_, &settings});
    image.append(bytes.data(), bytes.size());
  });
}

void ShippedPlugin::log_debug(std::string_view message) const {
  host_.log(plugin::LogLevel::debug, formatted("{}: {}", name_, message).c_str());
}

}  // namespace giz
