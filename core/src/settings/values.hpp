// Reading values as people write them. No locale reaches any of it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace giz::core {

[[nodiscard]] std::string_view trimmed(std::string_view text);
/// Without one pair of straight or curly quotes around it.
[[nodiscard]] std::string_view without_quotes(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string upper_case(std::string_view text);
/// The parts that are not empty.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);

[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);
/// "on", "true", "yes" or "1", and their opposites.
[[nodiscard]] std::optional<bool> parse_switch(std::string_view text);

/// A number of bytes, a share of a device's memory, or no limit.
struct ByteLimit {
  std::int64_t bytes = -1;
  std::optional<double> share = {};

  /// -1 for none.
  [[nodiscard]] std::int64_t of(std::int64_t total) const;
};
/// "4096", "512MiB", "4 GB", "1.5g", "80%" or "none". KB, MB, GB and TB count in thousands, all others in 1024s.
[[nodiscard]] std::optional<ByteLimit> parse_limit(std::string_view text);

/// How many characters must be added, removed or replaced.
[[nodiscard]] std::size_t edit_distance(std::string_view a, std::string_view b);
/// The name that takes the fewest edits to reach. There is at least one.
[[nodiscard]] std::string_view nearest(std::string_view word, std::span<const std::string_view> names);

}  // namespace giz::core
