#include "plugins/hip/src/driver/rocm.hpp"

#include <functional>
#include <map>
#include <sstream>
#include <string>

#include "codegen/src/support/text.hpp"
#include "plugins/common/src/environment.hpp"

namespace giz::hip {
namespace {

namespace fs = std::filesystem;

/// `parent / name`, which may be a link to the release that the user chose, and then each `name-X.Y`, newest first.
std::vector<fs::path> releases_of(const fs::path& parent, const std::string& name) {
  std::multimap<std::vector<int>, fs::path, std::greater<>> numbered;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    const std::string file = entry->path().filename().string();
    if (!file.starts_with(name + '-')) continue;
    std::vector<int> version;
    std::istringstream numbers(file.substr(name.size() + 1));
    numbers.imbue(std::locale::classic());
    for (int number = 0; numbers >> number; numbers.ignore()) version.push_back(number);
    if (!version.empty()) numbered.emplace(version, entry->path());
  }
  std::vector<fs::path> releases = {parent / name};
  for (const auto& [version, folder] : numbered) releases.push_back(folder);
  return releases;
}

}  // namespace

// Only a whole install has the links /opt/rocm and, from ROCm 7.14 on, its `lib`.
std::vector<fs::path> rocm_folders(const fs::path& opt) {
  if (on_windows) {
    const std::optional<fs::path> sdk = folder_in_variable(rocm_variable);
    return sdk ? std::vector{*sdk / "bin"} : std::vector<fs::path>();
  }
  std::vector<fs::path> roots = releases_of(opt, "rocm");
  if (const std::optional<fs::path> root = folder_in_variable(rocm_variable)) roots.insert(roots.begin(), *root);

  std::vector<fs::path> folders;
  const auto add = [&](const fs::path& release) {
    if (std::error_code ignored; fs::is_directory(release / "lib", ignored)) folders.push_back(release / "lib");
  };
  for (const fs::path& root : roots) {
    add(root);
    for (const fs::path& core : releases_of(root, "core")) add(core);
  }
  return folders;
}

std::vector<std::string> runtime_names(int oldest, int newest) {
  std::vector<std::string> names;
  for (int major = newest; major >= oldest; --major)
    names.push_back(on_windows ? formatted("amdhip64_{}.dll", major) : formatted("libamdhip64.so.{}", major));
  names.emplace_back(on_windows ? "amdhip64.dll" : "libamdhip64.so");
  return names;
}

std::vector<std::string> comgr_names() {
  if (on_windows) return {"amd_comgr_3.dll", "amd_comgr_2.dll", "amd_comgr.dll"};
  return {"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"};
}

}  // namespace giz::hip
