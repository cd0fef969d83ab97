#include "core/src/bundle/rehearsal.hpp"

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/lower/lower.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/device/device.hpp"
#include "core/src/plugins/catalog.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/paths.hpp"

namespace giz::core {

std::unique_ptr<Rehearsal> Rehearsal::start(Device& device) {
  const RehearsalPlan& plan = device.settings.rehearsal;
  if (plan.plugin.empty()) return nullptr;
  const Target& own = device.backend.target();
  LoadedPlugin& plugin = Catalog(device.settings).load(plan.plugin);
  const bool is_stand_in = own.kind == plan.plugin ? own.is_processor() : own.arch == plan.arch;
  if (own.kind == plan.plugin && own.arch == plan.arch)
    return std::make_unique<Rehearsal>(device, plugin, device.backend.target_info());
  return is_stand_in ? std::make_unique<Rehearsal>(device, plugin, plugin.describe(plan.arch)) : nullptr;
}

Rehearsal::Rehearsal(Device& device, LoadedPlugin& plugin, const ir::TargetInfo& described)
    : device_(device), plugin_(plugin), target_(described), name_(formatted("{}:{}", plugin.name(), +described.arch)) {
  const RehearsalPlan& plan = device.settings.rehearsal;
  Backend& backend = device.backend;
  Target shown = ir::to_target(target_, plugin.name());
  const bool is_real = backend.kind() == shown.kind && backend.target().arch == shown.arch && plan.compute_units == 0;
  if (plan.compute_units > 0) shown.compute_units = plan.compute_units;
  // Workgroups that wait for each other would hang on a stand-in that runs them in turn.
  shown.has_forward_progress &= plan.is_dry || backend.target().has_forward_progress;
  machine_ = {is_real ? backend.name() : "", shown.compute_units, shown.l1_bytes, shown.l2_bytes,
              is_real && device.settings.tune && !plan.is_dry};
  backend.schedule_for(std::move(shown));
  if (plan.is_dry) {
    device.modes.dry = true;
    device.modes.forced = 0;
  }
  save_winners({});
}

void Rehearsal::collect(const ir::Module& authored) {
  const std::string source = plugin_.print(ir::lower(authored, target_).module.view(), target_);
  const std::string name = image_name(source);
  const fs::path part = part_named(name);
  if (is_there(part)) return;
  BundledTarget target;
  // Where the driver takes the source itself, there is nothing to ship.
  if (std::string image = compiled(source); image != source) target.images[name] = std::move(image);
  replace_file(part, encoded({{name_, std::move(target)}}));
}

void Rehearsal::collect(std::string_view key, std::int64_t choice) {
  const std::lock_guard lock(mutex_);
  if (winners_.emplace(key, choice).second) save_winners({{std::string(key), choice}});
}

std::string Rehearsal::compiled(const std::string& source) const {
  const std::string digest = digest_of({"bundled", name_, plugin_.build(), source});
  if (std::optional<std::string> cached = device_.disk_cache.load(digest)) return *std::move(cached);
  try {
    std::string image = plugin_.cross_compile(device_.settings, target_, source);
    if (image != source) device_.disk_cache.store(digest, image);
    return image;
  } catch (const GpuError& error) {
    // The tuner would pass over a choice that is `unavailable` or does not compile, and leave a gap in the bundle.
    throw_error(GpuError::Kind::driver, "a kernel cannot be compiled for the bundle: {}", error.what());
  }
}

fs::path Rehearsal::part_named(const std::string& name) const {
  return device_.settings.rehearsal.parts / digest_of({name_, name}).append(part_extension);
}

void Rehearsal::save_winners(const Winners& winners) const {
  const std::string bytes = encoded({{name_, {.machines = {{machine_, winners}}}}});
  replace_file(part_named(bytes), bytes);
}

}  // namespace giz::core
