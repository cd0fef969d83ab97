#include "examples/common/text.hpp"

#include <utf8proc.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

/// Takes it off the front of `text`. Negative if the bytes are no UTF-8.
utf8proc_int32_t take_code_point(std::string_view& text) {
  utf8proc_int32_t code_point = -1;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
  text.remove_prefix(bytes > 0 ? bytes : 1);
  return code_point;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty())
    if (take_code_point(text) < 0) return false;
  return true;
}

void expect_utf8(std::string_view text, std::string_view what) {
  if (!is_utf8(text)) refuse(what, " is not UTF-8. Convert it first, with iconv for example.");
}

std::u32string code_points(std::string_view text) {
  std::u32string decoded;
  decoded.reserve(text.size());
  while (!text.empty()) decoded.push_back(take_code_point(text));
  return decoded;
}

void append_utf8(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes = {};
  const auto count = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), count);
}

std::string_view first_letter(std::string_view text) {
  std::string_view rest = text;
  if (!rest.empty()) take_code_point(rest);
  return text.substr(0, text.size() - rest.size());
}

std::string_view last_letter(std::string_view text) {
  std::size_t start = text.empty() ? 0 : text.size() - 1;
  while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
  return text.substr(start);
}

bool is_space(char32_t letter) {
  if (letter < 0xA0) return letter == ' ' || (letter >= '\t' && letter <= '\r') || letter == 0x85;
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(letter));
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

std::string_view without_first_spaces(std::string_view text) {
  while (!text.empty() && is_space(code_points(first_letter(text))[0])) text.remove_prefix(first_letter(text).size());
  return text;
}

std::string_view without_last_spaces(std::string_view text) {
  while (!text.empty() && is_space(code_points(last_letter(text))[0])) text.remove_suffix(last_letter(text).size());
  return text;
}

std::string in_lower_case_ascii(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::optional<std::int64_t> whole_number(const std::string& text) {
  if (text.empty() || text.size() > 15 || text.find_first_not_of("0123456789") != std::string::npos) return {};
  return std::stoll(text);
}

std::string read_file(const std::filesystem::path& file) {
  if (std::error_code ignored; is_directory(file, ignored))  // Windows would say only that it may not be read.
    refuse(file.string(), ": it is a directory. Name a file in it.");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.string().c_str(), "rb"), &std::fclose);
  std::string contents;
  std::array<char, 65536> piece = {};
  while (stream && std::feof(stream.get()) == 0 && std::ferror(stream.get()) == 0)
    contents.append(piece.data(), std::fread(piece.data(), 1, piece.size(), stream.get()));
  if (!stream || std::ferror(stream.get()) != 0)
    refuse(file.string(), ": cannot read it: ", std::strerror(errno), ". Check the path.");
  return contents;
}

std::vector<std::string> read_lines(const std::filesystem::path& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const std::string contents = read_file(file);
  std::string_view rest = contents;
  if (rest.find('\0') < 2)  // Such a file can be valid UTF-8 too.
    refuse(file.string(), " starts as UTF-16 does, and is not UTF-8 text. Convert it.");
  std::vector<std::string> lines;
  for (;;) {
    // Files that were joined have one each.
    if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
    if (rest.empty()) return lines;
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    if (rest.starts_with('\r')) rest.remove_prefix(1);
    if (rest.starts_with('\n')) rest.remove_prefix(1);
    expect_utf8(line, file.string() + ": line " + std::to_string(lines.size() + 1));
    lines.emplace_back(line);
  }
}

}  // namespace examples
