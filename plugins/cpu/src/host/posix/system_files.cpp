// Reading the small text files of /proc and /sys.
#include "plugins/cpu/src/host/posix/system_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

namespace giz::cpu {

std::string read_system_file(const std::string& path, std::size_t enough) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  char piece[4096];
  for (ssize_t got = 0; text.size() < enough && (got = read(file, piece, sizeof(piece))) > 0;)
    text.append(piece, static_cast<std::size_t>(got));
  close(file);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    pieces.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(pieces.back().size() + 1, text.size()));
  }
  return pieces;
}

std::optional<std::int64_t> leading_number(std::string_view text) {
  std::int64_t number = 0;
  const bool found = std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
  return found ? std::optional(number) : std::nullopt;
}

std::optional<std::string_view> field_of(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const std::size_t value = line.find_first_not_of(": \t", key.size());
    if (value != key.size() && value != std::string_view::npos) return line.substr(value);
  }
  return std::nullopt;
}

std::optional<std::int64_t> number_field_of(std::string_view text, std::string_view key) {
  return leading_number(field_of(text, key).value_or(""));
}

}  // namespace giz::cpu
