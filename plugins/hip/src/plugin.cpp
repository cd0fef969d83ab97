#include "plugins/hip/src/plugin.hpp"

#include <string>

#include "plugins/common/src/opening.hpp"
#include "plugins/hip/src/device/device.hpp"
#include "plugins/hip/src/print/printer.hpp"

namespace giz::hip {
namespace {

constexpr std::string_view usual_architecture = "gfx942";

Architecture architecture_named(std::string_view name) {
  std::optional<Architecture> found = Architecture::find(name);
  if (!found)
    throw_failed(FailureKind::unavailable,
                 "\"{}\" is no architecture of hip, which has gfx9 to gfx12, such as gfx90a, gfx942 and gfx1100.",
                 name);
  return *std::move(found);
}

/// HIP 5 takes no kernel of a module as a node.
Replay choose_replay(const Driver& driver, const std::string& setting) {
  if (!setting.empty() && setting != "graph" && setting != "launches")
    throw_failed(FailureKind::usage, "hip.replay (GIZLANG_HIP_REPLAY) is \"{}\", but must be graph or launches.",
                 setting);
  if (setting == "graph" && !driver.graph_create)
    throw_failed(FailureKind::unavailable, "hip.replay is graph, which needs HIP 6, but this is HIP {}. Unset it.",
                 driver.version_text());
  return setting == "launches" || !driver.graph_create ? Replay::launches : Replay::graph;
}

Chip requested_chip(const Driver& driver, const plugin::OpenRequest& request) {
  if (const int count = driver.device_count; request.index < 0 || request.index >= count)
    throw_failed(FailureKind::unavailable,
                 "there is no hip:{}, since the runtime shows {} GPU{}. Check the index and HIP_VISIBLE_DEVICES.",
                 request.index, count, count == 1 ? "" : "s");
  Chip chip = Chip::query(driver, request.index);
  if (request.imitate != nullptr && chip.architecture.name != request.imitate->arch)
    throw_failed(FailureKind::unavailable,
                 "{0} is {1} and runs no code for {2}. The device \"check:{2}\" interprets it.", chip.name,
                 chip.architecture.name, request.imitate->arch);
  return chip;
}

}  // namespace

Status HipPlugin::describe(const char* arch, ir::TargetInfo& target) noexcept {
  return as_status([&] { target = architecture_named(*arch == '\0' ? usual_architecture : arch).target(); });
}

Status HipPlugin::print(const ir::Program& program, const ir::TargetInfo& target, plugin::Sink& source) noexcept {
  return as_status([&] {
    const std::string text = print_program(program, architecture_named(target.arch));
    source.append(text.data(), text.size());
  });
}

Status HipPlugin::count_devices(const plugin::Settings& settings, std::int32_t& count) noexcept {
  return while_opening([&] { count = Driver::start(setting_text(&settings, "library")).device_count; });
}

Status HipPlugin::open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
                       plugin::Device*& device) noexcept {
  return while_opening([&] {
    if (request.borrowed != nullptr)
      throw_failed(FailureKind::unavailable,
                   "hip borrows no device: it shares the runtime with the rest of the process. Leave Options::borrowed "
                   "empty.");
    Driver driver = Driver::start(setting_text(request.settings, "library"));
    Chip chip = requested_chip(driver, request);
    const Replay replay = choose_replay(driver, setting_text(request.settings, "replay"));
    const std::string comgr_file = find_comgr(setting_text(request.settings, "compiler_library"), driver.path);
    auto compiler = std::make_unique<HipCompiler>(comgr_file, chip.architecture, chip.target);

    target = chip.target_info(driver);
    info.device_class = plugin::DeviceClass::gpu;
    plugin::set_text(info.name, chip.name);
    plugin::set_text(info.compiler, compiler->identity());
    info.reserve_bytes = chip.reserve_bytes();
    host_.log(plugin::LogLevel::debug, formatted("hip: {} is {}; {} is HIP {}; comgr is {}", chip.name, chip.target,
                                                 driver.path, driver.version_text(), comgr_file)
                                           .c_str());
    device = open_device(host_, std::move(driver), std::move(chip), std::move(compiler), replay);
  });
}

}  // namespace giz::hip
