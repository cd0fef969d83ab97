// A plugin's view of the settings. Only the plugin knows its keys, so a misspelt one shows by never being asked for.
#pragma once

#include <giz/plugin/entry.hpp>

#include <set>
#include <string>

#include "core/src/settings/settings.hpp"

namespace giz::core {

class PluginSettings final : public plugin::Settings {
 public:
  PluginSettings(const core::Settings& settings, std::string_view plugin) : settings_(settings), plugin_(plugin) {}
  [[nodiscard]] const char* get(const char* key) const noexcept override;

  /// Warns of this plugin's keys that it has not asked for.
  void warn_of_unasked(Suspects suspects) const;
  /// The plugin's complaint, and where each setting stands whose value it quotes.
  [[nodiscard]] std::string with_origins(std::string complaint) const;

 private:
  const core::Settings& settings_;
  std::string_view plugin_;
  /// Such as "cuda_library".
  mutable std::set<std::string> asked_;
};

}  // namespace giz::core
