// i64 on targets that lack it. A value becomes two of u32, and its memory an array of twice as many u32.
#include <unordered_map>

#include "codegen/src/ir/uses.hpp"
#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"
#include "codegen/src/lower/word_pair.hpp"

namespace giz::ir {
namespace {

/// One element as it lies in memory: a vector of two words.
Value words_of(const WordPair& vector, int element) {
  return pack({extract(vector.low, element), extract(vector.high, element)});
}

WordPair from_words(const Value& words) { return {extract(words, 0), extract(words, 1)}; }

/// The vector of `element(0)`, `element(1)` and so on.
template <class F>
WordPair vector_of(int count, F element) {
  std::vector<Value> lows, highs;
  for (int at = 0; at < count; ++at) {
    const WordPair pair = element(at);
    lows.push_back(pair.low);
    highs.push_back(pair.high);
  }
  return {pack(lows), pack(highs)};
}

class WideIntegers {
 public:
  WideIntegers(const Module& module, const TargetInfo& target)
      : rewriter_(module), source_(rewriter_.source()), target_(target) {}

  [[nodiscard]] Module run() {
    for (Memory& memory : rewriter_.module().memories) {
      if (memory.dtype != DType::i64) continue;
      memory.dtype = DType::u32;
      memory.count *= 2;
    }
    return rewriter_.run([&](const Instruction& instruction) { return replace(instruction); });
  }

 private:
  /// A loop that counts in i64 becomes a `while` around a variable.
  struct Counter {
    PairVariable variable;
    WordPair next;
  };

  std::optional<Value> replace(const Instruction& instruction) {
    const auto id = static_cast<Id>(&instruction - source_.instructions.begin());
    if (instruction.op == Op::loop_begin && instruction.type.dtype != DType::i64) loops_.emplace_back();
    if (instruction.op == Op::loop_end) return end_loop();
    if (instruction.type.dtype != DType::i64) return use_pairs(instruction);

    if (instruction.op == Op::variable)
      variables_.emplace(id, PairVariable(rewriter_.builder(), pair(0)));
    else if (instruction.op == Op::atomic_add)
      add_atomically(id);
    else
      pairs_.emplace(id, make_pair(instruction));
    return Value();
  }

  // The current instruction's operands.
  [[nodiscard]] Type type(std::size_t position) const { return source_.type_of(rewriter_.source_operand(position)); }
  [[nodiscard]] const WordPair& pair(std::size_t position) const {
    return pairs_.at(rewriter_.source_operand(position));
  }
  [[nodiscard]] const PairVariable& variable() const { return variables_.at(rewriter_.source_operand(0)); }
  [[nodiscard]] giz::Memory memory() const { return rewriter_.memory(rewriter_.source_operand(0)); }
  [[nodiscard]] bool holds_pairs(std::size_t position) const {
    return source_.memories[rewriter_.source_operand(position)].dtype == DType::i64;
  }

  /// An index, which follows its memory. Such a target's buffers are small, so the upper word is never computed.
  [[nodiscard]] Value index(std::size_t position = 1) const {
    const Value given =
        type(position).dtype == DType::i64 ? cast(pair(position).low, DType::i32) : rewriter_.value(position);
    return holds_pairs(position - 1) ? given << 1 : given;
  }

  [[nodiscard]] Value condition_of(int element) const {
    const Value when = rewriter_.value(3);
    return when.elements() == 1 ? when : extract(when, element);
  }

  /// For an instruction whose result is i64.
  WordPair make_pair(const Instruction& instruction) {
    switch (instruction.op) {
      case Op::constant: return {word(instruction.immediate), word(instruction.immediate >> 32)};
      case Op::scalar: return {scalar_word(0), scalar_word(4)};
      case Op::add: return pair(0) + pair(1);
      case Op::sub: return pair(0) - pair(1);
      case Op::mul: return pair(0) * pair(1);
      case Op::div: return division(&Division::quotient);
      case Op::rem: return division(&Division::remainder);
      case Op::min: return choose(less(pair(0), pair(1)), pair(0), pair(1));
      case Op::max: return choose(less(pair(0), pair(1)), pair(1), pair(0));
      case Op::neg: return -pair(0);
      case Op::abs: return magnitude(pair(0));
      case Op::shift_left: return pair(0) << pair(1).low;
      case Op::shift_right: return pair(0) >> pair(1).low;
      case Op::select: return choose(rewriter_.value(0), pair(1), pair(2));
      case Op::cast: return type(0).dtype == DType::i64 ? pair(0) : to_word_pair(rewriter_.value(0));
      case Op::bitcast: return type(0).dtype == DType::i64 ? pair(0) : from_bits(instruction.type.elements);
      case Op::get: return variable().get();
      case Op::load:
      case Op::load_if: return load(instruction);
      case Op::loop_begin: return begin_loop();
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor:
      case Op::bit_not:
      case Op::splat:
      case Op::pack:
      case Op::extract: return {on_one_half(instruction, &WordPair::low), on_one_half(instruction, &WordPair::high)};
      default: refuse_here(instruction, "");
    }
  }

  /// For any other instruction.
  std::optional<Value> use_pairs(const Instruction& instruction) {
    if (info_of(instruction.op).operands.starts_with("Mx")) return access(instruction);
    if (instruction.operand_count == 0 || !info_of(instruction.op).names_instruction(0) || type(0).dtype != DType::i64)
      return std::nullopt;
    switch (instruction.op) {
      case Op::equal: return equal(pair(0), pair(1));
      case Op::not_equal: return !equal(pair(0), pair(1));
      case Op::less: return less(pair(0), pair(1));
      case Op::less_equal: return !less(pair(1), pair(0));
      case Op::cast: return from_word_pair(pair(0), instruction.type.dtype);
      case Op::bitcast: return to_bits(instruction.type.dtype);
      case Op::set: variable().set(pair(1)); return Value();
      default: refuse_here(instruction, "");
    }
  }

  [[noreturn]] void refuse_here(const Instruction& instruction, std::string_view part) const {
    refuse(source_, instruction.line,
           formatted("uses {}`{}` on i64, which {} lacks", part, info_of(instruction.op).name, target_.arch));
  }

  Value word(std::int64_t bits) { return rewriter_.builder().constant(DType::u32, static_cast<std::uint32_t>(bits)); }

  [[nodiscard]] Value scalar_word(int byte) const {
    return rewriter_.emit(Op::scalar, {DType::u32, 1}, rewriter_.operands(), byte);
  }

  /// The same operation, on the low or the high words of all its operands.
  [[nodiscard]] Value on_one_half(const Instruction& instruction, Value WordPair::* half) const {
    std::vector<Id> operands(instruction.operand_count);
    for (std::size_t at = 0; at < operands.size(); ++at) operands[at] = Rewriter::id_of(pair(at).*half);
    return rewriter_.emit(instruction.op, {DType::u32, instruction.type.elements}, operands, instruction.immediate);
  }

  WordPair division(WordPair Division::* part) {
    return vector_of(type(0).elements, [&](int at) {
      const WordPair a = from_words(words_of(pair(0), at)), b = from_words(words_of(pair(1), at));
      return divide(rewriter_.builder(), a, b).*part;
    });
  }

  [[nodiscard]] WordPair from_bits(int count) const {
    const Value vector = rewriter_.value(0);
    const int each = vector.elements() / count;
    return vector_of(count, [&](int at) { return from_words(bitcast(extract(vector, at * each, each), DType::u32)); });
  }

  [[nodiscard]] Value to_bits(DType dtype) const {
    std::vector<Value> parts(type(0).elements);
    for (int at = 0; Value & part : parts) part = bitcast(words_of(pair(0), at++), dtype);
    return pack(parts);
  }

  [[nodiscard]] WordPair load(const Instruction& instruction) const {
    return vector_of(instruction.type.elements, [&](int at) {
      const Value first = index() + 2 * at;
      if (instruction.op == Op::load) return from_words(memory().load_vector(first, 2));
      const Value otherwise = words_of(pair(2), at);
      return from_words(memory().load_vector(first, 2, condition_of(at), otherwise));
    });
  }

  Value access(const Instruction& instruction) {
    if (holds_pairs(0) && (instruction.op == Op::store || instruction.op == Op::store_if)) {
      for (int at = 0; at < type(2).elements; ++at) {
        const Value first = index() + 2 * at, words = words_of(pair(2), at);
        if (instruction.op == Op::store)
          memory().store_vector(first, words);
        else
          memory().store_vector(first, words, condition_of(at));
      }
      return {};
    }
    std::vector<Id> operands = rewriter_.operands();
    for (std::size_t at = 0; at < operands.size(); ++at)
      if (info_of(instruction.op).letter(at) == 'x') operands[at] = Rewriter::id_of(index(at));
    return rewriter_.emit(instruction.op, instruction.type, operands, instruction.immediate);
  }

  /// Word by word the sum comes out right in the end, but no thread sees a whole old value.
  void add_atomically(Id id) {
    if (is_used(source_, id)) refuse_here(source_.instructions[id], "the result of ");
    const Value first = index(), old = memory().atomic_add(first, pair(2).low);
    const Value high = pair(2).high + cast(old + pair(2).low < old, DType::u32);
    memory().atomic_add(first + 1, high);
  }

  WordPair begin_loop() {
    const PairVariable variable(rewriter_.builder(), pair(0));
    rewriter_.emit(Op::while_begin, {});
    WordPair current = variable.get();
    rewriter_.emit(Op::while_test, {}, {Rewriter::id_of(less(current, pair(1)))});
    loops_.emplace_back(Counter{variable, current + pair(2)});
    return current;
  }

  Value end_loop() {
    const std::optional<Counter> counter = std::move(loops_.back());
    loops_.pop_back();
    if (counter) counter->variable.set(counter->next);
    return rewriter_.emit(counter ? Op::while_end : Op::loop_end, {});
  }

  Rewriter rewriter_;
  const Program& source_;
  const TargetInfo& target_;
  // By the source's instructions.
  std::unordered_map<Id, WordPair> pairs_;
  std::unordered_map<Id, PairVariable> variables_;
  std::vector<std::optional<Counter>> loops_;
};

}  // namespace

Module lower_wide_integers(const Module& module, const TargetInfo& target) {
  if (target.dtypes.has(DType::i64) || !uses_any(module, {DType::i64})) return module;
  refuse_bulk_access(module.view(), {DType::i64}, target);
  return WideIntegers(module, target).run();
}

}  // namespace giz::ir
