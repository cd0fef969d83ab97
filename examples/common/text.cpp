#include "examples/common/text.hpp"

#include <utf8proc.h>

#include <array>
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

bool is_utf8(std::string_view text) {
  while (!text.empty())
    if (take_code_point(text) < 0) return false;
  return true;
}

}  // namespace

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

std::string read_file(const std::filesystem::path& file) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rb"), &std::fclose);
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
  if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  std::vector<std::string> lines;
  while (!rest.empty()) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    expect_utf8(line, file.string() + ": line " + std::to_string(lines.size() + 1));
    lines.emplace_back(line);
  }
  return lines;
}

}  // namespace examples
