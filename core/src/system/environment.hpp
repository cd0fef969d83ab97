// The process's variables, and the user's own folders.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "codegen/src/support/system.hpp"

namespace giz::core {

inline constexpr const char* home_variable = on_windows ? "USERPROFILE" : "HOME";
/// The one without which there is no `user_cache_folder`.
inline constexpr const char* cache_variable = on_windows ? "LOCALAPPDATA" : "HOME";
/// Between the folders in a variable.
inline constexpr char folder_separator = on_windows ? ';' : ':';

/// Empty if it is not set.
[[nodiscard]] std::string_view variable(const char* name);
/// Each as "NAME=value".
[[nodiscard]] std::vector<std::string_view> all_variables();

/// Our folders under the user's own. Nothing where no variable says where those are.
[[nodiscard]] std::optional<std::filesystem::path> user_cache_folder();
[[nodiscard]] std::optional<std::filesystem::path> user_config_folder();

}  // namespace giz::core
