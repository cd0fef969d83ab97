#include "plugins/common/src/settings.hpp"

#include <algorithm>
#include <charconv>

#include "plugins/common/src/failure.hpp"

namespace giz {
namespace {

/// Puts the ASCII letters of the case that starts at `from` into the one that starts at `to`, whatever the locale.
std::string with_case(std::string text, char from, char to) {
  constexpr int letters = 26;
  for (char& letter : text)
    if (letter >= from && letter < from + letters) letter = static_cast<char>(letter - from + to);
  return text;
}

bool is_among(std::string_view word, List<std::string_view> words) { return std::ranges::count(words, word) != 0; }

}  // namespace

std::string OwnSettings::text(const char* key) const {
  const char* const value = values_ != nullptr ? values_->get(key) : nullptr;
  return value != nullptr ? value : "";
}

std::string OwnSettings::word(const char* key) const { return with_case(text(key), 'A', 'a'); }

std::string OwnSettings::one_of(const char* key, List<std::string_view> words) const {
  std::string given = word(key);
  if (!given.empty() && !is_among(given, words)) refuse(key, joined(words, " or "));
  return given;
}

bool OwnSettings::is_on(const char* key, bool usual) const {
  const std::string given = word(key);
  if (given.empty()) return usual;
  if (is_among(given, {"on", "true", "yes", "1"})) return true;
  if (is_among(given, {"off", "false", "no", "0"})) return false;
  refuse(key, "on or off");
}

std::optional<int> OwnSettings::count(const char* key, int most) const {
  const std::string digits = text(key);
  if (digits.empty()) return std::nullopt;
  int number = 0;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, number).ptr != end || number < 1 || number > most)
    refuse(key, formatted("a whole number from 1 to {}", most));
  return number;
}

std::string OwnSettings::name_of(const char* key) const {
  return formatted("`{}.{}` (GIZLANG_{})", plugin_, key, with_case(formatted("{}_{}", plugin_, key), 'a', 'A'));
}

void OwnSettings::refuse(const char* key, std::string_view wanted) const {
  throw_failed(FailureKind::usage, "{} is \"{}\", but must be {}", name_of(key), text(key), wanted);
}

void refuse_named_library(std::string_view setting, std::string_view reason) {
  throw_failed(FailureKind::unavailable, "the setting {} does not load ({}). Correct it or unset it.", setting, reason);
}

}  // namespace giz
