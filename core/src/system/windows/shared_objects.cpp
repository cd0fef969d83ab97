#include "core/src/system/shared_objects.hpp"

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/path_named.hpp"
#include "codegen/src/support/windows/win32.hpp"
#include "core/src/system/paths.hpp"

namespace giz::core {

const plugin::Entry* load_plugin_entry(const fs::path& file) {
  std::error_code error;
  const HMODULE library = win32::load_library(file, error);
  if (error) throw_unavailable("it does not load: {}", win32::why_not_loaded(file, error));
  void* const entry = win32::symbol_in(library, plugin::entry_symbol);
  if (entry == nullptr) throw_unavailable("it lacks the symbol {}", plugin::entry_symbol);
  return reinterpret_cast<const plugin::Entry* (*)()>(entry)();
}

void* load_global_library(const std::string& name, std::string& failure) {
  std::error_code error;
  const HMODULE library = win32::load_library(path_named(name), error);
  if (error) failure = formatted("{}: {}", name, win32::why_not_loaded(path_named(name), error));
  return library;
}

void* symbol_in(void* library, const char* name) { return win32::symbol_in(static_cast<HMODULE>(library), name); }

fs::path file_holding(const void* code) {
  std::error_code ignored;
  return real_path(win32::file_of(win32::module_holding(code)), ignored);
}

const fs::path& folder_of_core() {
  static const auto* const folder =
      new fs::path(file_holding(reinterpret_cast<const void*>(&file_holding)).parent_path());
  return *folder;
}

std::vector<fs::path> library_folders_of_core() { return {}; }

}  // namespace giz::core
