#include "codegen/src/support/text.hpp"

#include <fmt/format.h>

namespace giz {

void append_packed(std::string& out, fmt::string_view pattern, fmt::format_args arguments) {
  fmt::memory_buffer buffer;
  fmt::vformat_to(fmt::appender(buffer), pattern, arguments);
  out.append(buffer.data(), buffer.size());
}

std::string to_identifier(std::string_view text) {
  constexpr std::size_t longest = 96;
  std::string identifier(text.substr(0, longest));
  for (char& c : identifier) {
    const bool kept = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!kept) c = '_';
  }
  return identifier;
}

}  // namespace giz
