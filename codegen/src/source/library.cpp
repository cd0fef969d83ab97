#include "codegen/src/source/library.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::source {
namespace {

bool is_in_name(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

bool calls(std::string_view text, std::string_view name) {
  const std::string call = formatted("{}(", name);
  for (std::size_t at = text.find(call); at != std::string_view::npos; at = text.find(call, at + 1))
    if (at == 0 || !is_in_name(text[at - 1])) return true;
  return false;
}

}  // namespace

std::string definitions_for(std::string_view text, std::span<const Function> library) {
  std::string definitions;
  for (std::size_t row = library.size(); row-- > 0;) {
    const Function& function = library[row];
    if (calls(text, function.name) || calls(definitions, function.name))
      definitions.insert(0, formatted("{}\n\n", function.definition));
  }
  return definitions;
}

}  // namespace giz::source
