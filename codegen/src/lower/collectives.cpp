// Ballots, scans and a workgroup's reductions, from shuffles and workgroup memory.
#include <algorithm>
#include <bit>
#include <map>

#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz::ir {
namespace {

bool needs_plain_form(const Instruction& instruction, const TargetInfo& target) {
  constexpr OpSet collectives =
      OpSet{}.with({Op::ballot, Op::subgroup_scan, Op::workgroup_sum, Op::workgroup_min, Op::workgroup_max});
  if (instruction.op == Op::ballot && 32 * instruction.immediate >= target.subgroup_size) return true;
  return collectives.has(instruction.op) &&
         !(target.ops.has(instruction.op) && target.dtypes.has(instruction.type.dtype));
}

class Collectives {
 public:
  Collectives(const Module& module, const TargetInfo& target)
      : rewriter_(module),
        k_(rewriter_.builder()),
        target_(target),
        size_(target.subgroup_size),
        threads_(module.threads) {}

  [[nodiscard]] Module run() {
    return rewriter_.run([&](const Instruction& instruction) -> std::optional<Value> {
      if (!needs_plain_form(instruction, target_)) return std::nullopt;
      switch (instruction.op) {
        case Op::ballot: return ballot_word(instruction);
        case Op::subgroup_scan: return running_sum();
        case Op::workgroup_sum: return over_workgroup(&operator+);
        case Op::workgroup_min: return over_workgroup(&min);
        default: return over_workgroup(&max);
      }
    });
  }

 private:
  using Combine = Value (*)(Operand, Operand);
  /// How many partial results one thread joins.
  static constexpr int fan_in = 8;

  Value ballot_word(const Instruction& instruction) {
    if (size_ > 64) refuse(rewriter_.source(), instruction.line, "uses `ballot`, which has no room for over 64 lanes");
    if (32 * instruction.immediate >= size_) return k_.constant(DType::u32, 0);
    const Value lane = cast(k_.lane(), DType::u32), is_in_word = lane >> 5 == instruction.immediate;
    const Value bit = cast(rewriter_.value(0) & is_in_word, DType::u32);
    return subgroup_sum(bit << lane);
  }

  Value running_sum() {
    const Value lane = k_.lane();
    Value sum = rewriter_.value(0);
    for (int distance = 1; distance < std::min(size_, threads_); distance *= 2) {
      const Value both = shuffle(sum, lane - distance) + sum;
      sum = select(lane >= distance, both, sum);
    }
    return sum;
  }

  /// Joins the values of each `width` lanes, of which only the places below `count` exist. The first lane's is whole.
  static Value across_lanes(Value total, const Value& place, int count, int width, Combine combine) {
    for (int distance = 1; distance < width; distance *= 2) {
      const Value both = combine(total, shuffle_xor(total, distance));
      total = count % width == 0 ? both : select((place ^ distance) < count, both, total);
    }
    return total;
  }

  /// Joins up to `fan_in` of `count` partial results that lie `stride` apart, from number `first`.
  static Value from_memory(const giz::Memory& partials, const Value& first, int count, int stride, Combine combine) {
    std::vector<Value> values(static_cast<std::size_t>(std::min(count, fan_in)));
    for (int at = 0; Value & value : values) value = partials.load(min(first + at++, count - 1) * stride);
    for (std::size_t distance = 1; distance < values.size(); distance *= 2) {
      for (std::size_t at = 0; at + distance < values.size(); at += 2 * distance) {
        const Value both = combine(values[at], values[at + distance]);
        values[at] = select(first + (at + distance) < count, both, values[at]);
      }
    }
    return values.front();
  }

  Value join_partials(const giz::Memory& partials, int count, Combine combine) {
    if (count <= size_ && threads_ % size_ == 0) {
      const auto width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
      const Value place = k_.lane() & (width - 1);
      return shuffle(across_lanes(partials.load(min(place, count - 1)), place, count, width, combine), 0);
    }
    int stride = 1;
    for (; count > fan_in; count = ceil_div(count, fan_in), stride *= fan_in) {
      const Value first = k_.thread() * fan_in;
      k_.when(first < count, [&] {
        const Value joined = from_memory(partials, first, count, stride, combine);
        partials.store(first * stride, joined);
      });
      k_.barrier();
    }
    return from_memory(partials, k_.constant(DType::i32, 0), count, stride, combine);
  }

  /// Neighbours are joined first, so the tree is the same for every size of subgroup.
  Value over_workgroup(Combine combine) {
    const Value of_subgroup = across_lanes(rewriter_.value(0), k_.thread(), threads_, size_, combine);
    if (threads_ <= size_) return shuffle(of_subgroup, 0);
    const int count = ceil_div(threads_, size_);
    giz::Memory& partials = partials_[of_subgroup.dtype()];
    if (!partials) partials = k_.shared(of_subgroup.dtype(), count);
    k_.when(k_.lane() == 0, [&] { partials.store(k_.subgroup(), of_subgroup); });
    k_.barrier();
    Value total = join_partials(partials, count, combine);
    k_.barrier();  // The next reduction stores there again.
    return total;
  }

  Rewriter rewriter_;
  Builder& k_;
  const TargetInfo& target_;
  const int size_, threads_;
  std::map<DType, giz::Memory> partials_;
};

}  // namespace

Module lower_collectives(Module module, const TargetInfo& target) {
  const auto is_missing = [&](const Instruction& instruction) { return needs_plain_form(instruction, target); };
  if (std::ranges::none_of(module.instructions, is_missing)) return module;
  return Collectives(module, target).run();
}

}  // namespace giz::ir
