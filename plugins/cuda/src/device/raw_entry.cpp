#include "plugins/cuda/src/device/raw_entry.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

#include "plugins/common/src/failure.hpp"

namespace giz::cuda {
namespace {

/// Cuts PTX into names, numbers, directives with their dot, and single marks. Comments and strings are left out.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  std::string_view next() {
    skip_blanks();
    if (rest_.empty()) return {};
    std::size_t length = 1;
    if (rest_[0] == '.' || is_word(rest_[0]))
      while (length < rest_.size() && is_word(rest_[length])) ++length;
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

 private:
  static bool is_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
           c == '%';
  }

  bool skip_between(std::string_view opening, std::string_view closing) {
    if (!rest_.starts_with(opening)) return false;
    const std::size_t end = rest_.find(closing, opening.size());
    rest_.remove_prefix(end == rest_.npos ? rest_.size() : end + closing.size());
    return true;
  }

  void skip_blanks() {
    do {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\f\v"), rest_.size()));
    } while (skip_between("//", "\n") || skip_between("/*", "*/") || skip_between("\"", "\""));
  }

  std::string_view rest_;
};

/// 0 for a token that is no type.
std::uint32_t type_bytes(std::string_view token) {
  static constexpr std::pair<std::string_view, std::uint32_t> types[] = {
      {".b8", 1},  {".u8", 1},  {".s8", 1},  {".b16", 2}, {".u16", 2},  {".s16", 2},
      {".f16", 2}, {".b32", 4}, {".u32", 4}, {".s32", 4}, {".f32", 4},  {".f16x2", 4},
      {".b64", 8}, {".u64", 8}, {".s64", 8}, {".f64", 8}, {".b128", 16}};
  for (const auto& [name, bytes] : types)
    if (token == name) return bytes;
  return 0;
}

/// Reads on from the name of an entry.
std::vector<std::uint32_t> read_parameter_sizes(Tokens& tokens, std::string_view name) {
  std::vector<std::uint32_t> sizes;
  if (tokens.next() != "(") return sizes;
  for (std::string_view token = tokens.next(); !token.empty() && token != ")"; token = tokens.next()) {
    if (token == ".param") {
      sizes.push_back(0);
    } else if (sizes.empty()) {
      continue;
    } else if (token == "[") {
      sizes.back() *= static_cast<std::uint32_t>(std::strtoul(std::string(tokens.next()).c_str(), nullptr, 0));
    } else if (const std::uint32_t bytes = type_bytes(token); bytes != 0) {
      sizes.back() = bytes;
    }
  }
  if (const auto unsized = std::ranges::find(sizes, 0U); unsized != sizes.end())
    throw_failed(FailureKind::compile,
                 "parameter {} of {} has no plain size. Declare it as a number or an array of them.",
                 unsized - sizes.begin(), name);
  return sizes;
}

}  // namespace

RawEntry read_raw_entry(std::string_view ptx, std::string_view name) {
  RawEntry entry;
  bool found = false;
  Tokens tokens(ptx);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == ".entry" && tokens.next() == name) {
      entry.parameter_sizes = read_parameter_sizes(tokens, name);
      found = true;
    } else if (token == "griddepcontrol" && tokens.next() == ".wait") {
      entry.awaits_grid = true;
    }
  }
  if (!found)
    throw_failed(FailureKind::compile, "the PTX has no `.entry {}`. Pass the name that its kernel has there.", name);
  return entry;
}

}  // namespace giz::cuda
