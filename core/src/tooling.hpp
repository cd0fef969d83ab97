// What the runtime offers to the gizgpu command.
#pragma once

#include <giz/gpu.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/src/proof/verdict.hpp"

namespace giz::tooling {

struct DeviceReport {
  /// What selects it, such as "cuda:0".
  std::string selection = {};
  /// Why it does not open. The fields below are set only if this is empty.
  std::string problem = {};
  std::string name = {}, driver = {};
  Target target = {};
  /// Real hardware, which automatic choice may take.
  bool is_gpu = false;
  DeviceMemory memory = {};
  /// Empty where no proof is due.
  std::vector<core::PathVerdict> proof = {};
};

struct PluginReport {
  enum class State {
    loaded,
    shadowed,  ///< An earlier file on the path has its name.
    skipped,   ///< It is no plugin that this version can use.
  };
  std::string name = {};
  std::filesystem::path file = {};
  State state = State::loaded;
  /// Why it is not loaded, or why it has no devices and what to do about that.
  std::string reason = {};
  std::vector<DeviceReport> devices = {};
};

struct FolderReport {
  std::filesystem::path folder = {};
  /// Why it cannot be read. A default folder that does not exist is no problem.
  std::string problem = {};
};

struct Survey {
  /// Both in the order searched.
  std::vector<FolderReport> folders = {};
  std::vector<PluginReport> plugins = {};
};

/// Loads every plugin file on the path and opens each of its devices.
[[nodiscard]] Survey survey(const Options& options = {});

/// The extension of a target's source files, such as "ptx" for "cuda:sm_90".
[[nodiscard]] std::string source_extension(std::string_view target, const Options& options = {});

struct TuningsReport {
  std::filesystem::path file = {};
  std::int64_t keys = 0;
  /// Why it cannot be read.
  std::string problem = {};
};

struct CacheReport {
  /// None when nothing is kept on disk, and `problem` then says why.
  std::optional<std::filesystem::path> folder = {};
  std::string problem = {};
  std::int64_t kernels = 0, kernel_bytes = 0, limit_bytes = 0;
  std::vector<TuningsReport> tunings = {};
};

[[nodiscard]] CacheReport cache_info(const Options& options = {});
/// Removes the cached kernels and tunings, and nothing else in the folder. Gives what there was.
CacheReport clear_cache(const Options& options = {});

/// While the token lives, `observe` is called with each Program that the Gpu has compiled for a new key.
[[nodiscard]] std::shared_ptr<void> observe_programs(
    const Gpu& gpu, std::function<void(std::string_view key, const Program& program)> observe);

/// A dry device checks launches but does not run them, and its `tune` calls `work` once for every choice, keeps nothing
/// and gives the first that worked. So a workload of any size quickly builds all the kernels that it could use.
void set_dry(const Gpu& gpu, bool dry);

/// The most choices that any `tune` has been offered since the last `force`, and so how many positions there are.
[[nodiscard]] std::int64_t most_forced_choices(const Gpu& gpu);

/// Whether the device is a GPU with a clock of its own, as `time_cold` needs.
[[nodiscard]] bool can_time_cold(const Gpu& gpu);
/// The seconds that the device takes for each of `calls` calls of `work`, timed as the tuner times its choices: each
/// starts with a cold cache, and is queued before the device gets to it.
[[nodiscard]] std::vector<double> time_cold(const Gpu& gpu, int calls, const std::function<void()>& work);

}  // namespace giz::tooling
