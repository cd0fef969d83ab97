// The few calls of POSIX that the tests use and Windows lacks.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>

/// With a path for its value, which may so be ASCII, u8 or UTF-16.
inline int setenv(const char* name, const std::filesystem::path& value, int /*replaces*/) {
  return _wputenv_s(std::filesystem::path(name).c_str(), value.c_str());
}

inline int unsetenv(const char* name) { return setenv(name, "", 1); }

inline char* mkdtemp(char* pattern) {
  constexpr std::size_t letters = 6;
  std::random_device random;
  char* const end = pattern + std::string_view(pattern).size();
  do {
    for (char* letter = end - letters; letter != end; ++letter) *letter = static_cast<char>('a' + random() % 26);
  } while (!std::filesystem::create_directory(pattern));
  return pattern;
}
