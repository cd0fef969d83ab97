// The plugins that are linked in, and the plugin files on the search path.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "core/src/plugins/loaded_plugin.hpp"
#include "core/src/settings/settings.hpp"
#include "core/src/tooling.hpp"

namespace giz::core {

/// As giz::link_plugin.
void add_linked_plugin(std::string_view name, const plugin::Entry& entry);

class Catalog {
 public:
  /// Lists the folders, and opens no file.
  explicit Catalog(const Settings& settings);

  /// Both in the order searched.
  [[nodiscard]] const std::vector<tooling::FolderReport>& folders() const { return folders_; }
  [[nodiscard]] const std::vector<PluginFile>& files() const { return files_; }
  /// The shipped plugins' names, found or not, and then those of all others.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// Those that may have a GPU, in the order of preference.
  [[nodiscard]] std::vector<std::string> gpu_names() const;
  [[nodiscard]] bool has_file(const std::string& name) const;

  /// The first file of that name that loads. Throws `unavailable` with the reason if there is none.
  [[nodiscard]] LoadedPlugin& load(const std::string& name) const;

 private:
  enum class Need { named, optional };
  void add(PluginFile file);
  void search(const std::filesystem::path& folder, Need need);

  std::vector<tooling::FolderReport> folders_;
  /// The same folders with their links followed, so that none is searched twice.
  std::set<std::filesystem::path> searched_;
  std::vector<PluginFile> files_;
  std::vector<std::string> names_;
};

}  // namespace giz::core
