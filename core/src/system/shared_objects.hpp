// Loading shared objects, and finding our own.
#pragma once

#include <giz/plugin/entry.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace giz::core {

/// Loads a plugin file for good, under the process mutex. Throws `unavailable` with the reason if it is none.
[[nodiscard]] const plugin::Entry* load_plugin_entry(const std::filesystem::path& file);

/// Loads a library for good, with its symbols open to the modules that it loads itself. Null, with the loader's words
/// in `failure`, if it does not load.
[[nodiscard]] void* load_global_library(const std::string& name, std::string& failure);
/// Null if it has none of that name.
[[nodiscard]] void* symbol_in(void* library, const char* name);

/// The program or shared library that holds this code; empty if the system does not say.
[[nodiscard]] std::filesystem::path file_holding(const void* code);

/// The folder of the program or shared library that holds the core; empty if the system does not say.
[[nodiscard]] const std::filesystem::path& folder_of_core();

/// The absolute folders in which the loader looks for that file's libraries, its run path among them.
[[nodiscard]] std::vector<std::filesystem::path> library_folders_of_core();

}  // namespace giz::core
