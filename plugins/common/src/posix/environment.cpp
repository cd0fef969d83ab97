#include "plugins/common/src/environment.hpp"

#include <cstdlib>

namespace giz {

std::optional<std::filesystem::path> folder_in_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value == '/' ? std::optional<std::filesystem::path>(value) : std::nullopt;
}

bool add_variable(const char* name, const char* value) {
  return std::getenv(name) == nullptr && setenv(name, value, 0) == 0;
}

void remove_variable(const char* name) { unsetenv(name); }

}  // namespace giz
