// Reading a plugin's own settings.
#pragma once

#include <giz/list.hpp>
#include <giz/plugin/entry.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace giz {

/// An empty value counts as unset. One that cannot be read is a `usage` failure, which names the setting.
class OwnSettings {
 public:
  /// Null `values` leave everything unset.
  OwnSettings(std::string_view plugin, const plugin::Settings* values) : plugin_(plugin), values_(values) {}

  /// As it was written, for a path or a name.
  [[nodiscard]] std::string text(const char* key) const;
  /// In lower case.
  [[nodiscard]] std::string word(const char* key) const;
  /// One of `words`, or empty.
  [[nodiscard]] std::string one_of(const char* key, List<std::string_view> words) const;
  [[nodiscard]] bool is_on(const char* key, bool usual) const;
  /// From 1 to `most`.
  [[nodiscard]] std::optional<int> count(const char* key, int most) const;

  /// "`cpu.threads` (GIZLANG_CPU_THREADS)".
  [[nodiscard]] std::string name_of(const char* key) const;

 private:
  [[noreturn]] void refuse(const char* key, std::string_view wanted) const;

  std::string_view plugin_;
  const plugin::Settings* values_;
};

/// Throws `unavailable`: the library that a setting names does not load, for the loader's `reason`.
[[noreturn]] void refuse_named_library(std::string_view setting, std::string_view reason);

}  // namespace giz
