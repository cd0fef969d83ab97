// From text to a path.
#pragma once

#include <filesystem>
#include <string_view>

namespace giz {

/// Use it for any text that may not be ASCII: on Windows, a path's own constructor takes a string to be in a code page.
/// There, bytes that are not UTF-8 are replaced.
[[nodiscard]] std::filesystem::path path_named(std::string_view text);

}  // namespace giz
