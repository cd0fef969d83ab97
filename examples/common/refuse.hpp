// Errors for the person who ran the program: one line, with the cause and then the remedy.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace examples {

template <class... Parts>
[[nodiscard]] std::string text_of(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw std::runtime_error(text_of(parts...));
}

inline constexpr const char* replace_file = "Restore the file, or delete it if it was downloaded, and run again.";

}  // namespace examples
