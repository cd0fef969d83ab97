// Elementwise expressions: what a single operation or a Fused computes, and evaluating that inside any kernel.
#pragma once

#include <giz/array/fused.hpp>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "tensor/src/elementwise/operations.hpp"

namespace giz::tensor {

/// One step of an expression.
struct Node {
  Operation operation = Operation::input;
  /// As the user sees it. The value travels as carried(dtype).
  DType dtype = DType::f32;
  /// Earlier nodes.
  std::array<std::uint32_t, 3> operands = {};
  /// Which input or parameter it is, or a constant's bits in the carried dtype. Parameters come in order, each once.
  std::uint64_t immediate = 0;

  auto operator<=>(const Node&) const = default;
};

enum class Accuracy : std::uint8_t {
  exact,  ///< The same bits on every device.
  fast,   ///< 16-bit steps of a 16-bit result may use the hardware's approximations.
};

class Expression;
using SharedExpression = std::shared_ptr<const Expression>;

/// An expression with the numbers of one run.
struct BoundExpression {
  SharedExpression expression = {};
  std::vector<Scalar> parameters = {};
};

/// Equal expressions are one object, so a SharedExpression can stand in a KernelSpec.
class Expression {
 public:
  /// The value of node `root`, converted to `result`. Nodes that it does not need are dropped.
  [[nodiscard]] static SharedExpression intern(List<DType> inputs, List<Node> nodes, std::uint32_t root, DType result);
  /// For the library's own few, which then last as long as the process.
  [[nodiscard]] static const SharedExpression& keep_for_good(SharedExpression expression);
  /// Interns one in which a parameter's node holds its place in `numbers`.
  [[nodiscard]] static BoundExpression bind(List<DType> inputs, List<Node> nodes, std::uint32_t root, DType result,
                                            List<Scalar> numbers);

  [[nodiscard]] const std::vector<DType>& inputs() const { return inputs_; }
  /// The carried dtypes of the numbers that each run gives.
  [[nodiscard]] const std::vector<DType>& parameters() const { return parameters_; }
  [[nodiscard]] DType result() const { return result_; }
  /// The last one is the root.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] bool uses_position() const { return uses_position_; }
  /// Whether it has one result and no reduction. Only such a one can be evaluated.
  [[nodiscard]] bool is_elementwise() const { return is_elementwise_; }
  /// Roughly the instructions that one element takes, for deciding how far to unroll.
  [[nodiscard]] int cost() const { return cost_; }
  /// Short text without spaces that names it in every process, such as "add.f32(x0,x1)/f32,f32/f32".
  [[nodiscard]] const std::string& key() const { return key_; }

  /// `fast` where that changes the code and the device is not in exact mode.
  [[nodiscard]] Accuracy accuracy_on(const Gpu& gpu) const;

  /// Records the expression in a kernel, and gives its value in result(). Each input is one element or a vector, in its
  /// own dtype; a 16-bit float may come as an f32, which is not rounded. The value is as long as the longest input.
  [[nodiscard]] Value evaluate(Builder& k, List<Value> inputs, Accuracy accuracy, List<Value> parameters = {},
                               const Value& position = {}) const;

 private:
  Expression(List<DType> inputs, std::vector<Node> nodes, DType result, std::string key);

  std::vector<DType> inputs_, parameters_;
  std::vector<Node> nodes_;
  DType result_;
  bool uses_position_ = false, has_fast_form_ = false, is_elementwise_ = true;
  int cost_ = 0;
  std::string key_;
};

/// Records a constant, or one elementwise step from the values of its own operands.
[[nodiscard]] Value evaluate_node(Builder& k, Node node, const std::vector<Value>& operands, Accuracy accuracy);

/// A node whose value is stored, in `dtype`.
struct Output {
  std::uint32_t node;
  DType dtype;
};

/// Appends a node for each, of which the last is the root, and gives the dtype that stands for all of them: a 16-bit
/// float only if they all are.
DType append_outputs(std::vector<Node>& nodes, List<Output> outputs);

/// What `fused` computes from inputs of these dtypes. An empty handle, a wrong number of inputs or a reduction is a
/// usage error of `operation`.
[[nodiscard]] BoundExpression expression_of(std::string_view operation, const Fused& fused, List<DType> inputs);

}  // namespace giz::tensor
