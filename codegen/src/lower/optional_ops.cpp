// The plain forms of operations that a plugin need not have.
#include <algorithm>
#include <cmath>
#include <giz/kernel/math.hpp>
#include <utility>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"

namespace giz::ir {
namespace {

/// A plugin's own form of an operation is only for dtypes that it has.
bool is_native(const Program& program, const Instruction& instruction, const TargetInfo& target) {
  if (!target.ops.has(instruction.op)) return false;
  if (instruction.op == Op::fma)
    return target.has_fused_fma || instruction.immediate == 0 || instruction.type.dtype != DType::f32;
  if (instruction.op == Op::copy_async)
    return target.has_narrow_types() || size_of(program.memories[program.operands_of(instruction)[0]].dtype) >= 4;
  if (instruction.op == Op::atomic_min || instruction.op == Op::atomic_max) return !is_float(instruction.type.dtype);
  if (instruction.op == Op::fast_fma) return target.dtypes.has(instruction.type.dtype);
  return target.dtypes.has(DType::i64) || instruction.type.dtype != DType::i64;
}

/// Whether a copy that began before the operation may as well end after it.
bool may_pass_copies(Op op) {
  return info_of(op).effect <= Effect::reads || op == Op::copy_async || op == Op::set || op == Op::tile_multiply;
}

class PlainForms {
 public:
  PlainForms(const Module& module, const TargetInfo& target) : rewriter_(module), target_(target) {}

  [[nodiscard]] Module run() {
    return rewriter_.run([&](const Instruction& instruction) {
      if (!may_pass_copies(instruction.op)) land_copies();
      return is_native(rewriter_.source(), instruction, target_) ? std::nullopt : replace(instruction);
    });
  }

 private:
  std::optional<Value> replace(const Instruction& instruction) {
    switch (instruction.op) {
      case Op::lane: return lane();
      case Op::subgroup: return builder().thread() / target_.subgroup_size;
      case Op::fast_exp2: return exp2(argument());
      case Op::fast_log2: return log2(argument());
      case Op::fast_reciprocal: return 1 / argument();
      case Op::fast_rsqrt: return 1 / sqrt(argument());
      case Op::fast_tanh: return tanh(argument());
      case Op::fast_fma: return fma(argument(), rewriter_.value(1), rewriter_.value(2));
      case Op::fma: return split_fma();
      case Op::permute_bytes: return permute();
      case Op::dot_bytes: return dot();
      case Op::shuffle:
      case Op::shuffle_xor: return target_.subgroup_size == 1 ? std::optional(argument()) : std::nullopt;
      case Op::subgroup_sum: return reduce(&operator+);
      case Op::subgroup_min: return reduce(&min);
      case Op::subgroup_max: return reduce(&max);
      case Op::atomic_min:
      case Op::atomic_max:
        return is_float(instruction.type.dtype) ? std::optional(float_extreme(instruction.op)) : std::nullopt;
      case Op::copy_async: copy(instruction.immediate); return Value();
      case Op::prefetch:
      case Op::await_multiplies:
      case Op::commit_copies:
      case Op::await_copies:
      case Op::await_grid:
      case Op::publish_shared: return Value();
      default: return std::nullopt;
    }
  }

  Builder& builder() { return rewriter_.builder(); }
  [[nodiscard]] Value argument() const { return rewriter_.value(0); }
  Value lane() { return builder().thread() & (target_.subgroup_size - 1); }

  /// In a full subgroup every lane builds the same tree. In one that the workgroup cuts short, only lane 0's is whole.
  Value reduce(Value (*combine)(Operand, Operand)) {
    const int size = target_.subgroup_size, threads = rewriter_.source().threads;
    const bool ragged = threads % size != 0;
    Value total = argument();
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const Value both = combine(total, shuffle_xor(total, distance));
      total = ragged ? select((builder().thread() ^ distance) < threads, both, total) : both;
    }
    return ragged ? shuffle(total, 0) : total;
  }

  /// It compares bits, which no hardware flushes. Most threads find that they lose, and end after one atomic.
  Value float_extreme(Op op) {
    const giz::Memory memory = rewriter_.memory(rewriter_.source_operand(0));
    const Value index = rewriter_.value(1), x = rewriter_.value(2);
    const bool is_wide = x.dtype() == DType::f64;
    const std::int64_t magnitude = is_wide ? INT64_MAX : INT32_MAX;
    const auto bits_of = [&](const Value& real) { return bitcast(real, is_wide ? DType::i64 : DType::i32); };
    const auto rank_of = [&](const Value& real) {
      const Value bits = bits_of(real), is_nan = (bits & magnitude) > Scalar(HUGE_VAL).bits(x.dtype());
      const Value rising = select(bits < 0, bits ^ magnitude, bits);
      return select(is_nan, magnitude, op == Op::atomic_max ? rising : ~rising);
    };
    const Value rank = rank_of(x);
    // This changes nothing, and reads where a plain load would race.
    const Variable seen = builder().variable(memory.compare_exchange(index, x, x));
    const Variable tries = builder().variable(rank > rank_of(seen.get()));
    builder().loop_while([&] { return tries.get(); },
                         [&] {
                           const Value expected = seen.get(), found = memory.compare_exchange(index, expected, x);
                           const Value found_bits = bits_of(found), failed = found_bits != bits_of(expected);
                           seen.set(found);
                           tries.set(failed & (rank > rank_of(found)));
                         });
    return seen.get();
  }

  /// Dekker's: the factors' halves have 12 bits, so their four products are exact, and give what the whole one lost.
  [[nodiscard]] Value split_fma() const {
    const auto halves = [](const Value& x) {
      const Value high = bitcast(bitcast(x, DType::u32) & 0xFFFFF000, DType::f32);
      return std::pair(high, x - high);
    };
    // A product may overflow where the sum does not.
    const Value b = rewriter_.value(1), is_moderate = abs(argument() * b) < 0x1p127F;
    const auto scaled = [&](const Value& x, float factor) { return select(is_moderate, x, x * factor); };
    const Value a = scaled(argument(), 0.25F), product = a * b;
    const auto [a_high, a_low] = halves(a);
    const auto [b_high, b_low] = halves(b);
    const Value lost = fma(a_low, b_low, fma(a_low, b_high, fma(a_high, b_low, fma(a_high, b_high, -product))));
    const Value sum = product + scaled(rewriter_.value(2), 0.25F);
    // A tiny factor's low half is subnormal, and may count as zero.
    const Value is_whole = (abs(a) >= 0x1p-103F) & (abs(b) >= 0x1p-103F);
    return scaled(select(is_whole & (abs(product) < std::numeric_limits<float>::infinity()), sum + lost, sum), 4);
  }

  [[nodiscard]] Value permute() const {
    const auto byte = [&](int place) {
      const Value number = rewriter_.value(2) >> 4 * place,
                  word = select((number & 4) == 0, argument(), rewriter_.value(1));
      return (word >> (number & 3) * 8 & 0xFF) << 8 * place;
    };
    Value result = byte(0);
    for (const int place : {1, 2, 3}) result = result | byte(place);
    return result;
  }

  [[nodiscard]] Value dot() const {
    Value sum = rewriter_.value(2);
    for (const int shift : {0, 8, 16, 24}) {
      const Value of_a = argument() >> shift & 0xFF;
      sum = sum + of_a * (rewriter_.value(1) << (24 - shift) >> 24);
    }
    return sum;
  }

  void copy(std::int64_t bytes) {
    const giz::Memory to = rewriter_.memory(rewriter_.source_operand(0));
    const giz::Memory from = rewriter_.memory(rewriter_.source_operand(2));
    const auto elements = static_cast<int>(bytes / size_of(from.dtype()));
    constexpr std::size_t most_in_registers = 8;
    if (copies_.size() == most_in_registers) land_copies();
    copies_.push_back({to, rewriter_.value(1), from.load_vector(rewriter_.value(3), elements, rewriter_.value(4), 0)});
  }

  void land_copies() {
    for (const Copy& copy : std::exchange(copies_, {})) copy.to.store_vector(copy.index, copy.loaded);
  }

  /// An async copy that has been loaded. Its store would wait for memory, so it comes as late as it may.
  struct Copy {
    giz::Memory to;
    Value index, loaded;
  };

  Rewriter rewriter_;
  const TargetInfo& target_;
  std::vector<Copy> copies_;
};

}  // namespace

Module lower_optional_ops(const Module& module, const TargetInfo& target) {
  const Program program = module.view();
  const auto is_missing = [&](const Instruction& instruction) { return !is_native(program, instruction, target); };
  return std::ranges::any_of(module.instructions, is_missing) ? PlainForms(module, target).run() : module;
}

Lowered lower_requirements(const Module& module) {
  if (!module.view().uses(Op::require)) return {module, {}};
  Rewriter rewriter(module);
  Builder& builder = rewriter.builder();
  const giz::Memory status = builder.output(DType::u32);
  const Value first_code = builder.scalar(DType::u32);
  Lowered lowered;
  lowered.module = rewriter.run([&](const Instruction& instruction) -> std::optional<Value> {
    if (instruction.op != Op::require) return std::nullopt;
    builder.when(!rewriter.value(0), [&] { status.compare_exchange(0, 0, first_code + lowered.requirements.size()); });
    lowered.requirements.push_back(formatted("{} (kernel `{}`, {})", &module.text[rewriter.source_operand(1)],
                                             module.name, to_string(module.lines[instruction.line])));
    return Value();
  });
  return lowered;
}

}  // namespace giz::ir
