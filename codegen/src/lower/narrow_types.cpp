// 8- and 16-bit integers on targets that have only words. A value is held as a u32 with zeros above its bits, and its
// memory becomes an array of u32.
#include <algorithm>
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

// Word `at` of one long number that is shifted by under 32 bits. What crosses over moves in two steps, since a shift by
// 32 would move nothing.

Value shifted_up(const std::vector<Value>& words, std::size_t at, const Value& shift) {
  if (at == 0) return words[0] << shift;
  const Value from_below = words[at - 1] >> 1 >> (shift ^ 31);
  return at < words.size() ? words[at] << shift | from_below : from_below;
}

Value shifted_down(const std::vector<Value>& words, std::size_t at, const Value& shift) {
  const Value own = words[at] >> shift;
  return at + 1 < words.size() ? own | words[at + 1] << 1 << (shift ^ 31) : own;
}

Value convert(const Value& held, DType from, DType to) {
  const Value number = from == DType::i8 ? bitcast(held << 24, DType::i32) >> 24 : held;
  return narrow.has(to) ? cast(number, DType::u32) & Packing(to).mask : cast(number, to);
}

bool moves_whole_words(const Program& program, const Instruction& access) {
  const Table<Id> operands = program.operands_of(access);
  return access.immediate >= 4 && (operands.size() < 4 || program.type_of(operands[3]).elements == 1);
}

/// A matrix unit reads no memory that has atomics, with which parts of words are stored. But it comes with f16 there.
bool is_tile_of_single_halves(const Program& program, Id memory) {
  const auto reads_it = [&](const Product& product) {
    return product.unit.input == DType::f16 && (product.left.memory == memory || product.right.memory == memory);
  };
  const auto stores_part = [&](const Instruction& instruction) {
    return (instruction.op == Op::store || instruction.op == Op::store_if) &&
           program.operands_of(instruction)[0] == memory && !moves_whole_words(program, instruction);
  };
  return std::ranges::any_of(program.products, reads_it) && std::ranges::any_of(program.instructions, stores_part);
}

class NarrowTypes {
 public:
  explicit NarrowTypes(const Module& module) : rewriter_(module), leads_(module.memories.size()) {}

  /// Adds to `widened` the buffers that become words.
  [[nodiscard]] Module run(std::vector<Id>& widened) {
    for (Id row = 0; row < leads_.size(); ++row) {
      Memory& memory = rewriter_.module().memories[row];
      if (!narrow.has(memory.dtype)) continue;
      if (is_tile_of_single_halves(rewriter_.source(), row)) {
        memory.dtype = DType::f16;
        continue;
      }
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

  /// The bits of one word that an access covers, and if they may be none, whether there are any.
  struct Part {
    Value word, mask;
    std::optional<Value> is_reached;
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
      memory().prefetch(place(0).word, static_cast<CacheLevel>(instruction.immediate));
      return {};
    }
    const bool loads = instruction.op == Op::load || instruction.op == Op::load_if;
    if (memory().dtype() == DType::f16) return access_halves(instruction, loads);
    const std::optional<Value> when = instruction.operand_count == 4 ? std::optional(rewriter_.value(3)) : std::nullopt;
    const bool whole_words = moves_whole_words(rewriter_.source(), instruction);
    if (loads) return whole_words ? load_words(instruction) : load_parts(instruction, when);
    if (whole_words) return rewriter_.emit(instruction.op, {}, word_operands(instruction), instruction.immediate);
    store_parts(instruction, when);
    return {};
  }

  Value access_halves(const Instruction& instruction, bool loads) {
    std::vector<Id> operands = rewriter_.operands();
    const auto as_half = [](const Value& word) { return extract(bitcast(word, DType::f16), 0); };
    if (operands.size() > 2) operands[2] = Rewriter::id_of(detail::map_elements(rewriter_.value(2), as_half));
    if (!loads) return rewriter_.emit(instruction.op, {}, operands, instruction.immediate);
    return detail::map_elements(
        rewriter_.emit(instruction.op, {DType::f16, instruction.type.elements}, operands, instruction.immediate),
        [](const Value& half) { return bitcast(splat(half, 2), DType::u32) >> 16; });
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

  /// One for each word that `count` elements may reach, given the instruction's alignment.
  [[nodiscard]] std::vector<Part> parts_of(const Instruction& instruction, int count,
                                           const std::optional<Value>& when) {
    const Packing packing(stored());
    const Value all = splat(rewriter_.builder().constant(DType::u32, packing.mask), count);
    const std::vector<Value> masks = packing.to_words(when ? select(*when, all, 0) : all);
    const std::int64_t most_lead = 4 - std::min<std::int64_t>(instruction.immediate, 4);
    std::vector<Part> parts(static_cast<std::size_t>(ceil_div(most_lead + count * size_of(stored()), 4)));
    for (std::size_t at = 0; at < parts.size(); ++at) {
      const auto [word, shift] = place(static_cast<int>(at) * packing.per_word);
      parts[at] = {word, shifted_up(masks, at, shift), {}};
      if (when || at == masks.size()) parts[at].is_reached = parts[at].mask != 0;
    }
    return parts;
  }

  [[nodiscard]] Value load_parts(const Instruction& instruction, const std::optional<Value>& when) {
    const int count = instruction.type.elements;
    std::vector<Value> words;
    for (const Part& part : parts_of(instruction, count, when))
      words.push_back(part.is_reached ? memory().load(part.word, *part.is_reached, 0) : memory().load(part.word));
    const Value shift = place(0).shift;
    for (std::size_t at = 0; at < words.size(); ++at) words[at] = shifted_down(words, at, shift);
    const Value vector = Packing(stored()).from_words(words, count);
    return when ? select(*when, vector, rewriter_.value(2)) : vector;
  }

  void store_parts(const Instruction& instruction, const std::optional<Value>& when) {
    const Value vector = rewriter_.value(2), shift = place(0).shift;
    const std::vector<Value> words = Packing(stored()).to_words(vector);
    for (std::size_t at = 0; const Part& part : parts_of(instruction, vector.elements(), when)) {
      const Value bits = shifted_up(words, at++, shift);
      const auto store = [&] {
        if (vector.elements() < Packing(stored()).per_word) return store_part(part, bits);
        const Value is_whole = part.mask == UINT32_MAX;
        rewriter_.builder().when(is_whole, [&] { memory().store(part.word, bits); });
        rewriter_.builder().when(!is_whole, [&] { store_part(part, bits); });
      };
      part.is_reached ? rewriter_.builder().when(*part.is_reached, store) : store();
    }
  }

  /// Other threads may be storing the word's other elements, so it is replaced only if it is still as it was read.
  void store_part(const Part& part, const Value& bits) {
    const Value kept = ~part.mask, placed = bits & part.mask;
    const Variable seen = rewriter_.builder().variable(memory().load(part.word));
    const auto lost_the_race = [&] {
      const Value expected = seen.get(),
                  found = memory().compare_exchange(part.word, expected, (expected & kept) | placed);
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
  if (target.has_narrow_types() || !uses_any(lowered.module, narrow)) return;
  refuse_bulk_access(lowered.module.view(), narrow, target);
  lowered.module = NarrowTypes(lowered.module).run(lowered.word_buffers);
}

}  // namespace giz::ir
