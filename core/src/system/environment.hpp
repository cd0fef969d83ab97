// The process's variables, and the user's own folders.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace giz::core {

/// Empty if it is not set.
[[nodiscard]] std::string_view variable(const char* name);
/// Each as "NAME=value".
[[nodiscard]] std::vector<std::string_view> all_variables();

/// Our folders under the user's own. Nothing where neither their XDG variable nor HOME is set.
[[nodiscard]] std::optional<std::filesystem::path> user_cache_folder();
[[nodiscard]] std::optional<std::filesystem::path> user_config_folder();

}  // namespace giz::core
