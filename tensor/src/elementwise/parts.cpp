// Running an expression whose inputs are more than one kernel can bind.
#include <algorithm>
#include <map>
#include <set>

#include "tensor/src/array/shapes.hpp"
#include "tensor/src/elementwise/run.hpp"

namespace giz::tensor {
namespace {

/// Copies the expression node by node. When a node would need too many inputs, its neediest operand is computed into
/// an array, which is then one input.
class Splitter {
 public:
  Splitter(const BoundExpression& bound, const ArrayData& result, List<const ArrayData*> inputs)
      : bound_(bound), result_(result), inputs_(inputs.begin(), inputs.end()) {}

  void run() {
    for (const Node& node : bound_.expression->nodes()) copies_.push_back(add_within_limit(node));
    run_part(copies_.back(), result_);
  }

 private:
  using Needs = std::set<std::uint64_t>;

  std::uint32_t add(const Node& node, Needs needs) {
    nodes_.push_back(node);
    needs_.push_back(std::move(needs));
    return static_cast<std::uint32_t>(nodes_.size() - 1);
  }

  std::uint32_t add_within_limit(const Node& original) {
    if (original.operation == Operation::input) return add(original, {original.immediate});
    const std::span operands(original.operands.data(), info_of(original.operation).operands);
    // One operation has to fit; if even that does not, the device says so.
    const std::size_t limit = std::max(max_inputs(result_.gpu), operands.size());
    while (true) {
      Node node = original;
      Needs needs;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        node.operands[i] = copies_[operands[i]];
        needs.insert(needs_[node.operands[i]].begin(), needs_[node.operands[i]].end());
      }
      if (needs.size() <= limit) return add(node, std::move(needs));
      const std::uint32_t neediest =
          std::ranges::max(operands, {}, [&](std::uint32_t operand) { return needs_[copies_[operand]].size(); });
      copies_[neediest] = store(copies_[neediest]);
    }
  }

  /// Computes a node into a new input, and gives the node that reads it.
  std::uint32_t store(std::uint32_t root) {
    Shape shape;
    for (const std::uint64_t input : needs_[root]) shape = *broadcast_together(shape, inputs_[input]->shape);
    const DType dtype = carried(nodes_[root].dtype);
    const ArrayData& stored = data_of(stored_.emplace_back(new_array("fuse", result_.gpu, dtype, shape)));
    run_part(root, stored);
    inputs_.push_back(&stored);
    const std::uint64_t input = inputs_.size() - 1;
    return add({.operation = Operation::input, .dtype = dtype, .immediate = input}, {input});
  }

  /// The nodes that `root` needs, in order and numbered afresh. Each part would otherwise go through all the others.
  [[nodiscard]] std::vector<Node> nodes_under(std::uint32_t root) const {
    std::map<std::uint32_t, std::uint32_t> places = {{root, 0}};
    for (auto place = places.end(); place != places.begin();) {
      const Node& node = nodes_[(--place)->first];
      for (std::size_t i = 0; i < info_of(node.operation).operands; ++i) places.emplace(node.operands[i], 0);
    }
    std::vector<Node> nodes;
    for (auto& [from, to] : places) {
      to = static_cast<std::uint32_t>(nodes.size());
      Node& node = nodes.emplace_back(nodes_[from]);
      for (std::size_t i = 0; i < info_of(node.operation).operands; ++i) node.operands[i] = places.at(node.operands[i]);
    }
    return nodes;
  }

  void run_part(std::uint32_t root, const ArrayData& target) const {
    const Needs& needs = needs_[root];
    std::vector<Node> nodes = nodes_under(root);
    for (Node& node : nodes)
      if (node.operation == Operation::input)
        node.immediate = static_cast<std::uint64_t>(std::distance(needs.begin(), needs.find(node.immediate)));
    std::vector<const ArrayData*> inputs;
    std::vector<DType> dtypes;
    for (const std::uint64_t input : needs) {
      inputs.push_back(inputs_[input]);
      dtypes.push_back(inputs_[input]->dtype);
    }
    const auto last = static_cast<std::uint32_t>(nodes.size() - 1);
    const BoundExpression part = Expression::bind(dtypes, nodes, last, target.dtype, bound_.parameters);
    run_elementwise(part.expression, target, inputs, part.parameters);
  }

  const BoundExpression& bound_;
  const ArrayData& result_;
  std::vector<const ArrayData*> inputs_;
  std::vector<Array> stored_;
  std::vector<Node> nodes_;
  std::vector<Needs> needs_;           // The inputs under each of nodes_.
  std::vector<std::uint32_t> copies_;  // For each node of the expression, the one of nodes_ that now stands for it.
};

}  // namespace

void run_in_parts(const BoundExpression& bound, const ArrayData& result, List<const ArrayData*> inputs) {
  if (inputs.size() <= max_inputs(result.gpu))
    run_elementwise(bound.expression, result, inputs, bound.parameters);
  else if (result.span() != 0)
    Splitter(bound, result, inputs).run();
}

}  // namespace giz::tensor
