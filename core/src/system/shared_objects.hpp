// Loading shared objects, and finding our own.
#pragma once

#include <giz/plugin/entry.hpp>

#include <filesystem>
#include <vector>

namespace giz::core {

/// Loads a plugin file for good, under the process mutex. Throws `unavailable` with the reason if it is none.
[[nodiscard]] const plugin::Entry* load_plugin_entry(const std::filesystem::path& file);

/// The program or shared library that holds this code; empty if the system does not say.
[[nodiscard]] std::filesystem::path file_holding(const void* code);

/// The folder of the program or shared library that holds the core; empty if the system does not say.
[[nodiscard]] const std::filesystem::path& folder_of_core();

/// The absolute folders in which the loader looks for that file's libraries, its run path among them.
[[nodiscard]] std::vector<std::filesystem::path> library_folders_of_core();

}  // namespace giz::core
