// Reading the small text files of /proc and /sys.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace giz::cpu {

/// Empty if it cannot be read. It stops once it has `enough` bytes.
[[nodiscard]] std::string read_system_file(const std::string& path, std::size_t enough = SIZE_MAX);
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::optional<std::int64_t> leading_number(std::string_view text);
/// The rest of the first line of the form "key: value" or "key value".
[[nodiscard]] std::optional<std::string_view> field_of(std::string_view text, std::string_view key);
[[nodiscard]] std::optional<std::int64_t> number_field_of(std::string_view text, std::string_view key);

}  // namespace giz::cpu
