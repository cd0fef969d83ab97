// The variables that vendors' own software sets and reads.
#pragma once

#include <filesystem>
#include <optional>

namespace giz {

/// Nothing if it is unset or relative, which would let the working directory decide what is loaded.
[[nodiscard]] std::optional<std::filesystem::path> folder_in_variable(const char* name);
/// False, with no change, if it is set already.
bool add_variable(const char* name, const char* value);
void remove_variable(const char* name);

}  // namespace giz
