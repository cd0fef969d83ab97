#include "core/src/settings/values.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

namespace giz::core {
namespace {

std::optional<double> parse_decimal(std::string_view text) {
  const std::size_t point = text.find('.');
  const std::string_view fraction = point == text.npos ? "" : text.substr(point + 1);
  const std::optional<std::int64_t> digits = parse_integer(std::string(text.substr(0, point)).append(fraction));
  if (!digits) return std::nullopt;
  return static_cast<double>(*digits) / std::pow(10.0, static_cast<double>(fraction.size()));
}

std::optional<double> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t step = std::string_view("kmgt").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (step == unit.npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) return std::nullopt;
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(step + 1));
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(spaces);
  return first == text.npos ? "" : text.substr(first, text.find_last_not_of(spaces) + 1 - first);
}

std::string_view without_quotes(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> pairs[] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};
  for (const auto& [open, close] : pairs)
    if (text.size() >= open.size() + close.size() && text.starts_with(open) && text.ends_with(close))
      return text.substr(open.size(), text.size() - open.size() - close.size());
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return result;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  for (char& c : result)
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  if (word == "on" || word == "true" || word == "yes" || word == "1") return true;
  if (word == "off" || word == "false" || word == "no" || word == "0") return false;
  return std::nullopt;
}

std::int64_t ByteLimit::of(std::int64_t total) const {
  return share ? static_cast<std::int64_t>(*share * static_cast<double>(total)) : bytes;
}

std::optional<ByteLimit> parse_limit(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  if (word == "none" || word == "-1" || (word != "0" && parse_switch(word) == false)) return ByteLimit{};
  const std::size_t digits = std::min(word.find_first_not_of("0123456789."), word.size());
  const std::optional<double> number = parse_decimal(std::string_view(word).substr(0, digits));
  const std::string_view unit = trimmed(std::string_view(word).substr(digits));
  if (!number) return std::nullopt;
  if (unit == "%") return *number <= 100 ? std::optional(ByteLimit{.share = *number / 100}) : std::nullopt;
  const std::optional<double> scale = bytes_in(unit);
  if (scale == 1 && *number != std::floor(*number)) return std::nullopt;  // "0.8" is more likely a share.
  if (!scale || *number * *scale >= 0x1p62) return std::nullopt;
  return ByteLimit{.bytes = std::llround(*number * *scale)};
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= b.size(); ++at) {
      const std::size_t replaced = diagonal + (c == b[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> names) {
  return *std::ranges::min_element(names, {}, [&](std::string_view name) { return edit_distance(word, name); });
}

}  // namespace giz::core
