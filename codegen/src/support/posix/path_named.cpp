#include "codegen/src/support/path_named.hpp"

namespace giz {

std::filesystem::path path_named(std::string_view text) { return text; }

}  // namespace giz
