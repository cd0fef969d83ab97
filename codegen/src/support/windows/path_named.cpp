#include "codegen/src/support/path_named.hpp"

#include "codegen/src/support/windows/win32.hpp"

namespace giz {

std::filesystem::path path_named(std::string_view text) { return win32::to_wide(text); }

}  // namespace giz
