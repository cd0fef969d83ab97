// Running sums, or products in their place. Where lines are cut into parts, each part starts from the running sum of
// the parts' totals.
#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/lines/run.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

/// The running sums of a vector. Where its elements are separate registers, one chain is the least work.
Value scan_vector(Builder& k, Fold fold, Value vector, bool is_one_register) {
  const int width = vector.elements();
  if (is_one_register) {
    for (int shift = 1; shift < width; shift *= 2) {
      const Value rotated = pack({extract(vector, width - shift, shift), extract(vector, 0, width - shift)});
      vector = select(iota(k, width) >= shift, folded(fold, vector, rotated), vector);
    }
    return vector;
  }
  Value sum;
  return vector_of(width,
                   [&](int i) { return sum = i == 0 ? extract(vector, 0) : folded(fold, sum, extract(vector, i)); });
}

struct ScanKernel {
  Fold fold;
  DType dtype;
  bool in_parts;
  LineSchedule schedule;

  auto operator<=>(const ScanKernel&) const = default;
  [[nodiscard]] std::string name() const { return fold == Fold::sum ? "cumsum" : "cumprod"; }
  [[nodiscard]] Value add(const Value& a, const Value& b) const { return folded(fold, a, b); }
  [[nodiscard]] Team::Sums scan(Team& team, const Value& value, const Value& zero) const {
    return team.scan(value, zero, [this](const Value& a, const Value& b) { return add(a, b); });
  }

  [[nodiscard]] std::string key() const {
    return formatted("giz.{}.{}{}.{}", name(), name_of(dtype), in_parts ? ".parts" : "", schedule.key());
  }

  /// Turns one step of a row into its running sums, and moves `carry` past it.
  void scan_row(Builder& k, Team& team, Team::Values& values, const Variable& carry, const Value& zero) const {
    Team::Values totals;
    for (Value& value : values) {
      value = scan_vector(k, fold, value, schedule.threads == 1);
      totals.push_back(extract(value, schedule.width - 1));
    }
    const Team::Sums sums = scan(team, pack(totals), zero);
    int slot = 0;
    for (Value& value : values) {
      value = add(value, add(carry.get(), extract(sums.before, slot)));
      carry.set(add(carry.get(), extract(sums.total, slot++)));
    }
  }

  /// The same for columns.
  void scan_columns(Team& team, Team::Values& values, const Variable& carry, const Value& zero) const {
    if (schedule.team == 1) {
      for (Value& value : values) {
        value = add(carry.get(), value);
        carry.set(value);
      }
      return;
    }
    for (std::size_t i = 1; i < values.size(); ++i) values[i] = add(values[i - 1], values[i]);
    const Team::Sums sums = scan(team, values.back(), zero);
    const Value before = add(carry.get(), sums.before);
    for (Value& value : values) value = add(before, value);
    carry.set(add(carry.get(), sums.total));
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(name(), schedule.threads, target);
    const Memory result = k.output(sum_dtype(dtype)), lines = k.input(dtype);
    const Memory totals = in_parts ? k.input(partial_dtype(fold, dtype)) : Memory();
    const Scalar neutral = neutral_of(fold, dtype);
    const Value zero = k.constant(working_dtype(dtype), neutral);
    LineFrame frame(k, schedule, target);
    frame.for_each_part([&](const Part& part) {
      // The earlier parts' total stays out of the carry, whose many roundings are then small.
      const Value earlier = totals ? part.load_number(totals, Per::previous_part, neutral) : zero;
      const Variable carry = k.variable(splat(zero, schedule.columns ? schedule.width : 1));
      part.for_each_loaded_step(lines, neutral, [&](const Step& step, Team::Values values) {
        if (schedule.columns)
          scan_columns(frame.team(), values, carry, zero);
        else
          scan_row(k, frame.team(), values, carry, zero);
        for (std::size_t i = 0; i < step.size(); ++i)
          part.store_dense(result, step[i], totals ? add(cast(values[i], totals.dtype()), earlier) : values[i]);
      });
    });
    return k.finish();
  }
};

}  // namespace

void scan_lines(std::string_view operation, Fold fold, const ArrayData& lines, const ArrayData& result) {
  const LinePlan plan(lines, LineWork::scan);
  const Kernel kernel = find_kernel(lines.gpu, ScanKernel{fold, lines.dtype, plan.parts > 1, plan.schedule});
  if (plan.parts == 1) {
    LineFrame::launch(kernel, plan, lines, {result.buffer, lines.buffer});
    return;
  }
  const ArrayData totals = reduce_parts(operation, {.fold = fold}, plan, lines);
  const Array running = new_array(operation, lines.gpu, totals.dtype, totals.shape);
  scan_lines(operation, fold, totals, data_of(running));
  LineFrame::launch(kernel, plan, lines, {result.buffer, lines.buffer, data_of(running).buffer});
}

}  // namespace giz::tensor
