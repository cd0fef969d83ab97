#include "core/src/plugins/finder.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/ranks/job.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

std::optional<int> index_in(const Selection& selection) {
  const std::optional<std::int64_t> number = parse_integer(selection.detail);
  return number && *number >= 0 && *number <= INT32_MAX ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::string spelling_of(const Selection& selection) {
  return selection.detail.empty() ? selection.kind : formatted("{}:{}", selection.kind, selection.detail);
}

/// So that the ranks of one host take a device each.
int usual_index(LoadedPlugin& plugin, const Settings& settings) {
  const int rank = local_rank();
  return rank == 0 ? 0 : rank % plugin.count_devices(settings);
}

}  // namespace

Selection Finder::parse(std::string_view text, std::string_view origin) const {
  const std::string whole = lower_case(trimmed(text));
  if (whole.empty()) return {.kind = "auto"};
  const std::size_t colon = whole.find(':');
  Selection selection = {.kind = std::string(trimmed(whole.substr(0, colon)))};
  if (colon != whole.npos) selection.detail = trimmed(whole.substr(colon + 1));

  const auto refuse = [&](std::string_view rule) { throw_usage("{} is \"{}\", but {}", origin, text, rule); };
  const std::vector<std::string>& names = catalog_.names();
  if (selection.kind != "auto" && selection.kind != "gpu" && std::ranges::find(names, selection.kind) == names.end())
    refuse(formatted("must be one of auto, gpu, {}", joined(names)));
  if (colon == whole.npos) return selection;
  if (selection.kind == "auto") refuse("nothing may follow auto. Use gpu:N for an index.");
  const bool is_name = !selection.detail.empty() && selection.detail[0] >= 'a' && selection.detail[0] <= 'z';
  if (!index_in(selection) && (!is_name || selection.kind == "gpu"))
    refuse("the colon must be followed by an index, as in cuda:1, or a plugin's architecture, as in check:sm_90");
  return selection;
}

std::shared_ptr<Device> Finder::open(const Selection& selection, std::string& reason) const {
  const bool names_plugin = selection.kind != "auto" && selection.kind != "gpu";
  if (options_.borrowed != nullptr && !(names_plugin && selection.required()))
    throw_usage("open: Options::borrowed needs a `device` that names its plugin, not \"{}\"", selection.kind);
  if (names_plugin) {
    if (selection.required()) return open_named(selection);
    reason = formatted("{} selects the cpu", settings_.device_origin);
    return nullptr;
  }
  std::string reasons;
  if (std::shared_ptr<Device> device = open_first_gpu(selection, reasons)) {
    device->settings.require_agreement(options_, device->backend.kind());
    return device;
  }
  if (selection.required())
    throw_unavailable("{} is \"{}\", but no such GPU opens. {}", settings_.device_origin, spelling_of(selection),
                      reasons);
  reason = "no GPU opens. " + reasons;
  return nullptr;
}

std::shared_ptr<Device> Finder::open_named(const Selection& selection) const {
  std::shared_ptr<Device> device;
  try {
    const std::optional<int> index = index_in(selection);
    DeviceRequest request = {&catalog_.load(selection.kind), index.value_or(0), options_.borrowed};
    if (selection.detail.empty() && options_.borrowed == nullptr)
      request.index = usual_index(*request.plugin, settings_);
    if (!index && !selection.detail.empty()) request.imitate = find_architecture(selection.detail);
    device = Device::open(request, settings_);
  } catch (const GpuError& error) {
    throw_unavailable("the device {} does not open: {}", spelling_of(selection), error.what());
  }
  device->settings.require_agreement(options_, selection.kind);
  return device;
}

std::shared_ptr<Device> Finder::open_first_gpu(const Selection& selection, std::string& reasons) const {
  std::vector<std::string> refusals, missing;
  for (const std::string& name : catalog_.gpu_names()) {
    if (!catalog_.has_file(name)) {
      missing.push_back(name);
      continue;
    }
    LoadedPlugin* plugin = nullptr;
    try {
      plugin = &catalog_.load(name);
      return open_gpu_of(*plugin, selection);
    } catch (const GpuError& error) {
      refusals.push_back(formatted("{}: {}", name, error.what()));
      // The parent had this GPU, so going on without it would be a silent fall back.
      if (plugin != nullptr && plugin->driver_was_inherited()) throw_unavailable("{}", refusals.back());
      // A missing driver is usual. A broken file, or a GPU that is there and fails, is not.
      const bool is_unusual = plugin == nullptr || error.kind() != GpuError::Kind::unavailable;
      if (is_unusual && !selection.required()) warn("{}", refusals.back());
      log_debug("passed over {}", refusals.back());
    }
  }
  for (const std::string& name : missing) refusals.push_back(formatted("{}: its plugin is not installed", name));
  reasons = joined(refusals, " | ");
  return nullptr;
}

std::shared_ptr<Device> Finder::open_gpu_of(LoadedPlugin& plugin, const Selection& selection) const {
  const std::optional<int> wanted = index_in(selection);
  std::optional<GpuError> first_error;
  for (int index = wanted ? *wanted : usual_index(plugin, settings_), tried = 1;; ++tried) {
    std::shared_ptr<Device> device;
    try {
      device = Device::open({&plugin, index}, settings_);
      if (device->backend.is_gpu()) return device;
      throw_unavailable("{} is a software device. Select it by name to use it.", device->backend.name());
    } catch (const GpuError& error) {
      // With no driver, counting throws below. So what is kept for a device that did not open is of a GPU that fails.
      if (!first_error) first_error = device ? error : GpuError(GpuError::Kind::driver, error.what());
    }
    const int count = wanted ? 1 : plugin.count_devices(settings_);
    if (tried >= count) throw GpuError(*first_error);
    index = (index + 1) % count;
  }
}

ir::TargetInfo Finder::find_architecture(const std::string& arch) const {
  std::vector<std::string> refusals;
  for (const std::string& name : catalog_.names()) {
    if (!catalog_.has_file(name)) continue;
    try {
      return catalog_.load(name).describe(name == arch ? "" : arch);
    } catch (const GpuError& error) {
      refusals.push_back(formatted("{}: {}", name, error.what()));
    }
  }
  throw_unavailable("no plugin knows the architecture {}. {}", arch, joined(refusals, " | "));
}

Described Finder::describe(std::string_view target, std::string_view operation) const {
  const Selection selection = parse(target, formatted("{}: `target`", operation));
  if (selection.kind == "auto" || selection.kind == "gpu" || index_in(selection))
    throw_usage("{}: `target` is \"{}\", but must be a plugin or its architecture, as in cuda:sm_90", operation,
                target);
  try {
    LoadedPlugin& plugin = catalog_.load(selection.kind);
    const bool imitates = selection.kind == "check" && !selection.detail.empty();
    return {&plugin, imitates ? find_architecture(selection.detail) : plugin.describe(selection.detail)};
  } catch (const GpuError& error) {
    throw_unavailable("{}: there is no target {}: {}", operation, spelling_of(selection), error.what());
  }
}

}  // namespace giz::core
