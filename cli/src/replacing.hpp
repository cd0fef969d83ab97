// What a command may write over.
#pragma once

#include <filesystem>
#include <string_view>

namespace giz::cli {

/// A `file` error if the file has contents that do not start as each `kind` does.
void expect_replaceable(const std::filesystem::path& file, std::string_view kind, std::string_view start);

}  // namespace giz::cli
