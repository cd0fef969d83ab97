// What a path names. On Windows std::filesystem cannot be trusted with a long path, a link or a server's name.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <system_error>

namespace giz::core {

namespace fs = std::filesystem;

/// Absolute and normal. A relative one starts from `base`, or from the working directory if that is empty.
[[nodiscard]] fs::path whole_path(const fs::path& given, const fs::path& base, std::error_code& error);
/// Absolute, and with no links. It must exist.
[[nodiscard]] fs::path real_path(const fs::path& path, std::error_code& error);

// These give false or zero for what they cannot reach.
[[nodiscard]] bool is_there(const fs::path& path);
/// A link that leads nowhere counts.
[[nodiscard]] bool is_name_taken(const fs::path& path);
[[nodiscard]] bool is_folder(const fs::path& path);
[[nodiscard]] std::int64_t bytes_in_file(const fs::path& file);
[[nodiscard]] std::chrono::system_clock::time_point time_written(const fs::path& file);

/// Sets that time to now, if it can.
void touch(const fs::path& file);
/// One that is not there is no error.
void remove_file(const fs::path& file, std::error_code& error);

}  // namespace giz::core
