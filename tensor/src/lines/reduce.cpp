// Reductions. Where lines are cut into parts, the parts' results are reduced in turn, which makes a tree.
#include "codegen/src/support/text.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/lines/run.hpp"
#include "tensor/src/lines/views.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

using Values = Team::Values;

std::string_view name_of(Fold fold) {
  constexpr std::string_view names[] = {"sum", "max", "min", "prod"};
  return names[static_cast<std::size_t>(fold)];
}

struct ReduceKernel {
  Fold fold;
  Summand summand;
  DType input, output;
  LineSchedule schedule;

  auto operator<=>(const ReduceKernel&) const = default;
  [[nodiscard]] bool has_centres() const { return summand >= Summand::squared_deviation; }

  [[nodiscard]] std::string key() const {
    constexpr std::string_view summands[] = {"", ".squares", ".deviations", ".exponentials"};
    return formatted("giz.{}{}.{}.{}.{}", name_of(fold), summands[static_cast<std::size_t>(summand)],
                     giz::name_of(input), giz::name_of(output), schedule.key());
  }

  [[nodiscard]] Value term(const Part& part, const Memory& lines, const Slot& slot, const Value& centre) const {
    Value x = part.load(lines, slot, neutral_of(summand == Summand::exponential ? Fold::max : fold, input));
    if (summand == Summand::element) return x;
    if (summand == Summand::square) return x * x;
    const Value deviation = x - centre;
    if (summand == Summand::exponential) return exp(deviation);
    return slot.inside ? select(*slot.inside, deviation * deviation, 0) : deviation * deviation;
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(formatted("reduce_{}", name_of(fold)), schedule.threads, target);
    const Memory result = k.output(output), lines = k.input(input);
    const Memory centres = has_centres() ? k.input(working_dtype(input)) : Memory();
    const Value divisor = k.scalar(input == DType::f64 ? input : DType::f32);
    LineFrame(k, schedule, target).for_each_part([&](const Part& part) {
      const Value centre = centres ? part.load_number(centres, Per::line, 0) : Value();
      const Value total = part.fold(fold, working_dtype(input), [&](const Step& step) {
        Values terms;
        for (const Slot& slot : step) terms.push_back(term(part, lines, slot, centre));
        return terms;
      });
      part.store_number(result, fold == Fold::sum && is_float(input) ? total / divisor : total);
    });
    return k.finish();
  }
};

/// Finds the best element of each part, and its index in the line.
struct LocateKernel {
  Fold fold;
  DType input;
  /// The lines are the best elements of parts, and come with their indices.
  bool reads_indices;
  bool writes_values;
  LineSchedule schedule;

  auto operator<=>(const LocateKernel&) const = default;

  [[nodiscard]] std::string key() const {
    return formatted("giz.arg{}.{}{}{}.{}", name_of(fold), giz::name_of(input), reads_indices ? ".indices" : "",
                     writes_values ? ".values" : "", schedule.key());
  }

  /// NaN beats every number, and nothing beats NaN.
  [[nodiscard]] Value beats(const Value& a, const Value& b) const {
    const Value is_no_better = fold == Fold::max ? a <= b : a >= b;
    return is_float(input) ? !is_no_better && b == b : !is_no_better;  // NOLINT(misc-redundant-expression)
  }

  /// Of two pairs of a value and its index.
  [[nodiscard]] Values better(const Values& a, const Values& b) const {
    const Value takes_b = beats(b[0], a[0]) || (b[1] < a[1] && !beats(a[0], b[0]));
    return {select(takes_b, b[0], a[0]), select(takes_b, b[1], a[1])};
  }

  /// The best pair that each element of this thread's vectors has met. Positions count from the start of the part.
  [[nodiscard]] Values search(Builder& k, const Part& part, const Memory& lines, const Memory& indices) const {
    const Scalar worst = neutral_of(fold, input);
    const Value first = indices ? k.constant(DType::i32, INT32_MAX) : part.first_position();
    const Variable best = k.variable(splat(k.constant(working_dtype(input), worst), schedule.width));
    const Variable at = k.variable(splat(first, schedule.width));
    part.for_each_step([&](const Step& step) {
      const Values values = part.load(lines, step, worst);
      Values pair = {best.get(), at.get()};
      for (std::size_t i = 0; i < step.size(); ++i) {
        if (indices) {
          pair = better(pair, {values[i], part.load_dense(indices, step[i], INT32_MAX)});
          continue;
        }
        // Positions only grow, so a tie needs no test.
        const Value takes = beats(values[i], pair[0]);
        pair = {select(takes, values[i], pair[0]), select(takes, step[i].position, pair[1])};
      }
      best.set(pair[0]);
      at.set(pair[1]);
    });
    return {best.get(), indices || schedule.columns ? at.get() : at + iota(k, schedule.width)};
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(formatted("arg{}", name_of(fold)), schedule.threads, target);
    const Memory places = k.output(DType::i32), lines = k.input(input);
    const Memory indices = reads_indices ? k.input(DType::i32) : Memory();
    const Memory values = writes_values ? k.output(working_dtype(input)) : Memory();
    LineFrame frame(k, schedule, target);
    frame.for_each_part([&](const Part& part) {
      const Values best = frame.team().combine(search(k, part, lines, indices),
                                               [&](const Values& a, const Values& b) { return better(a, b); });
      part.store_number(places, indices ? best[1] : best[1] + cast(part.start(), DType::i32));
      if (values) part.store_number(values, best[0]);
    });
    return k.finish();
  }
};

ArrayData new_parts(std::string_view operation, DType dtype, const LinePlan& plan, const ArrayData& lines) {
  const Array parts = new_array(operation, lines.gpu, dtype, {lines.size(0), plan.parts, lines.size(2)});
  return as_lines(operation, data_of(parts), 1);
}

void run_reduction(const Reduction& reduction, const LinePlan& plan, const ArrayData& lines, const ArrayData& result) {
  const ReduceKernel spec = {reduction.fold, reduction.summand, lines.dtype, result.dtype, plan.schedule};
  const Kernel kernel = find_kernel(lines.gpu, spec);
  if (spec.has_centres())
    LineFrame::launch(kernel, plan, lines, {result.buffer, lines.buffer, reduction.centres->buffer},
                      {reduction.divisor});
  else
    LineFrame::launch(kernel, plan, lines, {result.buffer, lines.buffer}, {reduction.divisor});
}

void reduce_as_planned(std::string_view operation, const Reduction& reduction, const LinePlan& plan,
                       const ArrayData& lines, const ArrayData& result) {
  if (plan.parts == 1) return run_reduction(reduction, plan, lines, result);
  const ArrayData parts = reduce_parts(operation, {reduction.fold, reduction.summand, reduction.centres}, plan, lines);
  reduce_lines(operation, {.fold = reduction.fold, .divisor = reduction.divisor}, parts, result);
}

/// With `indices`, the lines are the best elements of earlier parts.
void locate_as_planned(std::string_view operation, Fold fold, const LinePlan& plan, const ArrayData& lines,
                       const ArrayData* indices, const ArrayData& result) {
  const bool is_last = plan.parts == 1;
  const ArrayData places = is_last ? result : new_parts(operation, DType::i32, plan, lines);
  const ArrayData values = is_last ? ArrayData() : new_parts(operation, working_dtype(lines.dtype), plan, lines);
  std::vector<Buffer> buffers = {places.buffer, lines.buffer};
  if (indices != nullptr) buffers.push_back(indices->buffer);
  if (!is_last) buffers.push_back(values.buffer);
  const LocateKernel spec = {fold, lines.dtype, indices != nullptr, !is_last, plan.schedule};
  LineFrame::launch(find_kernel(lines.gpu, spec), plan, lines, buffers);
  if (!is_last) locate_as_planned(operation, fold, LinePlan(values, LineWork::reduce), values, &places, result);
}

}  // namespace

ArrayData reduce_parts(std::string_view operation, const Reduction& reduction, const LinePlan& plan,
                       const ArrayData& lines) {
  ArrayData parts = new_parts(operation, partial_dtype(reduction.fold, lines.dtype), plan, lines);
  run_reduction(reduction, plan, lines, parts);
  return parts;
}

void reduce_lines(std::string_view operation, const Reduction& reduction, const ArrayData& lines,
                  const ArrayData& result) {
  reduce_as_planned(operation, reduction, LinePlan(lines, LineWork::reduce), lines, result);
}

void reduce_axes(std::string_view operation, const Reduction& reduction, const ArrayData& array, AxisSet axes,
                 const ArrayData& result) {
  const AxisRun run = longest_run(array.shape, axes);
  const auto reduce_run = [&](const Reduction& of_run, const ArrayData& numbers) {
    reduce_view(operation, array, run, numbers,
                [&](const ArrayData& lines, const LinePlan& plan, const ArrayData& into) {
                  reduce_as_planned(operation, of_run, plan, lines, into);
                });
  };
  const Shape rest = reduced_shape(array.shape, run.axes(), true);
  if (rest == reduced_shape(array.shape, axes, true)) return reduce_run(reduction, result);
  const Array partial = new_array(operation, array.gpu, partial_dtype(reduction.fold, array.dtype), rest);
  reduce_run({.fold = reduction.fold}, data_of(partial));
  reduce_axes(operation, reduction, data_of(partial), axes, result);
}

void locate_extremes(std::string_view operation, Fold fold, const ArrayData& array, AxisRun run,
                     const ArrayData& result) {
  reduce_view(operation, array, run, result, [&](const ArrayData& lines, const LinePlan& plan, const ArrayData& into) {
    locate_as_planned(operation, fold, plan, lines, nullptr, into);
  });
}

}  // namespace giz::tensor
