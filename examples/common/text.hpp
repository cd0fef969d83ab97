// UTF-8 text, and files of it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace examples {

/// `what` names the text in the error.
void expect_utf8(std::string_view text, std::string_view what);
/// The text is valid UTF-8.
[[nodiscard]] std::u32string code_points(std::string_view text);
void append_utf8(std::string& text, char32_t code_point);

[[nodiscard]] std::string read_file(const std::filesystem::path& file);
/// Without their ends, which are LF or CRLF, and without a byte-order mark. Empty lines count.
[[nodiscard]] std::vector<std::string> read_lines(const std::filesystem::path& file);

}  // namespace examples
