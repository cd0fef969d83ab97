#include "cli/src/anonymizer.hpp"

#include <giz/gpu/open.hpp>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "codegen/src/support/path_named.hpp"
#include "core/src/settings/values.hpp"
#include "core/src/system/environment.hpp"
#include "core/src/system/identity.hpp"

namespace giz::cli {
namespace {

constexpr std::string_view path_separators = "/\\", clause_ends = ":;,)\"'`";

bool is_in_word(std::string_view text, std::size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

/// Where the first word starts that is like "/a", "~/a", "../a", "C:\a" or "\\a". A case's name, "op/f32", is not.
std::size_t start_of_path(std::string_view line) {
  for (std::size_t at = line.find_first_of(path_separators); at != line.npos;
       at = line.find_first_of(path_separators, at + 1)) {
    if (at >= 2 && line[at - 1] == ':') return at - 2;
    if (!is_in_word(line, at - 1) && at + 1 < line.size() && line[at + 1] != ' ') return at;
  }
  return line.npos;
}

/// A path may hold spaces and commas, so all goes from the first one to the end of the last one's clause.
std::string without_paths(std::string line) {
  const std::size_t first = start_of_path(line);
  if (first == line.npos) return line;
  const std::size_t end = std::min(line.find_first_of(clause_ends, line.find_last_of(path_separators)), line.size());
  return line.replace(first, end - first, "<path>");
}

void hide(std::string& text, const std::string& secret) {
  constexpr std::string_view mark = "<hidden>";
  // A short name is a part of many words.
  constexpr std::size_t unmistakable = 6;
  for (std::size_t at = 0; (at = core::lower_case(text).find(secret, at)) != text.npos;) {
    const bool is_word = !is_in_word(text, at - 1) && !is_in_word(text, at + secret.size());
    if (is_word || secret.size() >= unmistakable) {
      text.replace(at, secret.size(), mark);
      at += mark.size();
    } else {
      ++at;
    }
  }
}

}  // namespace

Anonymizer::Anonymizer() {
  const auto add = [&](std::string_view secret) {
    if (!secret.empty()) secrets_.push_back(core::lower_case(secret));
  };
  const std::string host = core::host_name();
  add(host);
  add(host.substr(0, host.find('.')));
  for (const char* name : {"USER", "LOGNAME", "USERNAME"}) add(core::variable(name));
  for (const char* name : {"HOME", "USERPROFILE"}) add(path_named(core::variable(name)).filename().string());
  // Shorter ones are numbers, switches and the like, which a message may hold for reasons of its own.
  constexpr std::size_t shortest_value = 7;
  for (const std::string_view entry : core::all_variables()) {
    const std::string_view name = entry.substr(0, entry.find('=')),
                           value = core::trimmed(entry.substr(std::min(name.size() + 1, entry.size())));
    if (name != device_env && value.size() >= shortest_value) add(value);
  }
  std::ranges::sort(secrets_, std::greater(), &std::string::size);
}

std::string Anonymizer::operator()(const std::string& text) const {
  std::string clean;
  for (const std::string& line : core::split(text, '\n')) clean += (clean.empty() ? "" : "\n") + without_paths(line);
  for (const std::string& secret : secrets_) hide(clean, secret);
  return clean;
}

}  // namespace giz::cli
