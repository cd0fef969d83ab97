// What the user has asked for, through Options, the environment and the settings file.
#pragma once

#include <giz/gpu/open.hpp>

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/src/settings/values.hpp"

namespace giz::core {

enum class Source { file, variable, option };
/// Which keys that nobody has claimed are worth a warning.
enum class Suspects { all, near_misses };

/// A setting that is not the core's own.
struct ForeignSetting {
  /// Suggests the nearest of the `known` keys.
  void warn_as_unknown(std::string_view key, std::span<const std::string_view> known, Suspects suspects) const;

  std::string value;
  /// Where it stands, for messages.
  std::string origin;
  Source source = Source::file;
};

/// Such as "cuda_library".
[[nodiscard]] std::string plugin_key(std::string_view plugin, std::string_view key);

/// When a device's fast paths are checked.
enum class ProofMode { off, once, always };

/// What `gizgpu bundle` asks of a run. See Rehearsal.
struct RehearsalPlan {
  /// The variables that give it to another process.
  [[nodiscard]] std::map<std::string, std::string> as_variables() const;

  /// The target. Both are empty for a usual run.
  std::string plugin = {}, arch = {};
  /// 0 is the target's own.
  int compute_units = 0;
  bool is_dry = false;
  /// Where its parts go, and a folder of plugins that is searched last.
  std::filesystem::path parts = {}, more_plugins = {};
};

struct Settings {
  /// Reads all three now. A bad value is an error that says where it stands.
  explicit Settings(const Options& options);

  /// Warns of the keys that are neither ours nor one of these plugins'.
  void warn_of_unknown_keys(std::span<const std::string> plugins) const;
  /// A usage error if `options` asks the open device of that plugin for something else than these settings.
  void require_agreement(const Options& options, std::string_view plugin) const;
  /// A run that makes a bundle uses none.
  void rehearse(RehearsalPlan plan);

  std::string device;
  /// Where `device` was set, for messages.
  std::string device_origin;
  /// All paths are absolute, so that they outlast a change of the working directory.
  std::vector<std::filesystem::path> plugin_path;
  std::optional<std::filesystem::path> cache, sources, bundle;
  std::string why_no_cache;
  /// A path or a file name, or empty for the one that fits the launcher.
  std::string mpi_library;
  ByteLimit memory_limit, pool_limit;
  std::int64_t cache_limit = std::int64_t{1} << 30;
  bool pool = true, tune = true, exact = false;
  ProofMode proof = ProofMode::once;
  RehearsalPlan rehearsal;
  /// By `plugin_key`.
  std::map<std::string, ForeignSetting> foreign;
};

}  // namespace giz::core
