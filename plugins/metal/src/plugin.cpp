#include "plugins/metal/src/plugin.hpp"

#include <string>

#include "plugins/metal/src/device/chip.hpp"
#include "plugins/metal/src/device/device.hpp"
#include "plugins/metal/src/msl/architectures.hpp"
#include "plugins/metal/src/msl/printer.hpp"

namespace giz::metal {
namespace {

constexpr int usual_family = 9;

std::string library_setting(const plugin::Settings* settings) {
  const char* const value = settings != nullptr ? settings->get("library") : nullptr;
  return value != nullptr ? value : "";
}

int find_family(std::string_view arch) {
  if (const std::optional<int> family = family_named(arch)) return *family;
  throw_failed(FailureKind::unavailable, "\"{}\" is no architecture of metal, whose names run from apple{} to apple{}.",
               arch, oldest_family, newest_family);
}

}  // namespace

Status MetalPlugin::describe(const char* arch, ir::TargetInfo& target) noexcept {
  return as_status([&] { target = target_of(*arch == '\0' ? usual_family : find_family(arch)); });
}

Status MetalPlugin::print(const ir::Program& program, const ir::TargetInfo& /*target*/, plugin::Sink& source) noexcept {
  return as_status([&] {
    const std::string text = print_msl(program);
    source.append(text.data(), text.size());
  });
}

Status MetalPlugin::count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept {
  return as_status([&] {
    const Runtime objc(library_setting(&settings));
    const AutoreleasePool pool(objc);
    count = static_cast<std::int32_t>(find_devices(objc).size());
  });
}

Status MetalPlugin::open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                         plugin::Device*& device) noexcept {
  return as_status([&] {
    if (request.borrowed != nullptr)
      throw_failed(FailureKind::unavailable, "metal borrows no device. Leave Options::borrowed empty.");
    const auto objc = std::make_shared<const Runtime>(library_setting(request.settings));
    const AutoreleasePool pool(*objc);
    std::vector<Ref<mtl::Device>> devices = find_devices(*objc);
    if (request.index < 0 || request.index >= std::ssize(devices))
      throw_failed(FailureKind::unavailable, "there is no metal:{}, since Metal shows {} GPU{}.", request.index,
                   devices.size(), devices.size() == 1 ? "" : "s");
    Ref<mtl::Device>& chosen = devices[static_cast<std::size_t>(request.index)];

    const Chip chip = Chip::query(*objc, chosen.get());
    const int family = request.imitate != nullptr ? find_family(request.imitate->arch) : chip.family;
    if (family > chip.family)
      throw_failed(FailureKind::unavailable, "{} is an apple{}, and cannot run as an apple{}.", chip.name, chip.family,
                   family);
    target = chip.target_as(family);
    // `info.compiler` stays empty: Metal hands out no machine code for our cache, and has a cache of its own.
    info.device_class = plugin::DeviceClass::gpu;
    plugin::set_text(info.name, chip.name);
    host_.log(plugin::LogLevel::debug, formatted("metal: {} gets code for apple{}", chip.name, family).c_str());
    device = open_device(objc, std::move(chosen));
  });
}

}  // namespace giz::metal
