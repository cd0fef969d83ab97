// The buffer of u32 in which kernels leave what they print. A line carries its own text, so the host keeps no table.
//
// A line is the size of its text in bytes, the text in whole words, and then the operands of `print`: the number of
// values, and for each its type_word and its elements. An element takes one word, or two if it has 8 bytes.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace giz::ir::print_log {

/// The words before the lines. `claimed` passes `capacity` once a line has not fitted; `filled` counts those that did.
enum Header : std::uint8_t { claimed, filled, dropped_low, dropped_high, header_words };

/// In words.
inline constexpr std::uint32_t capacity = 1 << 18;
/// Of one line.
inline constexpr std::size_t most_text_bytes = 1024, most_value_words = 1024;

/// Its dtype is boolean, or one of dtypes::numbers.
[[nodiscard]] constexpr std::int32_t type_word(Type type) { return type.elements << 8 | static_cast<int>(type.dtype); }

/// The text before, between and after the `{}`, with `{{` and `}}` made single. Nothing if another brace stands alone.
[[nodiscard]] std::optional<std::vector<std::string>> split_at_placeholders(std::string_view text);

/// The lines in the filled words. Where a kernel has damaged them, the last line says so.
[[nodiscard]] std::vector<std::string> read_lines(std::span<const std::uint32_t> words);

}  // namespace giz::ir::print_log
