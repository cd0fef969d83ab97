// An expression is one kernel if its reductions all take the same lines, and a team can have a line to itself. Until it
// is, its first reductions are computed into arrays, which then stand for them as inputs.
#include "tensor/src/lines/fused_plan.hpp"

#include <algorithm>

#include "tensor/src/array/shapes.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/elementwise/trace.hpp"
#include "tensor/src/lines/fused_kernel.hpp"
#include "tensor/src/lines/run.hpp"

namespace giz::tensor {
namespace {

/// Whether the two differ only by sizes of 1 in front.
bool broadcast_alike(const Shape& a, const Shape& b) {
  const auto trimmed = [](const Shape& shape) {
    return std::span(std::ranges::find_if(shape, [](std::int64_t size) { return size != 1; }), shape.end());
  };
  return std::ranges::equal(trimmed(a), trimmed(b));
}

std::span<const std::uint32_t> operands_of(const Node& node) {
  return {node.operands.data(), info_of(node.operation).operands};
}

class FusedPlan {
 public:
  FusedPlan(const BoundExpression& bound, List<Array> inputs)
      : gpu_(data_of(inputs[0]).gpu), inputs_(inputs.begin(), inputs.end()), numbers_(bound.parameters) {
    nodes_.reserve(bound.expression->nodes().size());
    facts_.reserve(nodes_.capacity());
    for (const Node& node : bound.expression->nodes()) add(node);
    if (outputs_.empty())
      outputs_.push_back({static_cast<std::uint32_t>(nodes_.size() - 1), bound.expression->result()});
  }

  [[nodiscard]] std::vector<Array> run() {
    std::vector<Array> results;
    results.reserve(outputs_.size());
    while (true) {
      const Nodes needed = nodes_under(outputs_);
      if (const std::optional<FusedLines> lines = lines_for_one_kernel(needed)) {
        for (const auto& [node, dtype] : outputs_) results.push_back(new_array("fuse", gpu_, dtype, shape_of(node)));
        const Piece piece = piece_for(outputs_, true);
        run_fused_lines(piece.bound, *lines, piece.inputs, results);
        return results;
      }
      const std::vector<Output> reductions = first_reductions(needed);
      if (reductions.empty()) break;
      store_reductions(reductions);
    }
    for (const Output& output : outputs_) {
      Facts& facts = facts_[output.node];
      const Node& node = nodes_[output.node];
      const bool is_done = node.dtype == output.dtype && std::exchange(facts.is_stored, false);
      results.push_back(is_done ? inputs_[node.immediate] : compute(output));
    }
    return results;
  }

 private:
  using Nodes = std::vector<std::uint32_t>;

  struct Facts {
    Shape shape = {};
    /// Of a reduction.
    AxisSet axes = {};
    /// It reads an array that was made here, and that no result is yet.
    bool is_stored = false;
  };

  /// Some outputs as an expression of their own.
  struct Piece {
    BoundExpression bound;
    std::vector<Array> inputs;
  };

  [[nodiscard]] const Shape& shape_of(std::uint32_t node) const { return facts_[node].shape; }
  [[nodiscard]] const Shape& operand_shape(std::uint32_t node) const { return shape_of(nodes_[node].operands[0]); }
  [[nodiscard]] bool reduce_alike(std::uint32_t a, std::uint32_t b) const {
    return facts_[a].axes == facts_[b].axes && operand_shape(a) == operand_shape(b);
  }

  void add(Node node) {
    const std::string_view name = info_of(node.operation).name;
    Facts facts;
    if (node.operation == Operation::input) {
      facts.shape = data_of(inputs_[node.immediate]).shape;
    } else if (node.operation == Operation::output) {
      outputs_.push_back({node.operands[0], node.dtype});
    } else if (is_reduction(node.operation)) {
      // The kernel does not depend on how the axes were named.
      const ReducedAxes along = ReducedAxes::from_immediate(std::exchange(node.immediate, 0));
      const Shape& shape = shape_of(node.operands[0]);
      for (const std::size_t axis : resolve_axes(name, along.axes, shape.size())) facts.axes[axis] = true;
      const std::int64_t length = reduced_shape(shape, ~facts.axes, false).elements();
      if (length == 0 && (node.operation == Operation::max || node.operation == Operation::min))
        throw_usage("{}: `x` has the shape {}, and so no element to choose. Test for an empty array first.", name,
                    shape.to_string());
      if (node.operation == Operation::count) {
        node = {.operation = Operation::parameter, .dtype = node.dtype, .immediate = numbers_.size()};
        numbers_.emplace_back(length);
      } else {
        facts.shape = reduced_shape(shape, facts.axes, along.keep);
      }
    } else {
      for (const std::uint32_t operand : operands_of(node)) {
        const std::optional<Shape> shape = broadcast_together(facts.shape, shape_of(operand));
        if (!shape)
          throw_usage(
              "fuse: the operands of {} have the shapes {} and {}, which do not broadcast. Does a reduction need "
              "`keep`?",
              name, facts.shape.to_string(), shape_of(operand).to_string());
        facts.shape = *shape;
      }
    }
    nodes_.push_back(node);
    facts_.push_back(facts);
  }

  /// In order.
  [[nodiscard]] Nodes nodes_under(List<Output> outputs) const {
    std::vector<bool> needed(nodes_.size());
    for (const Output& output : outputs) needed[output.node] = true;
    Nodes under;
    under.reserve(nodes_.size());
    for (auto at = static_cast<std::uint32_t>(nodes_.size()); at-- > 0;) {
      if (!needed[at]) continue;
      under.push_back(at);
      for (const std::uint32_t operand : operands_of(nodes_[at])) needed[operand] = true;
    }
    std::ranges::reverse(under);
    return under;
  }

  [[nodiscard]] Piece piece_for(List<Output> outputs, bool on_lines) const {
    Piece piece;
    std::vector<Node> nodes;
    std::vector<DType> dtypes;
    Nodes moved_to(nodes_.size());
    for (const std::uint32_t at : nodes_under(outputs)) {
      moved_to[at] = static_cast<std::uint32_t>(nodes.size());
      Node& node = nodes.emplace_back(nodes_[at]);
      for (std::size_t i = 0; i < operands_of(node).size(); ++i) node.operands[i] = moved_to[node.operands[i]];
      if (node.operation != Operation::input) continue;
      piece.inputs.push_back(inputs_[std::exchange(node.immediate, dtypes.size())]);
      dtypes.push_back(node.dtype);
    }
    std::vector<Output> moved;
    for (const auto& [node, dtype] : outputs) moved.push_back({moved_to[node], dtype});
    const DType dtype = on_lines ? append_outputs(nodes, moved) : outputs[0].dtype;
    piece.bound = Expression::bind(dtypes, nodes, static_cast<std::uint32_t>(nodes.size() - 1), dtype, numbers_);
    return piece;
  }

  [[nodiscard]] bool fits_buffers(const Nodes& needed, std::size_t results) const {
    const auto is_input = [&](std::uint32_t at) { return nodes_[at].operation == Operation::input; };
    return static_cast<std::size_t>(std::ranges::count_if(needed, is_input)) + results <= max_inputs(gpu_) + 1;
  }

  [[nodiscard]] FusedLines lines_for(const Nodes& needed, List<Output> outputs, const Shape& shape, AxisRun run,
                                     LineWork work) const {
    DType widest = DType::u8;
    const auto meet = [&](DType dtype) { widest = size_of(dtype) > size_of(widest) ? dtype : widest; };
    // A row's own numbers are not moved as vectors.
    const bool has_columns = run.lines_of(shape)[2] > 1;
    for (const auto& [node, dtype] : outputs)
      if (has_columns || broadcast_alike(shape_of(node), shape)) meet(dtype);
    for (const std::uint32_t at : needed)
      if (nodes_[at].operation == Operation::input) meet(nodes_[at].dtype);
    return {gpu_, shape, run, widest, work};
  }

  /// With no reduction, any lines would do. These are the longest rows in which no input is broadcast in part.
  [[nodiscard]] std::optional<FusedLines> lines_for_several_results(const Nodes& needed) const {
    const Shape& shape = shape_of(outputs_[0].node);
    const auto has_shape = [&](const Output& output) { return shape_of(output.node) == shape; };
    if (outputs_.size() == 1 || shape.elements() == 0 || !std::ranges::all_of(outputs_, has_shape)) return std::nullopt;
    AxisRun run = {0, shape.size()};
    for (const std::uint32_t at : needed) {
      if (nodes_[at].operation != Operation::input) continue;
      const Strides strides = broadcast_strides(data_of(inputs_[nodes_[at].immediate]), shape);
      while (!merged_stride(shape, strides, run.first, run.last)) ++run.first;
    }
    return lines_for(needed, outputs_, shape, run, LineWork::reduce);
  }

  [[nodiscard]] std::optional<FusedLines> lines_for_one_kernel(const Nodes& needed) const {
    if (!fits_buffers(needed, outputs_.size())) return std::nullopt;
    const auto reduces = [&](std::uint32_t at) { return is_reduction(nodes_[at].operation); };
    const auto first = std::ranges::find_if(needed, reduces);
    if (first == needed.end()) return lines_for_several_results(needed);
    const Shape& shape = operand_shape(*first);
    if (shape.elements() == 0) return std::nullopt;
    const AxisRun run = longest_run(shape, facts_[*first].axes);
    const Shape kept = reduced_shape(shape, facts_[*first].axes, true);
    if (kept != reduced_shape(shape, run.axes(), true)) return std::nullopt;

    // A result without its reduced axes would broadcast along others than its own lines.
    std::vector<bool> is_shifted(nodes_.size());
    for (const std::uint32_t at : needed) {
      const std::span operands = operands_of(nodes_[at]);
      const auto shifted = [&](std::uint32_t operand) -> bool { return is_shifted[operand]; };
      const auto suits_shifted = [&](std::uint32_t operand) { return shifted(operand) || shape_of(operand).empty(); };
      if (reduces(at)) {
        if (!reduce_alike(at, *first) || shifted(operands[0])) return std::nullopt;
        is_shifted[at] = !broadcast_alike(shape_of(at), kept);
      } else if (std::ranges::any_of(operands, shifted)) {
        if (!std::ranges::all_of(operands, suits_shifted)) return std::nullopt;
        is_shifted[at] = true;
      }
    }
    bool reads_again = std::ranges::count_if(needed, reduces) > 1;
    for (const Output& output : outputs_) {
      if (is_shifted[output.node] || broadcast_alike(shape_of(output.node), kept)) continue;
      if (!broadcast_alike(shape_of(output.node), shape)) return std::nullopt;
      reads_again = true;
    }
    const FusedLines lines =
        lines_for(needed, outputs_, shape, run, reads_again ? LineWork::normalize : LineWork::reduce);
    return lines.plan.parts == 1 ? std::optional(lines) : std::nullopt;
  }

  /// The first reduction, and those like it that wait for no other.
  [[nodiscard]] std::vector<Output> first_reductions(const Nodes& needed) const {
    std::vector<Output> first;
    std::vector<bool> waits(nodes_.size());
    for (const std::uint32_t at : needed) {
      const Node& node = nodes_[at];
      for (const std::uint32_t operand : operands_of(node)) waits[at] = waits[at] || waits[operand];
      if (!is_reduction(node.operation)) continue;
      if (!waits[at] && (first.empty() || reduce_alike(at, first[0].node))) first.push_back({at, carried(node.dtype)});
      waits[at] = true;
    }
    return first;
  }

  [[nodiscard]] Array compute(const Output& output) const {
    Array result = new_array("fuse", gpu_, output.dtype, shape_of(output.node));
    const Piece piece = piece_for({output}, false);
    std::vector<const ArrayData*> inputs;
    inputs.reserve(piece.inputs.size());
    for (const Array& input : piece.inputs) inputs.push_back(&data_of(input));
    run_in_parts(piece.bound, data_of(result), inputs);
    return result;
  }

  void replace(std::uint32_t node, const Array& values) {
    nodes_[node] = {.operation = Operation::input, .dtype = data_of(values).dtype, .immediate = inputs_.size()};
    inputs_.push_back(values.reshape(shape_of(node)));
    facts_[node].is_stored = true;
  }

  void store_reductions(std::vector<Output> reductions) {
    const std::uint32_t first = reductions[0].node;
    const Shape shape = operand_shape(first);
    const AxisSet axes = facts_[first].axes;
    const Shape kept = reduced_shape(shape, axes, true);
    if (shape.elements() == 0) {
      for (const auto& [node, dtype] : reductions)
        replace(node, Array::full(gpu_, dtype, kept, nodes_[node].operation == Operation::prod ? 1 : 0));
      return;
    }
    if (!fits_buffers(nodes_under(reductions), reductions.size())) reductions.resize(1);
    if (const std::uint32_t operand = nodes_[first].operands[0]; !fits_buffers(nodes_under(reductions), 1))
      replace(operand, compute({operand, carried(nodes_[operand].dtype)}));

    const AxisRun run = longest_run(shape, axes);
    const FusedLines lines = lines_for(nodes_under(reductions), reductions, shape, run, LineWork::reduce);
    Shape of_parts = reduced_shape(shape, run.axes(), true);
    if (lines.plan.parts > 1) of_parts[run.last - 1] = lines.plan.parts;
    std::vector<Array> parts;
    parts.reserve(reductions.size());
    for (const Output& reduction : reductions) parts.push_back(new_array("fuse", gpu_, reduction.dtype, of_parts));
    const Piece piece = piece_for(reductions, true);
    run_fused_lines(piece.bound, lines, piece.inputs, parts);
    for (std::size_t i = 0; i < reductions.size(); ++i) {
      const auto [node, dtype] = reductions[i];
      const Array total = of_parts == kept ? parts[i] : new_array("fuse", gpu_, dtype, kept);
      if (of_parts != kept)
        reduce_axes("fuse", {.fold = fold_of(nodes_[node].operation)}, data_of(parts[i]), axes, data_of(total));
      replace(node, total);
    }
  }

  Gpu gpu_;
  std::vector<Array> inputs_;
  std::vector<Scalar> numbers_;
  std::vector<Node> nodes_;
  std::vector<Facts> facts_;  // For each node.
  std::vector<Output> outputs_;
};

}  // namespace

std::vector<Array> run_on_lines(const BoundExpression& bound, List<Array> inputs) {
  return FusedPlan(bound, inputs).run();
}

}  // namespace giz::tensor
