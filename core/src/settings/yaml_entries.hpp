// Reading the part of YAML that settings and tunings use: keys with a value or a list, at the top or under one section.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace giz::core {

struct YamlEntry {
  /// The key at the top that it stands under, or empty.
  std::string section = {};
  std::string key = {};
  /// One value, the items of a list, or none.
  std::vector<std::string> values = {};
  bool is_list = false;
  int line = 0;
};

struct YamlEntries {
  /// In order, from all of the text's documents, as far as it could be read.
  std::vector<YamlEntry> entries;
  /// Why the rest could not, as `at_line` says it.
  std::string problem;
};

/// `file` only names the text.
[[nodiscard]] YamlEntries parse_yaml(const std::filesystem::path& file, std::string_view text);

/// "FILE, line 3: cause".
[[nodiscard]] std::string at_line(const std::filesystem::path& file, int line, std::string_view cause);

}  // namespace giz::core
