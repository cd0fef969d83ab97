#include "codegen/src/ir/print_log.hpp"

#include <bit>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::ir::print_log {
namespace {

using Words = std::span<const std::uint32_t>;

/// Moves `count` words from the front of `rest` to `taken`, if there are so many.
bool take(Words& rest, std::size_t count, Words& taken) {
  if (count > rest.size()) return false;
  taken = rest.first(count);
  rest = rest.subspan(count);
  return true;
}

std::string element_text(DType dtype, Words words) {
  const std::uint64_t bits = words.size() == 2 ? std::uint64_t{words[1]} << 32 | words[0] : words[0];
  switch (dtype) {
    case DType::boolean: return bits != 0 ? "true" : "false";
    case DType::i32: return formatted("{}", static_cast<std::int32_t>(bits));
    case DType::i64: return formatted("{}", static_cast<std::int64_t>(bits));
    case DType::f32: return formatted("{}", std::bit_cast<float>(words[0]));
    case DType::f64: return formatted("{}", std::bit_cast<double>(bits));
    default: return formatted("{}", bits);
  }
}

std::optional<std::string> take_value(Words& rest) {
  Words words;
  if (!take(rest, 1, words)) return std::nullopt;
  const auto dtype = static_cast<DType>(words[0] & 0xFF);
  std::vector<std::string> elements;
  for (std::uint32_t left = words[0] >> 8; left > 0; --left) {
    if (!take(rest, size_of(dtype) == 8 ? 2 : 1, words)) return std::nullopt;
    elements.push_back(element_text(dtype, words));
  }
  return elements.size() == 1 ? elements[0] : formatted("[{}]", joined(elements));
}

std::optional<std::string> take_line(Words& rest) {
  Words size, text, count;
  if (!take(rest, 1, size) || !take(rest, ceil_div<std::size_t>(size[0], 4), text) || !take(rest, 1, count))
    return std::nullopt;
  const auto pieces = split_at_placeholders({reinterpret_cast<const char*>(text.data()), size[0]});
  if (!pieces || pieces->size() - 1 != count[0]) return std::nullopt;
  std::string line = pieces->front();
  for (const std::string& piece : std::span(*pieces).subspan(1)) {
    const std::optional<std::string> value = take_value(rest);
    if (!value) return std::nullopt;
    line.append(*value).append(piece);
  }
  return line;
}

}  // namespace

std::optional<std::vector<std::string>> split_at_placeholders(std::string_view text) {
  std::vector<std::string> pieces(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter != '{' && letter != '}') {
      pieces.back() += letter;
      continue;
    }
    const std::string_view pair = text.substr(at++, 2);
    if (pair == "{}")
      pieces.emplace_back();
    else if (pair == "{{" || pair == "}}")
      pieces.back() += letter;
    else
      return std::nullopt;
  }
  return pieces;
}

std::vector<std::string> read_lines(std::span<const std::uint32_t> words) {
  std::vector<std::string> lines;
  while (!words.empty()) {
    std::optional<std::string> line = take_line(words);
    if (!line) words = {};
    lines.push_back(std::move(line).value_or("gizgpu: further lines are lost, as a kernel wrote outside its buffers"));
  }
  return lines;
}

}  // namespace giz::ir::print_log
