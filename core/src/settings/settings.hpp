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

struct Settings {
  /// Reads all three now. A bad value is an error that says where it stands.
  explicit Settings(const Options& options);

  /// A plugin's own setting, or null.
  [[nodiscard]] const std::string* of_plugin(std::string_view plugin, std::string_view key) const;
  /// Warns of each key in the settings file that is neither ours nor one of these plugins'.
  void warn_of_unknown_keys(std::span<const std::string> plugins) const;
  /// A usage error if `options` asks the open device of that plugin for something else than these settings.
  void require_agreement(const Options& options, std::string_view plugin) const;

  std::string device;
  /// Where `device` was set, for messages.
  std::string device_origin;
  /// All paths are absolute, so that they outlast a change of the working directory.
  std::vector<std::filesystem::path> plugin_path;
  std::optional<std::filesystem::path> cache, sources;
  std::string why_no_cache;
  ByteLimit memory_limit, pool_limit;
  std::int64_t cache_limit = std::int64_t{1} << 30;
  bool pool = true, tune = true, exact = false;

 private:
  /// By keys such as "cuda_library".
  std::map<std::string, std::string> plugin_values_;
  /// The keys of the settings file that are not ours, and where they stand.
  std::map<std::string, std::string> foreign_keys_;
};

}  // namespace giz::core
