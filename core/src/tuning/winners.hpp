// The tuner's winners, and their form as lines of text.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace giz::core {

using Winners = std::map<std::string, std::int64_t>;

/// "CHOICE KEY" lines. A key that a line could not hold as it is stands in quotes.
[[nodiscard]] std::string to_lines(const Winners& winners);

struct WinnerLines {
  Winners winners;
  /// The numbers of the lines that are neither winners, comments nor empty.
  std::vector<int> skipped;
};
[[nodiscard]] WinnerLines from_lines(std::string_view text);

}  // namespace giz::core
