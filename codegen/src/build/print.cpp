// Printing from a kernel.
#include "codegen/src/build/writer.hpp"
#include "codegen/src/ir/print_log.hpp"

namespace giz {
namespace {

/// A value in a dtype that the log holds.
Value printable(const Value& value) {
  const DType dtype = value.dtype();
  if (dtype == DType::boolean || size_of(dtype) >= 4) return value;
  return cast(value, is_float(dtype) ? DType::f32 : DType::i32);
}

}  // namespace

void Builder::print(std::string_view text, List<Operand> values, Location location) {
  const detail::Site site("print", writer_, location);
  if (text.find('\0') != std::string_view::npos) site.fail("its text has a zero byte");
  const auto pieces = ir::print_log::split_at_placeholders(text);
  if (!pieces) site.fail("its text has a brace alone. Write {{}} for a value, and {{{{ or }}}} for a brace");
  if (pieces->size() - 1 != values.size())
    site.fail("its text has {} {{}}, but it was given {} values", pieces->size() - 1, values.size());

  std::vector<ir::Id> words = {site.id(site.constant(DType::i32, values.size()))};
  for (const Operand& operand : values) {
    const Value value = printable(site.value(operand, site.common_type({&operand})));
    words.push_back(site.id(site.constant(DType::i32, ir::print_log::type_word(detail::type_of(value)))));
    for (int element = 0; element < value.elements(); ++element) {
      const Value one = extract(value, element);
      const Value bits = one.dtype() == DType::boolean ? cast(one, DType::i32) : bitcast(one, DType::i32);
      for (int word = 0; word < bits.elements(); ++word) words.push_back(site.id(extract(bits, word)));
    }
    if (words.size() > ir::print_log::most_value_words)
      site.fail("its values take over {} bytes. Print them in several lines", 4 * ir::print_log::most_value_words);
  }
  words.insert(words.begin(), site.add_text(text));
  site.emit(ir::Op::print, {}, words);
}

}  // namespace giz
