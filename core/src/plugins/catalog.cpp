#include "core/src/plugins/catalog.hpp"

#include <algorithm>

#include "codegen/src/support/browser.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"
#include "core/src/system/process.hpp"
#include "core/src/system/shared_objects.hpp"

namespace giz::core {
namespace {

constexpr std::string_view file_prefix = on_windows ? "giz_plugin_" : "libgiz_plugin_";
constexpr std::string_view file_suffix = on_windows ? ".dll" : ".so";

/// Empty for a file that is not named like a plugin.
std::string plugin_name_of(const fs::path& file) {
  const std::string name = on_windows ? lower_case(file.filename().string()) : file.filename().string();
  if (!name.starts_with(file_prefix) || !name.ends_with(file_suffix)) return {};
  return lower_case(name.substr(file_prefix.size(), name.size() - file_prefix.size() - file_suffix.size()));
}

std::vector<fs::path> usual_folders() {
  const fs::path& own = folder_of_core();
  std::vector<fs::path> folders;
  if (!own.empty()) folders = {own, own / "gizgpu"};
  // On Windows any user may make a folder at the top of a drive, where the others might lie.
  if (on_windows) return folders;
  if (!own.empty())
    for (const char* libraries : {"lib", GIZGPU_LIBRARY_FOLDER})
      folders.push_back(own.parent_path() / libraries / "gizgpu");
  // The package puts its plugins' folder in the run path, which stays right for an install that was moved.
  for (const fs::path& folder : library_folders_of_core())
    if (folder.filename() == "gizgpu") folders.push_back(folder);
  folders.emplace_back(GIZGPU_INSTALLED_PLUGINS);
  return folders;
}

using LinkedPlugins = std::vector<PluginFile>;

LinkedPlugins linked_plugins() {
  const std::lock_guard lock(process_mutex());
  return process_table<LinkedPlugins>();
}

}  // namespace

void add_linked_plugin(std::string_view name, const plugin::Entry& entry) {
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_allowed = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
  if (name.empty() || !is_letter(name[0]) || !std::ranges::all_of(name, is_allowed) || name == "auto" || name == "gpu")
    throw_usage(
        "link_plugin: `name` is \"{}\", but must be lower-case letters and digits, a letter first, and neither auto "
        "nor gpu",
        name);
  PluginFile plugin = {std::string(name), file_holding(reinterpret_cast<const void*>(entry.start)), entry};
  const std::lock_guard lock(process_mutex());
  auto& linked = process_table<LinkedPlugins>();
  const auto known = std::ranges::find(linked, name, &PluginFile::name);
  if (known == linked.end()) return linked.push_back(std::move(plugin));
  if (known->linked->start != entry.start) throw_usage("link_plugin: another plugin is linked as {} already", name);
}

Catalog::Catalog(const Settings& settings) : names_{"hip", "cuda", "metal", "webgpu", "cpu", "check"} {
  for (PluginFile& linked : linked_plugins()) add(std::move(linked));
  for (const fs::path& folder : settings.plugin_path) search(folder, Need::named);
  for (const fs::path& folder : usual_folders()) search(folder, Need::optional);
  if (!settings.rehearsal.more_plugins.empty()) search(settings.rehearsal.more_plugins, Need::optional);
  settings.warn_of_unknown_keys(names_);
}

void Catalog::add(PluginFile file) {
  if (std::ranges::find(names_, file.name) == names_.end()) names_.push_back(file.name);
  files_.push_back(std::move(file));
}

void Catalog::search(const fs::path& folder, Need need) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(folder, error);
  if (!searched_.insert(error ? folder : real).second) return;

  const std::size_t found_before = files_.size();
  for (const fs::path& file : list_folder(folder, error)) {
    const std::string name = plugin_name_of(file);
    if (!name.empty()) add({name, file});
  }

  const bool absent = error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory;
  const bool is_problem = error && (need == Need::named || !absent);
  folders_.push_back({folder, is_problem ? error.message() : ""});
  if (is_problem) warn("the plugin folder {} is skipped: {}", folder.string(), error.message());
  log_debug("searched {}: {} plugin files", folder.string(), files_.size() - found_before);
}

std::vector<std::string> Catalog::gpu_names() const {
  std::vector<std::string> names = names_;
  std::erase_if(names, [](const std::string& name) { return name == "cpu" || name == "check"; });
  return names;
}

bool Catalog::has_file(const std::string& name) const {
  return std::ranges::find(files_, name, &PluginFile::name) != files_.end();
}

LoadedPlugin& Catalog::load(const std::string& name) const {
  std::vector<std::string> skipped;
  for (const PluginFile& file : files_) {
    if (file.name != name) continue;
    try {
      LoadedPlugin& plugin = LoadedPlugin::load(file);
      for (const std::string& reason : skipped) warn("{}", reason);
      return plugin;
    } catch (const GpuError& error) {
      skipped.push_back(formatted("{} is skipped: {}", file.path.string(), error.what()));
    }
  }
  if (!skipped.empty()) throw_unavailable("{}", joined(skipped, "; "));
  if (in_browser) throw_unavailable("a page has only the plugins that are linked into it. Select webgpu.");

  std::vector<std::string> searched;
  searched.reserve(folders_.size());
  for (const auto& [folder, problem] : folders_)
    searched.push_back(problem.empty() ? folder.string() : formatted("{} ({})", folder.string(), problem));
  throw_unavailable("{}{}{} is in none of {}. Add its folder to GIZLANG_PLUGIN_PATH.", file_prefix, name, file_suffix,
                    joined(searched));
}

}  // namespace giz::core
