// The functions that a dialect's spellings call. A kernel's source holds only those that it needs.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace giz::source {

struct Function {
  std::string_view name, definition;
};

/// The definitions of what `text` calls, and of what those call, in the library's order. There each function stands
/// after those that it calls.
[[nodiscard]] std::string definitions_for(std::string_view text, std::span<const Function> library);

}  // namespace giz::source
