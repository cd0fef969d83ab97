// 8- and 16-bit integers on targets that have only words. A value is held as a u32 with zeros above its bits, and its
// memory becomes an array of u32.
#include <bit>

#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz::ir {
namespace {

constexpr DTypes narrow = {DType::i8, DType::u8, DType::u16};

/// How the elements of a narrow dtype share a word.
struct Packing {
  int bits, per_word;
  std::uint32_t mask;

  explicit Packing(DType dtype)
      : bits(8 * static_cast<int>(size_of(dtype))), per_word(32 / bits), mask((1U << bits) - 1) {}

  /// The words that hold a vector. The last may be part full.
  [[nodiscard]] std::vector<Value> to_words(const Value& vector) const {
    std::vector<Value> words;
    for (int at = 0; at < vector.elements(); ++at) {
      const Value element = extract(vector, at);
      if (at % per_word == 0)
        words.push_back(element);
      else
        words.back() = words.back() | element << at % per_word * bits;
    }
    return words;
  }

  [[nodiscard]] Value from_words(const std::vector<Value>& words, int count) const {
    std::vector<Value> elements(static_cast<std::size_t>(count));
    for (int at = 0; at < count; ++at) elements[at] = words[at / per_word] >> at % per_word * bits & mask;
    return pack(elements);
  }
};

std::vector<Value> words_of(const Value& held, DType dtype) {
  if (narrow.has(dtype)) return Packing(dtype).to_words(held);
  const Value vector = bitcast(held, DType::u32);
  std::vector<Value> words(static_cast<std::size_t>(vector.elements()));
  for (int at = 0; Value & word : words) word = extract(vector, at++);
  return words;
}

Value reinterpret(const Value& held, DType from, Type to) {
  if (size_of(from) == size_of(to.dtype)) return held;
  const std::vector<Value> words = words_of(held, from);
  return narrow.has(to.dtype) ? Packing(to.dtype).from_words(words, to.elements) : bitcast(pack(words), to.dtype);
}

Value convert(const Value& held, DType from, DType to) {
  const Value number = from == DType::i8 ? bitcast(held << 24, DType::i32) >> 24 : held;
  return narrow.has(to) ? cast(number, DType::u32) & Packing(to).mask : cast(number, to);
}

class NarrowTypes {
 public:
  explicit NarrowTypes(const Module& module) : rewriter_(module), leads_(module.memories.size()) {}

  /// Adds to `widened` the buffers that become words.
  [[nodiscard]] Module run(std::vector<Id>& widened) {
    for (Id row = 0; row < leads_.size(); ++row) {
      Memory& memory = rewriter_.module().memories[row];
      if (!narrow.has(memory.dtype)) continue;
      if (memory.is_buffer()) {
        widened.push_back(memory.parameter);
        leads_[row] = rewriter_.builder().scalar(DType::u32) >> (size_of(memory.dtype) / 2);
      }
      memory.count = ceil_div(memory.count * size_of(memory.dtype), 4);
      memory.dtype = DType::u32;
    }
    return rewriter_.run([&](const Instruction& instruction) { return replace(instruction); });
  }

 private:
  /// An element's word, and the number of bits below it there.
  struct Place {
    Value word, shift;
  };

  std::optional<Value> replace(const Instruction& instruction) {
    const Type type = instruction.type;
    if (info_of(instruction.op).operands.starts_with("Mx") && narrow.has(stored())) return access(instruction);
    if (instruction.op == Op::cast || instruction.op == Op::bitcast) {
      const DType from = rewriter_.source().type_of(rewriter_.source_operand(0)).dtype;
      if (!narrow.has(from) && !narrow.has(type.dtype)) return std::nullopt;
      const Value held = rewriter_.value(0);
      return instruction.op == Op::cast ? convert(held, from, type.dtype) : reinterpret(held, from, type);
    }
    if (!narrow.has(type.dtype)) return std::nullopt;
    return rewriter_.emit(instruction.op, {DType::u32, type.elements}, rewriter_.operands(), instruction.immediate);
  }

  Value access(const Instruction& instruction) {
    if (instruction.op == Op::prefetch) {
      memory().prefetch(place(0).word);
      return {};
    }
    const bool loads = instruction.op == Op::load || instruction.op == Op::load_if;
    const std::optional<Value> when = instruction.operand_count == 4 ? std::optional(rewriter_.value(3)) : std::nullopt;
    const bool whole_words = instruction.immediate >= 4 && (!when || when->elements() == 1);
    if (loads) return whole_words ? load_words(instruction) : load_elements(instruction.type.elements, when);
    if (whole_words) return rewriter_.emit(instruction.op, {}, word_operands(instruction), instruction.immediate);
    store_elements(when);
    return {};
  }

  // Of the current instruction, which is an access.
  [[nodiscard]] DType stored() const { return rewriter_.source().memories[rewriter_.source_operand(0)].dtype; }
  [[nodiscard]] giz::Memory memory() const { return rewriter_.memory(rewriter_.source_operand(0)); }

  [[nodiscard]] Place place(int element) const {
    const Packing packing(stored());
    const Value index = rewriter_.value(1);
    Value position = cast(index, index.dtype() == DType::i64 ? DType::i64 : DType::u32) + element;
    if (const std::optional<Value>& lead = leads_[rewriter_.source_operand(0)])
      position = position + cast(*lead, position.dtype());
    const Value shift = (cast(position, DType::u32) & (packing.per_word - 1)) * packing.bits;
    return {position >> std::countr_zero(static_cast<unsigned>(packing.per_word)), shift};
  }

  /// The operands of the same access in words.
  [[nodiscard]] std::vector<Id> word_operands(const Instruction& instruction) const {
    std::vector<Id> operands = rewriter_.operands();
    operands[1] = Rewriter::id_of(place(0).word);
    if (instruction.op != Op::load) operands[2] = Rewriter::id_of(pack(Packing(stored()).to_words(rewriter_.value(2))));
    return operands;
  }

  [[nodiscard]] Value load_words(const Instruction& instruction) const {
    const Type words = {DType::u32, static_cast<std::uint16_t>(instruction.type.bytes() / 4)};
    const Value loaded = rewriter_.emit(instruction.op, words, word_operands(instruction), instruction.immediate);
    return reinterpret(loaded, DType::u32, instruction.type);
  }

  static Value condition_of(const Value& when, int element) {
    return when.elements() == 1 ? when : extract(when, element);
  }

  [[nodiscard]] Value load_elements(int count, const std::optional<Value>& when) const {
    std::vector<Value> elements;
    for (int at = 0; at < count; ++at) {
      const auto [word, shift] = place(at);
      const Value loaded = when ? memory().load(word, condition_of(*when, at), 0) : memory().load(word);
      elements.push_back(loaded >> shift & Packing(stored()).mask);
    }
    const Value vector = pack(elements);
    return when ? select(*when, vector, rewriter_.value(2)) : vector;
  }

  void store_elements(const std::optional<Value>& when) {
    const Value vector = rewriter_.value(2);
    for (int at = 0; at < vector.elements(); ++at) {
      const auto store = [&] { store_element(place(at), extract(vector, at)); };
      when ? rewriter_.builder().when(condition_of(*when, at), store) : store();
    }
  }

  /// Other threads may be storing the word's other elements, so it is replaced only if it is still as it was read.
  void store_element(const Place& place, const Value& element) {
    const Value kept = ~(Packing(stored()).mask << place.shift), placed = element << place.shift;
    const Variable seen = rewriter_.builder().variable(memory().load(place.word));
    const auto lost_the_race = [&] {
      const Value expected = seen.get(),
                  found = memory().compare_exchange(place.word, expected, (expected & kept) | placed);
      seen.set(found);
      return found != expected;
    };
    rewriter_.builder().loop_while(lost_the_race, [] {});
  }

  Rewriter rewriter_;
  /// For each narrow buffer, the elements of its first word that lie before its start.
  std::vector<std::optional<Value>> leads_;
};

}  // namespace

void lower_narrow_types(Lowered& lowered, const TargetInfo& target) {
  if (target.has_narrow_types || !uses_any(lowered.module, narrow)) return;
  refuse_bulk_access(lowered.module.view(), narrow, target);
  lowered.module = NarrowTypes(lowered.module).run(lowered.word_buffers);
}

}  // namespace giz::ir
