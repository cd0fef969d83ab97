#include "plugins/webgpu/src/wgsl/memory.hpp"

#include <algorithm>
#include <bit>

namespace giz::webgpu::wgsl {
namespace {

using ir::Op;
using source::Binding;
using source::Elements;

class Access {
 public:
  Access(source::Body& body, const Storage& storage, const ir::Instruction& instruction)
      : body_(body),
        instruction_(instruction),
        operands_(body.program().operands_of(instruction)),
        array_(storage.array_of(operands_[0])),
        dtype_(body.program().memories[operands_[0]].dtype) {
    const ir::Memory& memory = body.program().memories[operands_[0]];
    const std::string index = formatted("u32({})", body.single(operands_[1]));
    first_word_ = body.define(
        DType::u32, memory.is_buffer() ? formatted("arguments.start{} + {}", memory.parameter, index) : index);
  }

  /// A select would be as safe as a branch, but it waits for the load, and products would lose a seventh of their
  /// speed.
  Elements load() {
    const bool is_masked = instruction_.op == Op::load_if;
    Elements loaded;
    if (is_masked)
      for (const std::string& fallback : body_.elements(operands_[2]))
        loaded.push_back(body_.define(dtype_, fallback, Binding::variable));
    for_each_piece(instruction_.type.elements, [&](int first, int count) {
      std::string piece = read(first, count);
      if (count > 1) {
        const std::string name = body_.fresh_name();
        body_.line("let {} = {};", name, piece);
        piece = name;
      }
      for (int at = 0; at < count; ++at) {
        const std::string value = from_word(count > 1 ? formatted("{}[{}]", piece, at) : piece);
        if (is_masked) {
          body_.line("{} = {};", loaded[first + at], value);
        } else {
          loaded.push_back(body_.define(dtype_, value));
        }
      }
    });
    return loaded;
  }

  void store() {
    const Elements& values = body_.elements(operands_[2]);
    for_each_piece(static_cast<int>(values.size()), [&](int first, int count) {
      Elements words;
      for (int at = first; at < first + count; ++at) words.push_back(to_word(values[at]));
      if (array_.is_atomic) {
        body_.line("atomicStore(&{}, {});", place(first, 1), words[0]);
      } else {
        body_.line("{} = {};", place(first, count),
                   count > 1 ? formatted("{}({})", array_.element_type(), joined(words)) : words[0]);
      }
    });
  }

  /// Gives the old value.
  std::string atomic() {
    const std::string& operand = body_.single(operands_[2]);
    const auto call = [&](std::string_view function) {
      return body_.define(dtype_, from_word(formatted("{}(&{}, {})", function, place(0, 1), to_word(operand))));
    };
    switch (instruction_.op) {
      case Op::atomic_add: return dtype_ == DType::f32 ? update(Op::add, operand) : call("atomicAdd");
      case Op::atomic_min: return dtype_ == array_.word ? call("atomicMin") : update(Op::min, operand);
      case Op::atomic_max: return dtype_ == array_.word ? call("atomicMax") : update(Op::max, operand);
      case Op::atomic_exchange: return call("atomicExchange");
      default: return compare_exchange(to_word(operand), to_word(body_.single(operands_[3])));
    }
  }

 private:
  // An f16 is held as an f32. WGSL's own conversions may drop subnormals.
  [[nodiscard]] std::string to_word(std::string_view value) const {
    if (dtype_ == DType::f16) return formatted("bitcast<vec2<f16>>(pack2x16float(vec2({}))).x", value);
    return reinterpreted(value, dtype_, array_.word);
  }
  [[nodiscard]] std::string from_word(std::string_view word) const {
    if (dtype_ == DType::f16) return formatted("unpack2x16float(bitcast<u32>(vec2({}))).x", word);
    return reinterpreted(word, array_.word, dtype_);
  }

  /// One word, or a whole element of the array.
  [[nodiscard]] std::string place(int first, int count) const {
    const int shift = std::countr_zero(static_cast<unsigned>(array_.width));
    const auto plus = [](const std::string& index, int more) {
      return more == 0 ? index : formatted("({} + {}u)", index, more);
    };
    const std::string word = array_.padded(plus(first_word_, first));
    if (array_.width == 1) return formatted("{}[{}]", array_.name, word);
    if (count > 1 && array_.row_words > 0) return formatted("{}[{} >> {}u]", array_.name, word, shift);
    if (count > 1)
      return formatted("{}[{}]", array_.name, plus(formatted("({} >> {}u)", first_word_, shift), first / count));
    return formatted("{0}[{1} >> {2}u][{1} & {3}u]", array_.name, word, shift, array_.width - 1);
  }

  [[nodiscard]] std::string read(int first, int count) const {
    return array_.is_atomic ? formatted("atomicLoad(&{})", place(first, 1)) : place(first, count);
  }

  /// Calls `move(first, count)` for each piece, under its condition.
  template <class F>
  void for_each_piece(int elements, F move) {
    const int count = words_at_once(body_.program(), instruction_) >= array_.width ? array_.width : 1;
    const Elements conditions = operands_.size() == 4 ? body_.elements(operands_[3]) : Elements();
    std::string_view open_condition;
    for (int first = 0; first < elements; first += count) {
      if (!conditions.empty()) {
        const std::string& condition = conditions[conditions.size() > 1 ? first : 0];
        if (condition != open_condition) {
          if (!open_condition.empty()) body_.close();
          body_.open(formatted("if ({})", condition));
          open_condition = condition;
        }
      }
      move(first, count);
    }
    if (!open_condition.empty()) body_.close();
  }

  /// Tries until the word is replaced, or if `ends_on_mismatch` until it is not as expected. Each try assigns `found`.
  std::string exchange(const std::string& found, const std::string& expected, const std::string& desired,
                       bool ends_on_mismatch) {
    const std::string result = body_.fresh_name();
    body_.open("loop");
    body_.line("let {} = atomicCompareExchangeWeak(&{}, {}, {});", result, place(0, 1), expected, desired);
    body_.line("{} = {}.old_value;", found, result);
    // The weak form may fail for no reason.
    body_.line("if ({}.exchanged{}) {{ break; }}", result,
               ends_on_mismatch ? formatted(" || {} != {}", found, expected) : "");
    body_.close();
    return body_.define(dtype_, from_word(found));
  }

  std::string compare_exchange(const std::string& expected, const std::string& desired) {
    return exchange(body_.define(array_.word, expected, Binding::variable), expected, desired, true);
  }

  /// An atomic that WGSL lacks for this array.
  std::string update(Op op, const std::string& operand) {
    const std::string found = body_.define(array_.word, read(0, 1), Binding::variable);
    return exchange(found, found, to_word(body_.spell(op, dtype_, dtype_, {from_word(found), operand})), false);
  }

  source::Body& body_;
  const ir::Instruction& instruction_;
  ir::Table<ir::Id> operands_;
  const Array& array_;
  DType dtype_;
  std::string first_word_;
};

}  // namespace

std::string reinterpreted(std::string_view word, DType from, DType to) {
  return from == to ? std::string(word) : formatted("bitcast<{}>({})", name_of(to), word);
}

Elements print_memory_access(source::Body& body, const Storage& storage, const ir::Instruction& instruction) {
  Access access(body, storage, instruction);
  switch (instruction.op) {
    case Op::load:
    case Op::load_if: return access.load();
    case Op::store:
    case Op::store_if: access.store(); return {};
    default: return {access.atomic()};
  }
}

}  // namespace giz::webgpu::wgsl
