#include "core/src/settings/settings.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/path_named.hpp"
#include "core/src/settings/yaml_entries.hpp"
#include "core/src/system/environment.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/system/shared_objects.hpp"

namespace giz::core {
namespace {

constexpr std::int64_t most_file_bytes = 1 << 20;
constexpr std::size_t near_miss_edits = 2;
/// Comparing two keys takes the product of their lengths.
constexpr std::size_t longest_likely_key = 64;
constexpr std::string_view variable_prefix = "GIZLANG_";
constexpr std::string_view own_keys[] = {"device", "plugin_path", "cache",        "cache_limit", "gpu_sources",
                                         "pool",   "pool_limit",  "memory_limit", "tune",        "exact",
                                         "log",    "mpi_library", "bundle",       "proof"};
constexpr std::string_view rehearsal_prefix = "rehearsal_";

bool starts_at_home(std::string_view path) {
  return path == "~" || path.starts_with("~/") || (on_windows && path.starts_with("~\\"));
}

std::string with_home(const std::string& path) {
  const std::string_view home = variable(home_variable);
  return starts_at_home(path) && !home.empty() ? std::string(home) + path.substr(1) : path;
}

/// `base` is what a relative path starts from, if not the working directory.
fs::path resolved(const fs::path& given, const fs::path& base = {}) {
  std::error_code error;
  fs::path whole = whole_path(path_named(with_home(given.string())), base, error);
  if (error) throw_error(GpuError::Kind::file, "cannot tell where \"{}\" is: {}", given.string(), error.message());
  return whole.has_filename() ? whole : whole.parent_path();
}

/// Nothing for "off".
std::optional<fs::path> folder_or_off(const fs::path& given) {
  if (given.empty() || lower_case(trimmed(given.string())) == "off") return std::nullopt;
  return resolved(given);
}

std::string canonical_key(std::string_view key) {
  std::string result = lower_case(trimmed(key));
  std::ranges::replace_if(result, [](char c) { return c == '-' || c == '.' || c == ' '; }, '_');
  return result;
}

/// The file takes a variable's whole name too.
std::string key_named(std::string_view name) {
  const std::string key = canonical_key(name);
  return key.starts_with(lower_case(variable_prefix)) ? key.substr(variable_prefix.size()) : key;
}

/// A file of variables, unlike a shell, leaves its quotes and carriage returns in their values.
std::string_view tidied(std::string_view value) { return without_quotes(trimmed(value)); }

/// One variable, or one entry of the settings file.
struct Given {
  std::vector<std::string> values;
  std::string origin;
  /// The settings file's folder; empty for a variable.
  fs::path base = {};
  bool is_list = false;

  [[nodiscard]] Source source() const { return base.empty() ? Source::variable : Source::file; }
  [[noreturn]] void refuse(std::string_view expected) const {
    throw_error(source() == Source::variable ? GpuError::Kind::usage : GpuError::Kind::file,
                "{} is \"{}\", but must be {}", origin, joined(values), expected);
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
    if (word == "debug") return Verbosity::debug;
    if (word == "warning") return Verbosity::warning;
    if (!is_off()) refuse("debug, warning or off");
    return Verbosity::off;
  }
  [[nodiscard]] ProofMode proof_mode() const {
    if (lower_case(trimmed(text())) == "always") return ProofMode::always;
    if (!parse_switch(text())) refuse("on, off or always");
    return on() ? ProofMode::once : ProofMode::off;
  }
  [[nodiscard]] int count() const {
    const std::optional<std::int64_t> value = parse_integer(text());
    if (!value || *value < 0 || *value > INT32_MAX) refuse("a count");
    return static_cast<int>(*value);
  }
  /// YAML tools write `off` back as `false`.
  [[nodiscard]] bool is_off() const { return parse_switch(text()) == false || lower_case(trimmed(text())) == "none"; }

  [[nodiscard]] fs::path path(const std::string& given) const {
    if (given.starts_with(on_windows ? '%' : '$')) refuse("a path with no variable in it. ~/ is the home folder");
    if (given.find('\0') != given.npos) refuse("a path with no zero byte in it");
    if (path_named(given).string() != given) refuse("a path in UTF-8");
    if (starts_at_home(with_home(given))) refuse(formatted("a whole path, since {} is not set", home_variable));
    return resolved(path_named(given), base);
  }
  [[nodiscard]] std::optional<fs::path> folder() const {
    if (text().empty() || is_off()) return std::nullopt;
    if (parse_switch(text())) refuse("a folder, or off");
    return path(text());
  }
  [[nodiscard]] std::vector<fs::path> folders() const {
    std::vector<fs::path> paths;
    for (const std::string& folder : is_list ? values : split(text(), folder_separator))
      if (!folder.empty()) paths.push_back(path(folder));
    return paths;
  }
};

using GivenByKey = std::map<std::string, Given>;

GivenByKey from_settings_file() {
  const std::string_view named = tidied(variable("GIZLANG_CONFIG"));
  const std::optional<fs::path> folder = user_config_folder();
  if (named.empty() && !folder) return {};
  const fs::path file = named.empty() ? *folder / "config.yaml" : resolved(path_named(named));
  // A service often has a HOME that it may not enter.
  if (named.empty() && !is_there(file)) return {};
  const std::optional<std::string> text = read_file(file, most_file_bytes);
  if (!text) throw_error(GpuError::Kind::file, "GIZLANG_CONFIG names {}, which does not exist", file.string());
  YamlEntries yaml = parse_yaml(file, *text);
  if (!yaml.problem.empty()) throw GpuError(GpuError::Kind::file, yaml.problem);

  GivenByKey given;
  for (YamlEntry& entry : yaml.entries) {
    if (entry.values.empty()) continue;
    for (std::string& value : entry.values) value = std::string(without_quotes(value));
    const std::string name = entry.section.empty() ? entry.key : formatted("{}.{}", entry.section, entry.key);
    const std::string origin = at_line(file, entry.line, formatted("`{}`", name));
    if (!given.emplace(key_named(name), Given{entry.values, origin, file.parent_path(), entry.is_list}).second)
      throw_error(GpuError::Kind::file, "{} is set twice", origin);
  }
  return given;
}

void add_variables(GivenByKey& given) {
  for (const std::string_view text : all_variables()) {
    const std::string_view name = text.substr(0, text.find('='));
    const std::string_view value = tidied(text.substr(std::min(name.size() + 1, text.size())));
    if (name.starts_with(variable_prefix) && name != "GIZLANG_CONFIG" && !value.empty())
      given[key_named(name)] = {{std::string(value)}, std::string(name)};
  }
}

bool is_own(std::string_view key) {
  return std::ranges::find(own_keys, key) != std::end(own_keys) || key.starts_with(rehearsal_prefix);
}

RehearsalPlan rehearsal_in(const GivenByKey& given) {
  RehearsalPlan plan;
  for (const auto& [key, entry] : given) {
    if (key == "rehearsal_plugin") plan.plugin = entry.text();
    if (key == "rehearsal_arch") plan.arch = entry.text();
    if (key == "rehearsal_units") plan.compute_units = entry.count();
    if (key == "rehearsal_dry") plan.is_dry = entry.on();
    if (key == "rehearsal_parts") plan.parts = entry.path(entry.text());
    if (key == "rehearsal_more_plugins") plan.more_plugins = entry.path(entry.text());
  }
  return plan;
}

/// That of the program or shared library that holds the core, if it has one.
std::optional<fs::path> bundle_beside_core() {
  fs::path file = file_holding(reinterpret_cast<const void*>(&bundle_beside_core));
  return !file.empty() && is_there(file.concat(".gizbundle")) ? std::optional(file) : std::nullopt;
}

std::string shown(const std::optional<fs::path>& folder) { return folder ? folder->string() : "off"; }

}  // namespace

void ForeignSetting::warn_as_unknown(std::string_view key, std::span<const std::string_view> known,
                                     Suspects suspects) const {
  const std::string_view meant = known.empty() ? "" : nearest(key, known);
  if (suspects == Suspects::near_misses && (meant.empty() || edit_distance(key, meant) > near_miss_edits)) return;
  const std::string spelling =
      source == Source::variable ? upper_case(formatted("gizlang_{}", meant)) : std::string(meant);
  warn("{} is no setting.{}", origin, meant.empty() ? "" : formatted(" Did you mean `{}`?", spelling));
}

std::string plugin_key(std::string_view plugin, std::string_view key) {
  return canonical_key(formatted("{}_{}", plugin, key));
}

std::map<std::string, std::string> RehearsalPlan::as_variables() const {
  return {{"GIZLANG_REHEARSAL_PLUGIN", plugin},
          {"GIZLANG_REHEARSAL_ARCH", arch},
          {"GIZLANG_REHEARSAL_UNITS", std::to_string(compute_units)},
          {"GIZLANG_REHEARSAL_DRY", is_dry ? "on" : "off"},
          {"GIZLANG_REHEARSAL_PARTS", parts.string()},
          {"GIZLANG_REHEARSAL_MORE_PLUGINS", more_plugins.string()}};
}

Settings::Settings(const Options& options) {
  GivenByKey given = from_settings_file();
  add_variables(given);

  for (const fs::path& folder : options.plugin_path)
    if (!folder.empty()) plugin_path.push_back(resolved(folder));
  cache = user_cache_folder();
  bundle = bundle_beside_core();
  Verbosity level = Verbosity::warning;
  for (const auto& [key, entry] : given) {
    if (key == "device") device = entry.text(), device_origin = entry.origin;
    if (key == "cache" && parse_switch(entry.text()) != true) cache = entry.folder();
    if (key == "bundle" && parse_switch(entry.text()) != true) bundle = entry.folder();
    if (key == "proof") proof = entry.proof_mode();
    if (key == "cache_limit") cache_limit = entry.bytes();
    if (key == "gpu_sources") sources = entry.folder();
    if (key == "memory_limit") memory_limit = entry.limit();
    if (key == "pool_limit") pool_limit = entry.limit();
    if (key == "mpi_library") mpi_library = with_home(entry.text());
    if (key == "pool") pool = entry.on();
    if (key == "tune") tune = entry.on();
    if (key == "exact") exact = entry.on();
    if (key == "log") level = entry.level();
    if (key == "plugin_path") std::ranges::copy(entry.folders(), std::back_inserter(plugin_path));
    if (!is_own(key)) foreign[key] = {with_home(joined(entry.values, ":")), entry.origin, entry.source()};
  }
  verbosity = level;
  rehearse(rehearsal_in(given));

  if (options.device) device = *options.device, device_origin = "Options::device";
  if (options.cache) cache = folder_or_off(*options.cache);
  if (options.sources) sources = folder_or_off(*options.sources);
  for (const auto& [key, value] : options.plugin) {
    if (key.find('.') == key.npos)
      throw_usage("Options::plugin has the key \"{}\", but its keys are like \"metal.library\"", key);
    foreign[canonical_key(key)] = {value, formatted("Options::plugin[\"{}\"]", key), Source::option};
  }
  if (!cache)
    why_no_cache = options.cache || (given.contains("cache") && parse_switch(given.at("cache").text()) != true)
                       ? "the cache is switched off"
                       : formatted("neither GIZLANG_CACHE nor {} is set", cache_variable);
}

void Settings::rehearse(RehearsalPlan plan) {
  rehearsal = std::move(plan);
  if (!rehearsal.plugin.empty()) bundle = {};
}

void Settings::warn_of_unknown_keys(std::span<const std::string> plugins) const {
  for (const auto& entry : foreign) {
    const std::string& key = entry.first;
    const auto owns = [&](const std::string& plugin) { return key.starts_with(plugin_key(plugin, "")); };
    if (std::ranges::any_of(plugins, owns)) continue;
    // It may be the plugin's name that is misspelt.
    std::vector<std::string> of_plugins;
    const bool is_in_file = entry.second.source == Source::file;
    if (const std::size_t gap = key.find('_'); is_in_file && gap != key.npos && key.size() <= longest_likely_key)
      for (const std::string& plugin : plugins)
        if (edit_distance(key.substr(0, gap), plugin) <= near_miss_edits)
          of_plugins.push_back(plugin_key(plugin, key.substr(gap + 1)));
    std::vector<std::string_view> known(std::begin(own_keys), std::end(own_keys));
    known.insert(known.end(), of_plugins.begin(), of_plugins.end());
    // Variables and options may be meant for a plugin that is not installed here.
    entry.second.warn_as_unknown(key, known, is_in_file ? Suspects::all : Suspects::near_misses);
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
    const auto open = foreign.find(canonical_key(key));
    require_same(formatted("plugin[\"{}\"]", key), value, open == foreign.end() ? "" : open->second.value);
  }
}

}  // namespace giz::core
