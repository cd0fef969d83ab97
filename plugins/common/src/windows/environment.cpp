#include "plugins/common/src/environment.hpp"

#include "codegen/src/support/windows/win32.hpp"

namespace giz {

std::optional<std::filesystem::path> folder_in_variable(const char* name) {
  const std::filesystem::path folder = win32::to_wide(win32::variable(name));
  return win32::is_whole(folder) ? std::optional(folder) : std::nullopt;
}

bool add_variable(const char* name, const char* value) {
  return win32::variable(name).empty() &&
         SetEnvironmentVariableW(win32::to_wide(name).c_str(), win32::to_wide(value).c_str()) != 0;
}

void remove_variable(const char* name) { SetEnvironmentVariableW(win32::to_wide(name).c_str(), nullptr); }

}  // namespace giz
