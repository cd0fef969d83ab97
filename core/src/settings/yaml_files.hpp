// The two kinds of YAML file: settings and tunings. Every failure is a `file` error with the line and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace giz::core {

struct SettingsEntry {
  std::string key;
  /// One value, the items of a list, or none.
  std::vector<std::string> values;
  int line = 0;
};

/// Nothing if there is no such file.
[[nodiscard]] std::optional<std::vector<SettingsEntry>> read_settings_file(const std::filesystem::path& file);

using Winners = std::map<std::string, std::int64_t>;

struct TuningsFile {
  enum class State {
    sound,       ///< Or missing, or empty.
    damaged,     ///< `winners` has what could be saved of it.
    unreadable,  ///< By this user or this version, so it must not be replaced.
  };
  State state = State::sound;
  std::string problem = {};
  Winners winners = {};
};

[[nodiscard]] TuningsFile read_tunings_file(const std::filesystem::path& file);
[[nodiscard]] std::string tunings_yaml(const std::string& model, const Winners& winners);

}  // namespace giz::core
