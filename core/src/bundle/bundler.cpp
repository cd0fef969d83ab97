#include "core/src/bundle/bundler.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/bundle/rehearsal.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/plugins/finder.hpp"
#include "core/src/system/child_process.hpp"
#include "core/src/system/files.hpp"

namespace giz::core {
namespace {

/// A private folder, which takes its name from a new temporary file.
class PartsFolder {
 public:
  PartsFolder() { create_private_folder(path); }
  PartsFolder(const PartsFolder&) = delete;
  PartsFolder& operator=(const PartsFolder&) = delete;
  ~PartsFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
    fs::remove(claim, ignored);
  }

  const fs::path claim = write_temporary_file("-bundle", ""), path = fs::path(claim).concat(".parts");
};

/// The selection of a device here that is that target. Empty if there is none.
std::string device_that_is(const Finder& finder, const RehearsalPlan& plan) {
  for (const std::string& detail : {std::string("0"), plan.arch}) {
    try {
      if (finder.open_named({plan.plugin, detail})->backend.target().arch == plan.arch)
        return formatted("{}:{}", plan.plugin, detail);
    } catch (const GpuError& error) {
      if (error.kind() != GpuError::Kind::unavailable) throw;
    }
  }
  return {};
}

fs::path folder_of_plugin(const Finder& finder, const std::string& name) {
  const std::vector<PluginFile>& files = finder.catalog().files();
  const auto file = std::ranges::find(files, name, &PluginFile::name);
  return file == files.end() ? fs::path() : file->path.parent_path();
}

}  // namespace

Bundler::Bundler(const std::vector<std::string>& targets, const std::vector<int>& cores) {
  const Options options;
  const Finder finder(options);
  for (const std::string& name : targets) {
    const auto [plugin, target] = finder.describe(name, "bundle");
    Run run = {.plan = {.plugin = plugin->name(), .arch = target.arch}, .is_processor = target.vector_bytes > 0};
    // The program may ship without the check device.
    run.plan.more_plugins = folder_of_plugin(finder, "check");
    run.device = device_that_is(finder, run.plan);
    run.is_real = !run.device.empty();
    if (run.is_processor && !run.is_real) run.device = plugin->name() + ":0";
    runs_.push_back(run);
    run.is_real = false;
    // A GPU must not run what is scheduled for more compute units than it has.
    if (!run.is_processor) run.device.clear();
    for (const int count : cores.empty() && run.is_processor ? std::vector{2, 4, 8, 16, 32, 64} : cores) {
      run.plan.compute_units = count;
      if (count != target.compute_units) runs_.push_back(run);
    }
  }
  // The others then find their winners in the cache.
  std::ranges::partition(runs_, &Run::is_real);
}

Bundle Bundler::gather(const std::function<void(Run)>& rehearse) const {
  const PartsFolder folder;
  for (Run run : runs_) {
    run.plan.parts = folder.path;
    rehearse(std::move(run));
  }
  Bundle bundle;
  for (const fs::path& part : list_folder(folder.path))
    if (part.extension() == part_extension) merge(bundle, read_bundle(part));
  for (const Run& run : runs_) {
    if (!bundle.contains(formatted("{}:{}", run.plan.plugin, run.plan.arch)))
      throw_unavailable("bundle: the program opened no device for {}:{}. It must take the one in GIZLANG_DEVICE.",
                        run.plan.plugin, run.plan.arch);
  }
  return bundle;
}

Bundle Bundler::collect(const std::vector<std::string>& command, bool is_dry) const {
  return gather([&](Run run) {
    run.plan.is_dry = is_dry && !run.is_real;
    std::map<std::string, std::string> variables = run.plan.as_variables();
    variables["GIZLANG_DEVICE"] = run.device.empty() || run.plan.is_dry ? "check:" + run.plan.arch : run.device;
    if (!run.is_real) variables["GIZLANG_TUNE"] = "off";
    if (const int status = run_child(command, variables); status != 0)
      throw_unavailable("bundle: {} ended with the status {} in its run for {}:{}", command.front(), status,
                        run.plan.plugin, run.plan.arch);
  });
}

Bundle Bundler::collect(const std::function<void(const Gpu&)>& workload) const {
  return gather([&](Run run) {
    run.plan.is_dry = run.is_processor || !run.is_real;
    const Options options = {.device = run.plan.is_dry ? "check:" + run.plan.arch : run.device};
    Settings settings(options);
    settings.rehearse(run.plan);
    const Finder finder(options, std::move(settings));
    workload(detail::Handles::gpu(finder.open_named(finder.selection())));
  });
}

}  // namespace giz::core
