#include "core/src/system/environment.hpp"

#ifdef __APPLE__
#include <crt_externs.h>
#else
#include <unistd.h>
#endif

#include <cstdlib>

namespace giz::core {
namespace {

namespace fs = std::filesystem;

#ifdef __APPLE__
constexpr std::string_view home_cache = "Library/Caches", home_config = "Library/Application Support";
char** first_variable() { return *_NSGetEnviron(); }  // A shared library cannot name `environ` there.
#else
constexpr std::string_view home_cache = ".cache", home_config = ".config";
char** first_variable() { return environ; }
#endif

std::optional<fs::path> user_folder(const char* xdg_variable, std::string_view under_home) {
  if (const fs::path folder = variable(xdg_variable); folder.is_absolute()) return folder / "gizgpu";
  if (const fs::path home = variable("HOME"); home.is_absolute()) return home / under_home / "gizgpu";
  return std::nullopt;
}

}  // namespace

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string_view> all_variables() {
  std::vector<std::string_view> entries;
  for (char** entry = first_variable(); entry != nullptr && *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::optional<fs::path> user_cache_folder() { return user_folder("XDG_CACHE_HOME", home_cache); }

std::optional<fs::path> user_config_folder() { return user_folder("XDG_CONFIG_HOME", home_config); }

}  // namespace giz::core
