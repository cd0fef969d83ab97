// What the sources that make system calls on files share.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <string_view>

namespace giz::core {

/// `code` is a value of `errno`.
[[noreturn]] void throw_system(std::string_view action, const std::filesystem::path& file, int code);

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// The permissions of a file that let other users than its owner write it.
[[nodiscard]] mode_t others_write_bits(const struct stat& status);

}  // namespace giz::core
