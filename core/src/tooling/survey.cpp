// What plugins and devices there are, and what is in their cache.
#include <map>

#include "codegen/src/support/fail.hpp"
#include "core/src/plugins/finder.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/tooling.hpp"

namespace giz::tooling {
namespace {

namespace fs = std::filesystem;

DeviceReport report_device(core::LoadedPlugin& plugin, int index, const core::Settings& settings) {
  DeviceReport report = {.selection = formatted("{}:{}", plugin.name(), index)};
  try {
    const std::shared_ptr<core::Device> device = core::Device::open({&plugin, index}, settings);
    report.memory = device->backend.memory();
    report.name = device->backend.name();
    report.driver = core::text_of(device->backend.info().driver);
    report.proof = device->proof;
    report.target = device->backend.target();
    report.is_gpu = device->backend.is_gpu();
  } catch (const GpuError& error) {
    report.problem = error.what();
  }
  return report;
}

PluginReport report_plugin(const core::PluginFile& file, const core::Settings& settings) {
  PluginReport report = {.name = file.name, .file = file.path, .state = PluginReport::State::skipped};
  try {
    core::LoadedPlugin& plugin = core::LoadedPlugin::load(file);
    report.state = PluginReport::State::loaded;
    for (int index = 0, count = plugin.count_devices(settings); index < count; ++index)
      report.devices.push_back(report_device(plugin, index, settings));
  } catch (const GpuError& error) {
    report.reason = error.what();
  }
  return report;
}

}  // namespace

Survey survey(const Options& options) {
  const core::Finder finder(options);
  Survey result = {.folders = finder.catalog().folders()};
  std::map<std::string, fs::path> winners;
  for (const core::PluginFile& file : finder.catalog().files()) {
    if (const auto winner = winners.find(file.name); winner != winners.end()) {
      result.plugins.push_back({file.name, file.path, PluginReport::State::shadowed,
                                formatted("{} comes first on the path", winner->second.string())});
      continue;
    }
    result.plugins.push_back(report_plugin(file, finder.settings()));
    if (result.plugins.back().state == PluginReport::State::loaded) winners[file.name] = file.path;
  }
  return result;
}

std::string source_extension(std::string_view target, const Options& options) {
  return core::Finder(options).describe(target, "emit").plugin->source_extension();
}

CacheReport cache_info(const Options& options) {
  const core::Finder finder(options);  // It warns of keys that are no settings.
  const core::Settings& settings = finder.settings();
  CacheReport report = {
      .folder = settings.cache, .problem = settings.why_no_cache, .limit_bytes = settings.cache_limit};
  if (!settings.cache) return report;
  try {
    core::require_private_cache(*settings.cache);
  } catch (const GpuError& error) {
    return {.problem = error.what(), .limit_bytes = settings.cache_limit};
  }
  for (const core::CachedFile& file : core::list_cached_files(*settings.cache)) {
    report.kernels += file.is_image ? 1 : 0;
    report.kernel_bytes += file.bytes;
  }
  for (const fs::path& path : core::list_tunings_files(*settings.cache)) {
    core::TuningsFile file(path);
    file.read();
    report.tunings.push_back({path, std::ssize(file.winners()), file.problem()});
  }
  return report;
}

CacheReport clear_cache(const Options& options) {
  if (const std::optional<fs::path> folder = core::Settings(options).cache) core::require_private_cache(*folder);
  CacheReport report = cache_info(options);
  if (!report.folder) return report;
  const auto remove = [](const fs::path& file) {
    std::error_code error;
    core::remove_file(file, error);
    if (error) throw_error(GpuError::Kind::file, "cannot remove {}: {}", file.string(), error.message());
  };
  for (const core::CachedFile& file : core::list_cached_files(*report.folder)) remove(file.path);
  for (const TuningsReport& tunings : report.tunings) remove(tunings.file);
  for (const fs::path& copy : core::list_tunings_copies(*report.folder)) remove(copy);
  return report;
}

}  // namespace giz::tooling
