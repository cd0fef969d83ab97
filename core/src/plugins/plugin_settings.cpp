#include "core/src/plugins/plugin_settings.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::core {

const char* PluginSettings::get(const char* key) const noexcept {
  const auto found = settings_.foreign.find(*asked_.insert(plugin_key(plugin_, key)).first);
  return found == settings_.foreign.end() ? nullptr : found->second.value.c_str();
}

void PluginSettings::warn_of_unasked(Suspects suspects) const {
  const std::string prefix = plugin_key(plugin_, "");
  const std::vector<std::string_view> known(asked_.begin(), asked_.end());
  for (const auto& [key, setting] : settings_.foreign)
    if (key.starts_with(prefix) && !asked_.contains(key)) setting.warn_as_unknown(key, known, suspects);
}

std::string PluginSettings::with_origins(std::string complaint) const {
  std::vector<std::string> origins;
  for (const auto& [key, setting] : settings_.foreign) {
    // The plugin's own text names a variable or an option well enough.
    if (setting.source == Source::file && asked_.contains(key) && complaint.find(setting.value) != complaint.npos)
      origins.push_back(setting.origin);
  }
  if (!origins.empty()) append_formatted(complaint, " (see {})", joined(origins, "; "));
  return complaint;
}

}  // namespace giz::core
