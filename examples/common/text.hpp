// UTF-8 text, and files of it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace examples {

[[nodiscard]] bool is_utf8(std::string_view text);
/// `what` names the text in the error.
void expect_utf8(std::string_view text, std::string_view what);
/// The text is valid UTF-8.
[[nodiscard]] std::u32string code_points(std::string_view text);
void append_utf8(std::string& text, char32_t code_point);
/// The bytes of one code point, or none of an empty text.
[[nodiscard]] std::string_view first_letter(std::string_view text);
[[nodiscard]] std::string_view last_letter(std::string_view text);

/// Unicode's White_Space.
[[nodiscard]] bool is_space(char32_t letter);
[[nodiscard]] std::string_view without_first_spaces(std::string_view text);
[[nodiscard]] std::string_view without_last_spaces(std::string_view text);
[[nodiscard]] std::string in_lower_case_ascii(std::string text);
/// Nothing unless the text is 1 to 15 digits.
[[nodiscard]] std::optional<std::int64_t> whole_number(const std::string& text);

[[nodiscard]] std::string read_file(const std::filesystem::path& file);
/// Without their ends, which are LF, CRLF or CR, and without a byte-order mark. Empty lines count.
[[nodiscard]] std::vector<std::string> read_lines(const std::filesystem::path& file);

/// On Windows, a path made from a plain string takes it to be in a code page.
[[nodiscard]] inline std::filesystem::path path_of(std::string_view utf8) {
  return std::u8string(utf8.begin(), utf8.end());
}

}  // namespace examples
