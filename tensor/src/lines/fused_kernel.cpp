// A team passes over its line once for each reduction, and once more to store. A line that one step covers stays in
// registers; a longer one is read again, from a cache.
#include "tensor/src/lines/fused_kernel.hpp"

#include "codegen/src/support/text.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"

namespace giz::tensor {
namespace {

constexpr Operation fold_operations[] = {Operation::sum, Operation::max, Operation::min, Operation::prod};

constexpr bool has_bit(std::uint64_t bits, std::uint64_t bit) { return (bits >> bit & 1) != 0; }

struct FusedLinesKernel {
  SharedExpression expression;
  Accuracy accuracy;
  /// The axes that lie outside the lines, merged where every input allows.
  std::size_t outer_rank;
  /// A bit for each input that changes along a line, and for each that changes from column to column.
  std::uint64_t varying, with_columns;
  /// A bit for each result that has all the elements.
  std::uint64_t whole;
  LineSchedule schedule;

  auto operator<=>(const FusedLinesKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.{}.lines{}.{:x}.{:x}.{:x}.{}{}", expression->key(), outer_rank, varying, with_columns, whole,
                     schedule.key(), accuracy == Accuracy::fast ? ".fast" : "");
  }
  [[nodiscard]] Program build(const Target& target) const;
};

/// Evaluates the expression on one part.
class FusedPasses {
 public:
  FusedPasses(Builder& k, const FusedLinesKernel& spec, const Part& part, std::vector<StridedLines> inputs)
      : k_(k), spec_(spec), nodes_(spec.expression->nodes()), part_(part), inputs_(std::move(inputs)) {}

  void run(List<Value> parameters, List<Memory> results) {
    std::vector<std::uint32_t> stored;
    std::vector<Memory> stored_in;
    for (std::size_t result = 0; const Node& node : nodes_) {
      std::optional<Value> value;
      if (node.operation == Operation::input) {
        if (!has_bit(spec_.varying, node.immediate)) value = part_.load_repeated(inputs_[node.immediate]);
      } else if (node.operation == Operation::parameter) {
        value = parameters[node.immediate];
      } else if (is_reduction(node.operation)) {
        value = reduce(node);
      } else if (node.operation != Operation::output) {
        value = compute_once(node);
      } else if (const Memory& memory = results[result]; has_bit(spec_.whole, result++)) {
        stored.push_back(node.operands[0]);
        stored_in.push_back(memory);
      } else {
        part_.store_number(memory,
                           splat(*of_line_[node.operands[0]], spec_.schedule.columns ? spec_.schedule.width : 1));
      }
      of_line_.push_back(value);
    }
    if (stored.empty()) return;
    part_.for_each_step([&](const Step& step) {
      const std::vector<Team::Values> values = evaluate(step, stored);
      for (std::size_t result = 0; result < stored.size(); ++result)
        for (std::size_t slot = 0; slot < step.size(); ++slot)
          part_.store_dense(stored_in[result], step[slot], values[result][slot]);
    });
  }

 private:
  /// Nothing if an operand changes along the line.
  [[nodiscard]] std::optional<Value> compute_once(const Node& node) const {
    std::vector<Value> operands;
    for (std::size_t i = 0; i < info_of(node.operation).operands; ++i) {
      if (!of_line_[node.operands[i]]) return std::nullopt;
      operands.push_back(*of_line_[node.operands[i]]);
    }
    return evaluate_node(k_, node, operands, spec_.accuracy);
  }

  [[nodiscard]] Value reduce(const Node& node) {
    const Fold fold = fold_of(node.operation);
    const DType working = working_dtype(node.dtype);
    const Value total = part_.fold(fold, working, [&](const Step& step) {
      const Value neutral = k_.constant(working, neutral_of(fold, node.dtype));
      const Team::Values values = evaluate(step, {node.operands[0]})[0];
      Team::Values terms;
      for (std::size_t slot = 0; slot < step.size(); ++slot) {
        const Value term = cast(values[slot], working);
        terms.push_back(step[slot].inside ? select(*step[slot].inside, term, neutral) : term);
      }
      return terms;
    });
    return cast(total, carried(node.dtype));
  }

  /// For each of the nodes, a vector for each slot.
  [[nodiscard]] std::vector<Team::Values> evaluate(const Step& step, List<std::uint32_t> wanted) {
    std::vector<Team::Values> fresh;
    std::vector<Team::Values>& known = spec_.schedule.single_step ? held_ : fresh;
    known.resize(of_line_.size());
    const auto value = [&](std::uint32_t node, std::size_t slot) {
      return of_line_[node] ? *of_line_[node] : known[node][slot];
    };

    std::vector<bool> missing(known.size());
    const auto want = [&](std::uint32_t node) { missing[node] = !of_line_[node] && known[node].empty(); };
    for (const std::uint32_t node : wanted) want(node);
    for (std::size_t at = known.size(); at-- > 0;)
      for (std::size_t i = 0; missing[at] && i < info_of(nodes_[at].operation).operands; ++i)
        want(nodes_[at].operands[i]);

    // Inputs are the first nodes, so all loads are under way before any is used.
    for (std::size_t at = 0; at < known.size(); ++at) {
      const Node& node = nodes_[at];
      for (std::size_t slot = 0; missing[at] && slot < step.size(); ++slot) {
        std::vector<Value> operands;
        while (operands.size() < info_of(node.operation).operands)
          operands.push_back(value(node.operands[operands.size()], slot));
        known[at].push_back(node.operation == Operation::input ? part_.load_strided(inputs_[node.immediate], step[slot])
                                                               : evaluate_node(k_, node, operands, spec_.accuracy));
      }
    }
    std::vector<Team::Values> values(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i)
      for (std::size_t slot = 0; slot < step.size(); ++slot)
        values[i].push_back(splat(value(wanted[i], slot), spec_.schedule.width));
    return values;
  }

  Builder& k_;
  const FusedLinesKernel& spec_;
  const std::vector<Node>& nodes_;
  const Part& part_;
  std::vector<StridedLines> inputs_;
  /// For each node so far, its value if that is one for the whole line.
  std::vector<std::optional<Value>> of_line_;
  std::vector<Team::Values> held_;
};

Program FusedLinesKernel::build(const Target& target) const {
  struct Input {
    Memory memory;
    Value offset, stride;
    std::vector<Value> outer_strides = {};
  };
  Builder k("fused_lines", schedule.threads, target);
  std::vector<Memory> results;
  for (const Node& node : expression->nodes())
    if (node.operation == Operation::output) results.push_back(k.output(node.dtype));
  std::vector<Value> parameters;
  for (const DType dtype : expression->parameters()) parameters.push_back(k.scalar(dtype));
  std::vector<Divisor> outer_sizes;
  for (std::size_t axis = 1; axis < outer_rank; ++axis) outer_sizes.emplace_back(k, schedule.index);
  std::vector<Input> inputs;
  for (const DType dtype : expression->inputs()) {
    Input& input = inputs.emplace_back(Input{k.input(dtype), k.scalar(schedule.index), k.scalar(schedule.index)});
    while (input.outer_strides.size() < outer_rank) input.outer_strides.push_back(k.scalar(schedule.index));
  }
  LineFrame(k, schedule, target).for_each_part([&](const Part& part) {
    const std::vector<Value> outer = coordinates_of(part.outer(), outer_sizes);
    std::vector<StridedLines> lines;
    lines.reserve(inputs.size());
    for (const Input& input : inputs)
      lines.push_back({input.memory, input.offset + offset_of(outer, input.outer_strides), input.stride,
                       has_bit(with_columns, lines.size())});
    FusedPasses(k, *this, part, std::move(lines)).run(parameters, results);
  });
  return k.finish();
}

/// An input in the whole shape, with its steps along a line and from column to column.
struct LineInput {
  ArrayData array;
  std::int64_t stride, column_stride;
};

/// Where it is, if its innermost elements are adjacent or one; else from a copy.
LineInput as_line_input(ArrayData array, const FusedLines& lines) {
  const Shape& shape = lines.shape;
  // Axes in front of the shape's own have size 1.
  for (; array.shape.size() > shape.size(); array.shape = axes_between(array.shape, 1))
    std::shift_left(array.strides.begin(), array.strides.end(), 1);
  ArrayData view = broadcast(array, shape);
  const auto along = merged_stride(shape, view.strides, lines.run.first, lines.run.last);
  const auto across = merged_stride(shape, view.strides, lines.run.last, shape.size());
  if (along && across && (lines.plan.schedule.columns ? *across : *along) <= 1) return {view, *along, *across};
  // The copy spells out only a line, or columns, that are broadcast in part.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool may_repeat = axis < lines.run.first || (axis < lines.run.last ? along : across) == 0;
    if (may_repeat && view.strides[axis] == 0) view.shape[axis] = 1;
  }
  return as_line_input(dense_copy("fuse", view), lines);
}

/// The last axis of each group of outer axes that step evenly in every input, and the groups' sizes.
std::pair<std::vector<std::size_t>, Shape> outer_axes(const FusedLines& lines, const std::vector<LineInput>& inputs) {
  std::vector<std::size_t> lasts;
  Shape sizes;
  for (std::size_t axis = 0; axis < lines.run.first; ++axis) {
    if (lines.shape[axis] == 1) continue;
    const auto continues = [&](const LineInput& input) {
      return input.array.strides[lasts.back()] == input.array.strides[axis] * lines.shape[axis];
    };
    if (lasts.empty() || !std::ranges::all_of(inputs, continues)) {
      lasts.push_back(axis);
      sizes.push_back(1);
    }
    lasts.back() = axis;
    sizes[sizes.size() - 1] *= lines.shape[axis];
  }
  return {lasts, sizes};
}

}  // namespace

Operation operation_of(Fold fold) { return fold_operations[static_cast<std::size_t>(fold)]; }

Fold fold_of(Operation operation) {
  return static_cast<Fold>(std::ranges::find(fold_operations, operation) - std::begin(fold_operations));
}

FusedLines::FusedLines(const Gpu& gpu, const Shape& sizes, AxisRun along, DType widest, LineWork work)
    : shape(sizes), run(along), plan(outline_of(gpu, widest, along.lines_of(sizes)), work) {}

void run_fused_lines(const BoundExpression& bound, FusedLines lines, List<Array> inputs, List<Array> results) {
  const Gpu& gpu = data_of(results[0]).gpu;
  LineSchedule& schedule = lines.plan.schedule;
  std::vector<LineInput> placed;
  for (const Array& input : inputs) {
    const ArrayData& array = placed.emplace_back(as_line_input(data_of(input), lines)).array;
    if (index_dtype(array.offset + array.span()) == DType::i64) schedule.index = DType::i64;
  }
  const auto [outer, outer_sizes] = outer_axes(lines, placed);
  FusedLinesKernel spec = {
      bound.expression, bound.expression->accuracy_on(gpu), std::max<std::size_t>(outer.size(), 1), 0, 0, 0, {}};

  std::vector<Buffer> buffers;
  for (const Array& result : results) {
    if (data_of(result).shape.elements() == lines.shape.elements()) spec.whole |= std::uint64_t{1} << buffers.size();
    buffers.push_back(data_of(result).buffer);
  }
  std::vector<Scalar> scalars = bound.parameters;
  for (std::size_t axis = 1; axis < outer.size(); ++axis)
    Divisor::append_arguments(scalars, schedule.index, outer_sizes[axis]);
  for (std::uint64_t bit = 1; const auto& [array, stride, column_stride] : placed) {
    if (stride != 0) spec.varying |= bit;
    if (column_stride != 0) spec.with_columns |= bit;
    bit *= 2;
    buffers.push_back(array.buffer);
    scalars.insert(scalars.end(), {array.offset, stride});
    if (outer.empty()) scalars.emplace_back(0);
    std::int64_t starts = schedule.columns ? stride : 0;
    for (const std::size_t axis : outer) {
      scalars.emplace_back(array.strides[axis]);
      starts |= array.strides[axis];
    }
    const bool is_read_in_vectors = schedule.threads > 1 && (schedule.columns ? column_stride : stride) != 0;
    if (is_read_in_vectors &&
        (starts % schedule.width != 0 || array.alignment() < schedule.width * size_of(array.dtype)))
      schedule.whole_vectors = false;
  }
  spec.schedule = schedule;
  LineFrame::launch(find_kernel(gpu, spec), lines.plan, outline_of(gpu, DType::u8, lines.run.lines_of(lines.shape)),
                    buffers, scalars);
}

}  // namespace giz::tensor
