#include "core/src/tuning/winners.hpp"

#include <algorithm>

#include "codegen/src/support/text.hpp"
#include "core/src/settings/values.hpp"

namespace giz::core {
namespace {

std::string quoted_if_needed(const std::string& key) {
  if (!key.empty() && key == trimmed(key) && key.front() != '"' && key.find_first_of("\n\r") == key.npos) return key;
  std::string quoted = "\"";
  for (const char c : key) {
    if (c == '\n' || c == '\r' || c == '\\') quoted += '\\';
    quoted += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
  }
  return quoted + '"';
}

std::string unquoted(std::string_view text) {
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return std::string(text);
  std::string key;
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    const bool is_escaped = text[at] == '\\';
    const char c = text[is_escaped ? ++at : at];
    key += is_escaped && c == 'n' ? '\n' : is_escaped && c == 'r' ? '\r' : c;
  }
  return key;
}

}  // namespace

std::string to_lines(const Winners& winners) {
  std::string text;
  for (const auto& [key, choice] : winners) append_formatted(text, "{} {}\n", choice, quoted_if_needed(key));
  return text;
}

WinnerLines from_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  WinnerLines result;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find('\n'), text.size() - 1);
    const std::string_view line = trimmed(text.substr(0, end + 1));
    text.remove_prefix(end + 1);
    const std::size_t gap = line.find_first_of(" \t");
    const std::optional<std::int64_t> choice = parse_integer(line.substr(0, gap));
    if (choice && gap != line.npos) {
      result.winners[unquoted(trimmed(line.substr(gap)))] = *choice;
    } else if (!line.empty() && !line.starts_with('#')) {
      result.skipped.push_back(number);
    }
  }
  return result;
}

}  // namespace giz::core
