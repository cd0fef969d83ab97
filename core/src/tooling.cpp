#include "core/src/tooling.hpp"

#include <map>

#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/plugins/finder.hpp"
#include "core/src/system/files.hpp"
#include "core/src/tuning/cold_start.hpp"

namespace giz::tooling {
namespace {

namespace fs = std::filesystem;
using detail::Handles;

DeviceReport report_device(core::LoadedPlugin& plugin, int index, const core::Settings& settings) {
  DeviceReport report = {.selection = formatted("{}:{}", plugin.name(), index)};
  try {
    const std::shared_ptr<core::Device> device = core::Device::open({&plugin, index}, settings);
    report.memory = device->backend.memory();
    report.name = device->backend.name();
    report.target = device->backend.target();
    report.is_gpu = device->backend.is_gpu();
  } catch (const GpuError& error) {
    report.problem = error.what();
  }
  return report;
}

PluginReport report_plugin(const core::Catalog::File& file, const core::Settings& settings) {
  PluginReport report = {.name = file.name, .file = file.path, .state = PluginReport::State::skipped};
  try {
    core::LoadedPlugin& plugin = core::LoadedPlugin::load(file.name, file.path);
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
  for (const core::Catalog::File& file : finder.catalog().files()) {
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
  const core::Settings settings(options);
  CacheReport report = {
      .folder = settings.cache, .problem = settings.why_no_cache, .limit_bytes = settings.cache_limit};
  if (!settings.cache) return report;
  try {
    if (std::error_code ignored; fs::exists(*settings.cache, ignored)) core::create_private_folder(*settings.cache);
  } catch (const GpuError& error) {
    return {.problem = error.what(), .limit_bytes = settings.cache_limit};
  }
  for (const core::CachedFile& file : core::list_cached_files(*settings.cache)) {
    report.kernels += file.is_image ? 1 : 0;
    report.kernel_bytes += file.bytes;
  }
  for (const fs::path& file : core::list_tunings_files(*settings.cache)) {
    const core::TuningsFile read = core::read_tunings_file(file);
    report.tunings.push_back({file, std::ssize(read.winners), read.problem});
  }
  return report;
}

CacheReport clear_cache(const Options& options) {
  CacheReport report = cache_info(options);
  if (!report.folder) return report;
  const auto remove = [](const fs::path& file) {
    std::error_code error;
    fs::remove(file, error);
    if (error) throw_error(GpuError::Kind::file, "cannot remove {}: {}", file.string(), error.message());
  };
  for (const core::CachedFile& file : core::list_cached_files(*report.folder)) remove(file.path);
  for (const TuningsReport& tunings : report.tunings) {
    remove(tunings.file);
    remove(core::damaged_copy_of(tunings.file));
  }
  return report;
}

std::shared_ptr<void> observe_programs(const Gpu& gpu,
                                       std::function<void(std::string_view key, const Program& program)> observe) {
  return Handles::usable(gpu, "observe_programs").kernels.observers.add(std::move(observe));
}

void set_dry(const Gpu& gpu, bool dry) {
  core::Device& device = Handles::usable(gpu, "set_dry");
  device.modes.dry = dry;
  ++device.modes.epoch;
}

std::int64_t most_forced_choices(const Gpu& gpu) { return Handles::device(gpu, "force").modes.most_forced_choices; }

bool can_time_cold(const Gpu& gpu) { return core::ColdStart::applies_to(Handles::device(gpu, "time_cold")); }

std::vector<double> time_cold(const Gpu& gpu, int calls, const std::function<void()>& work) {
  // For a plugin that does not tell the size of its cache.
  constexpr std::int64_t least_cache_bytes = 32 << 20;
  core::Device& device = Handles::unrecorded(gpu, "time_cold");
  if (!can_time_cold(gpu)) throw_unavailable("time_cold: {} is no GPU with a clock of its own", gpu.kind());
  constexpr int cache_fills = 4;
  const core::ColdStart cold_start(device, cache_fills, least_cache_bytes);
  // Plain stamps, since under a stopwatch no kernel starts early, and the call should run as it does in a program.
  const auto stamp = [&] {
    core::Turn turn(device.queue);
    return device.queue.stamp(turn);
  };
  std::vector<core::Interval> intervals(static_cast<std::size_t>(calls));
  std::int64_t queueing_time = 0;
  for (core::Interval& interval : intervals) {
    cold_start.prepare(queueing_time);
    const std::int64_t start = core::monotonic_nanoseconds();
    interval.start = stamp();
    work();
    interval.end = stamp();
    queueing_time = core::monotonic_nanoseconds() - start;
  }
  std::vector<double> seconds;
  seconds.reserve(intervals.size());
  for (const core::Interval& interval : intervals)
    seconds.push_back(1e-9 * static_cast<double>(device.queue.nanoseconds(interval)));
  return seconds;
}

}  // namespace giz::tooling
