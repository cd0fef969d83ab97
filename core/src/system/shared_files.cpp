// What is the same on every system.
#include "core/src/system/shared_files.hpp"

#include <algorithm>
#include <charconv>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

/// Every number is as wide as the largest, so that one write replaces it.
constexpr int counter_digits = 19;

}  // namespace

std::string GrowingFile::read_from(std::int64_t offset) const {
  std::string text(static_cast<std::size_t>(std::max<std::int64_t>(version_.size - offset, 0)), '\0');
  read_exactly(file_.get(), offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::optional<std::int64_t> SharedCounter::get() const {
  char text[counter_digits];
  if (read_some(file_.get(), 0, std::as_writable_bytes(std::span(text))) != counter_digits) return std::nullopt;
  std::int64_t value = -1;
  const bool is_whole = std::from_chars(text, std::end(text), value).ptr == std::end(text);
  return is_whole && value >= 0 ? std::optional(value) : std::nullopt;
}

void SharedCounter::set(std::int64_t value) {
  const std::string text = formatted("{:0{}}\n", value, counter_digits);
  if (const std::error_code error = write_all(file_.get(), 0, text)) throw_system("write", path_, error);
}

}  // namespace giz::core
