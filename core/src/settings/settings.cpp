#include "core/src/settings/settings.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/settings/yaml_files.hpp"
#include "core/src/system/environment.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

constexpr std::string_view variable_prefix = "GIZLANG_";
constexpr std::string_view own_keys[] = {"device",     "plugin_path",  "cache", "cache_limit", "gpu_sources", "pool",
                                         "pool_limit", "memory_limit", "tune",  "exact",       "log"};

/// `base` is what a relative path starts from, if not the working directory.
fs::path resolved(const fs::path& given, const fs::path& base = {}) {
  const std::string& text = given.native();
  const std::string_view home = variable("HOME");
  const fs::path path = text.starts_with("~/") && !home.empty() ? fs::path(home) / text.substr(2) : base / given;
  std::error_code error;
  fs::path whole = fs::absolute(path, error).lexically_normal();
  if (error) throw_error(GpuError::Kind::file, "cannot tell where \"{}\" is: {}", text, error.message());
  return whole.has_filename() ? whole : whole.parent_path();
}

/// Nothing for "off".
std::optional<fs::path> folder_or_off(const fs::path& given, const fs::path& base = {}) {
  if (given.empty() || lower_case(trimmed(given.native())) == "off") return std::nullopt;
  return resolved(given, base);
}

std::string canonical_key(std::string_view key) {
  std::string result = lower_case(trimmed(key));
  std::ranges::replace_if(result, [](char c) { return c == '-' || c == '.'; }, '_');
  return result;
}

/// One variable, or one entry of the settings file.
struct Given {
  std::vector<std::string> values;
  std::string origin;
  /// The settings file's folder; empty for a variable.
  fs::path base = {};

  [[noreturn]] void refuse(std::string_view expected) const {
    throw_error(base.empty() ? GpuError::Kind::usage : GpuError::Kind::file, "{} is \"{}\", but must be {}", origin,
                joined(values), expected);
  }
  [[nodiscard]] const std::string& text() const {
    if (values.size() != 1) refuse("a single value");
    return values.front();
  }
  [[nodiscard]] bool on() const {
    const std::optional<bool> value = parse_switch(text());
    if (!value) refuse("on or off");
    return *value;
  }
  [[nodiscard]] ByteLimit limit() const {
    const std::optional<ByteLimit> value = parse_limit(text());
    if (!value) refuse("a size such as 512MiB or 4GB, a share such as 80%, or none");
    return *value;
  }
  [[nodiscard]] std::int64_t bytes() const {
    const std::optional<ByteLimit> value = parse_limit(text());
    if (!value || value->share) refuse("a size such as 512MiB or 4GB, or none");
    return value->bytes;
  }
  [[nodiscard]] Verbosity level() const {
    const std::string word = lower_case(trimmed(text()));
    if (word != "debug" && word != "warning" && word != "off") refuse("debug, warning or off");
    return word == "debug" ? Verbosity::debug : word == "off" ? Verbosity::off : Verbosity::warning;
  }
};

using GivenByKey = std::map<std::string, Given>;

GivenByKey from_settings_file() {
  const std::string_view named = variable("GIZLANG_CONFIG");
  const std::optional<fs::path> folder = user_config_folder();
  if (named.empty() && !folder) return {};
  const fs::path file = named.empty() ? *folder / "config.yaml" : resolved(named);
  // A service often has a HOME that it may not enter.
  if (std::error_code ignored; named.empty() && !fs::exists(file, ignored)) return {};
  const std::optional<std::vector<SettingsEntry>> entries = read_settings_file(file);
  if (!entries) throw_error(GpuError::Kind::file, "GIZLANG_CONFIG names {}, which does not exist", file.string());

  GivenByKey given;
  for (const SettingsEntry& entry : *entries) {
    if (entry.values.empty()) continue;
    const std::string origin = formatted("{}, line {}: `{}`", file.string(), entry.line, entry.key);
    if (!given.emplace(canonical_key(entry.key), Given{entry.values, origin, file.parent_path()}).second)
      throw_error(GpuError::Kind::file, "{} is set twice", origin);
  }
  return given;
}

void add_variables(GivenByKey& given) {
  for (const std::string_view text : all_variables()) {
    const std::string_view name = text.substr(0, text.find('='));
    if (!name.starts_with(variable_prefix) || text.size() <= name.size() + 1) continue;
    given[canonical_key(name.substr(variable_prefix.size()))] = {{std::string(text.substr(name.size() + 1))},
                                                                 std::string(name)};
  }
}

bool is_own(std::string_view key) { return std::ranges::find(own_keys, key) != std::end(own_keys); }

std::string shown(const std::optional<fs::path>& folder) { return folder ? folder->string() : "off"; }

}  // namespace

Settings::Settings(const Options& options) {
  GivenByKey given = from_settings_file();
  for (const auto& [key, entry] : given)
    if (!is_own(key)) foreign_keys_[key] = entry.origin;
  add_variables(given);

  for (const fs::path& folder : options.plugin_path)
    if (!folder.empty()) plugin_path.push_back(resolved(folder));
  cache = user_cache_folder();
  Verbosity level = Verbosity::warning;
  for (const auto& [key, entry] : given) {
    if (key == "device") device = entry.text(), device_origin = entry.origin;
    if (key == "cache") cache = folder_or_off(entry.text(), entry.base);
    if (key == "cache_limit") cache_limit = entry.bytes();
    if (key == "gpu_sources") sources = folder_or_off(entry.text(), entry.base);
    if (key == "memory_limit") memory_limit = entry.limit();
    if (key == "pool_limit") pool_limit = entry.limit();
    if (key == "pool") pool = entry.on();
    if (key == "tune") tune = entry.on();
    if (key == "exact") exact = entry.on();
    if (key == "log") level = entry.level();
    if (key == "plugin_path")
      for (const std::string& folder : split(joined(entry.values, ":"), ':'))
        plugin_path.push_back(resolved(folder, entry.base));
    if (!is_own(key)) plugin_values_[key] = joined(entry.values, ":");
  }
  verbosity = level;

  if (options.device) device = *options.device, device_origin = "Options::device";
  if (options.cache) cache = folder_or_off(*options.cache);
  if (options.sources) sources = folder_or_off(*options.sources);
  for (const auto& [key, value] : options.plugin) {
    if (key.find('.') == key.npos)
      throw_usage("Options::plugin has the key \"{}\", but its keys are like \"metal.library\"", key);
    plugin_values_[canonical_key(key)] = value;
  }
  if (!cache)
    why_no_cache = options.cache || given.contains("cache") ? "the cache is switched off"
                                                            : "neither GIZLANG_CACHE nor HOME is set";
}

const std::string* Settings::of_plugin(std::string_view plugin, std::string_view key) const {
  const auto found = plugin_values_.find(canonical_key(formatted("{}_{}", plugin, key)));
  return found == plugin_values_.end() ? nullptr : &found->second;
}

void Settings::warn_of_unknown_keys(std::span<const std::string> plugins) const {
  for (const auto& entry : foreign_keys_) {
    const auto owns = [&](const std::string& plugin) { return entry.first.starts_with(canonical_key(plugin) + '_'); };
    if (std::ranges::none_of(plugins, owns))
      warn("{} is no setting. Did you mean `{}`?", entry.second, nearest(entry.first, own_keys));
  }
}

void Settings::require_agreement(const Options& options, std::string_view plugin) const {
  const auto require_same = [&](std::string_view option, const std::string& wanted, const std::string& open) {
    if (wanted != open)
      throw_usage("open: Options::{} is \"{}\", but the {} device is open with \"{}\". Drop all its handles first.",
                  option, wanted, plugin, open);
  };
  if (options.cache) require_same("cache", shown(folder_or_off(*options.cache)), shown(cache));
  if (options.sources) require_same("sources", shown(folder_or_off(*options.sources)), shown(sources));
  for (const auto& [key, value] : options.plugin) {
    const std::size_t dot = key.find('.');
    if (lower_case(key.substr(0, dot)) != plugin) continue;
    const std::string* const open = of_plugin(plugin, key.substr(dot + 1));
    require_same(formatted("plugin[\"{}\"]", key), value, open == nullptr ? "" : *open);
  }
}

}  // namespace giz::core
