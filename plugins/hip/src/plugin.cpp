#include "plugins/hip/src/plugin.hpp"

#include <string>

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
Replay choose_replay(const Driver& driver, const OwnSettings& settings) {
  const std::string setting = settings.one_of("replay", {"graph", "launches"});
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

ir::TargetInfo HipPlugin::target_named(std::string_view arch) const {
  return architecture_named(arch.empty() ? usual_architecture : arch).target();
}

std::string HipPlugin::source_of(const ir::Program& program, const ir::TargetInfo& target) const {
  return print_program(program, architecture_named(target.arch));
}

std::string HipPlugin::image_of(std::string_view source, const ir::TargetInfo& target,
                                const OwnSettings& settings) const {
  return HipCompiler(find_comgr(settings.text("compiler_library")), architecture_named(target.arch), target.arch)
      .code_object_of(source);
}

int HipPlugin::number_of_devices(const OwnSettings& settings) {
  return Driver::start(settings.text("library")).device_count;
}

plugin::Device* HipPlugin::device_for(const Opening& opening) {
  const auto& [request, settings, info, target] = opening;
  if (request.borrowed != nullptr)
    throw_failed(FailureKind::unavailable,
                 "hip borrows no device: it shares the runtime with the rest of the process. Leave Options::borrowed "
                 "empty.");
  Driver driver = Driver::start(settings.text("library"));
  Chip chip = requested_chip(driver, request);
  const Replay replay = choose_replay(driver, settings);
  const std::string comgr_file = find_comgr(settings.text("compiler_library"), driver.path);
  auto compiler = std::make_unique<HipCompiler>(comgr_file, chip.architecture, chip.target);

  target = chip.target_info(driver);
  info.device_class = plugin::DeviceClass::gpu;
  plugin::set_text(info.name, chip.name);
  plugin::set_text(info.compiler, compiler->identity());
  plugin::set_text(info.driver, formatted("HIP {}", driver.version_text()));
  info.reserve_bytes = chip.reserve_bytes();
  log_debug(formatted("{} is {}; {} is HIP {}; comgr is {}", chip.name, chip.target, driver.path, driver.version_text(),
                      comgr_file));
  return open_device(host(), std::move(driver), std::move(chip), std::move(compiler), replay,
                     settings.text("collectives_library"));
}

}  // namespace giz::hip
