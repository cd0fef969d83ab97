#include "plugins/metal/src/msl/memory.hpp"

#include <algorithm>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/uses.hpp"
#include "codegen/src/support/fail.hpp"
#include "plugins/metal/src/msl/spellings.hpp"

namespace giz::metal::msl {
namespace {

using ir::Op;

/// A load or a store, cut into the pieces that its alignment and its guards let move at once.
class Transfer {
 public:
  Transfer(Body& body, const ir::Instruction& instruction)
      : body_(body),
        operands_(body.program().operands_of(instruction)),
        place_(body.program(), operands_[0], body.single(operands_[1])),
        guards_(operands_.size() == 4 ? body.elements(operands_[3]) : Elements()) {
    if (!guards_.empty() && std::ranges::count(guards_, guards_[0]) == std::ssize(guards_)) guards_.resize(1);
    const std::int64_t size = size_of(dtype());
    const std::int64_t bytes = guards_.size() > 1 ? size : std::clamp<std::int64_t>(instruction.immediate, size, 16);
    // No vector holds eight or sixteen narrow elements, so those travel as words.
    carrier_ = bytes > 4 * size ? DType::u32 : dtype();
    piece_elements_ = static_cast<std::size_t>(bytes / size);
    piece_carriers_ = static_cast<std::size_t>(bytes / size_of(carrier_));
  }

  [[nodiscard]] Elements load(std::size_t count) {
    Elements result;
    if (!guards_.empty())
      for (const std::string& fallback : given())
        result.push_back(body_.define(dtype(), fallback, source::Binding::variable));
    for_each_piece(count, [&](std::size_t first) {
      const Elements carried = scatter(body_, carrier_, piece_carriers_, piece(first));
      for (const std::string& element : repack(body_, carried, carrier_, dtype()))
        guards_.empty() ? result.push_back(element) : body_.line("{} = {};", result[first++], element);
    });
    return result;
  }

  void store() {
    for_each_piece(given().size(), [&](std::size_t first) {
      const auto part = std::span(given()).subspan(first, piece_elements_);
      const Elements carried = repack(body_, {part.begin(), part.end()}, dtype(), carrier_);
      body_.line("{} = {};", piece(first), gather(carrier_, carried));
    });
  }

 private:
  [[nodiscard]] DType dtype() const { return place_.dtype(); }
  /// The stored value, or the fallback.
  [[nodiscard]] const Elements& given() const { return body_.elements(operands_[2]); }

  [[nodiscard]] std::string piece(std::size_t first) const {
    const auto step = static_cast<std::int64_t>(first);
    if (piece_elements_ == 1) return place_.element(step);
    return formatted("*{}", place_.pointer_to(vector_name(carrier_, piece_carriers_), step));
  }

  template <class F>
  void for_each_piece(std::size_t count, F print_piece) {
    const std::size_t under_one_guard = guards_.size() > 1 ? 1 : count;
    for (std::size_t start = 0; start < count; start += under_one_guard) {
      if (!guards_.empty()) body_.open(formatted("if ({})", guards_[start]));
      for (std::size_t first = start; first < start + under_one_guard; first += piece_elements_) print_piece(first);
      if (!guards_.empty()) body_.close();
    }
  }

  Body& body_;
  ir::Table<ir::Id> operands_;
  Place place_;
  Elements guards_;
  DType carrier_ = DType::u32;
  std::size_t piece_elements_ = 1, piece_carriers_ = 1;
};

std::string_view atomic_function(Op op) {
  switch (op) {
    case Op::atomic_add: return "atomic_fetch_add_explicit";
    case Op::atomic_min: return "atomic_fetch_min_explicit";
    case Op::atomic_max: return "atomic_fetch_max_explicit";
    default: return "atomic_exchange_explicit";
  }
}

}  // namespace

std::string memory_name(ir::Id memory) { return formatted("memory{}", memory); }

std::string pointer_type(const ir::Memory& memory, std::string_view pointee) {
  return formatted("{} {}{}*", memory.is_buffer() ? "device" : "threadgroup",
                   memory.space == ir::Space::input ? "const " : "", pointee);
}

std::string Place::element(std::int64_t step) const {
  if (memory_.swizzle == 0)
    return step == 0 ? formatted("{}[{}]", name_, index_) : formatted("({} + {})[{}]", name_, index_, step);
  // The permutation repeats every eight runs, and what stands outside it can become part of the instruction.
  const std::int64_t size = size_of(memory_.dtype), within = step % (8 * memory_.swizzle / size);
  return formatted("{}[swizzled(int({}) + {}, {}) + {}]", name_, index_, within, (memory_.swizzle - 16) / size,
                   step - within);
}

std::string Place::pointer_to(std::string_view pointee, std::int64_t step) const {
  return formatted("reinterpret_cast<{}>(&{})", pointer_type(memory_, pointee), element(step));
}

Elements print_load(Body& body, const ir::Instruction& instruction) {
  return Transfer(body, instruction).load(instruction.type.elements);
}

void print_store(Body& body, const ir::Instruction& instruction) { Transfer(body, instruction).store(); }

Elements print_atomic(Body& body, const ir::Instruction& instruction) {
  const ir::Program& program = body.program();
  const ir::Table<ir::Id> in = program.operands_of(instruction);
  const DType dtype = instruction.type.dtype;
  const std::string place =
      Place(program, in[0], body.single(in[1])).pointer_to(dtype == DType::i32 ? "atomic_int" : "atomic_uint", 0);
  const std::string& x = body.single(in[2]);
  if (dtype == DType::i64) {
    if (is_used(program, body.current()))
      throw_unavailable("{}: kernel `{}` uses the old value of an atomic_add of i64, which Metal adds word by word",
                        ir::to_string(program.lines[instruction.line]), program.name);
    body.line("add_to_words({}, {});", place, x);
    return {};
  }
  const bool is_real = dtype == DType::f32;
  if (is_real && instruction.op == Op::atomic_add)
    return {body.define(dtype, formatted("add_to_float({}, {})", place, x))};
  const auto word = [&](std::size_t at) {
    return is_real ? formatted("as_type<uint>({})", body.single(in[at])) : body.single(in[at]);
  };
  const std::string old =
      instruction.op == Op::compare_exchange
          ? formatted("exchange_if({}, {}, {})", place, word(2), word(3))
          : formatted("{}({}, {}, memory_order_relaxed)", atomic_function(instruction.op), place, word(2));
  return {body.define(dtype, is_real ? formatted("as_type<float>({})", old) : old)};
}

}  // namespace giz::metal::msl
