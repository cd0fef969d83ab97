// A caller's function of a score's place: a fused expression that may look up elements of tables.
#pragma once

#include <vector>

#include "tensor/src/array/data.hpp"
#include "tensor/src/elementwise/expression.hpp"
#include "tensor/src/kernels/parameter_list.hpp"

namespace giz::tensor::attention {

/// The batch, head, query and key.
inline constexpr std::size_t place_indices = 4;

/// Its inputs are `scores` f32, which is one or none, the indices of the place, and the tables.
struct IndexFunction {
  BoundExpression bound;
  std::vector<Array> tables;
};

/// Traces `function`. What is wrong with the tables is a usage error of `operation`, whose argument `name` they are.
[[nodiscard]] IndexFunction trace_index_function(std::string_view operation, std::string_view name, const Gpu& gpu,
                                                 const Fused& function, std::size_t scores, List<Array> tables);

/// The axes by which an expression indexes one of its inputs: 0 if it takes it as it is, and -1 if it does without.
[[nodiscard]] int indexed_axes(const Expression& expression, std::size_t input);

/// Whether one of an expression's lookups has an index that depends on that input.
[[nodiscard]] bool looks_up_by(const Expression& expression, std::size_t input);

/// Such a function in a kernel.
class IndexCode {
 public:
  /// Declares its parameters. `function_of(call)` gives a run's IndexFunction.
  template <class Call, class F>
  IndexCode(Builder& k, ParameterList<Call>& list, const Expression& expression, std::size_t scores, F function_of)
      : k_(k), expression_(expression), tables_(expression.inputs().size() - scores - place_indices) {
    for (std::size_t at = 0; at < tables_.size(); ++at) {
      const std::size_t input = scores + place_indices + at;
      const int rank = indexed_axes(expression, input);
      if (rank < 0) continue;
      const auto table = [=](const Call& call) -> const ArrayData& { return data_of(function_of(call).tables[at]); };
      tables_[at].memory =
          list.input(k, expression.inputs()[input], [=](const Call& call) { return table(call).from_first(); });
      for (int axis = 0; axis < rank; ++axis) {
        const auto last = [=](const Call& call) { return table(call).size(axis) - 1; };
        const auto stride = [=](const Call& call) { return last(call) > 0 ? table(call).stride(axis) : 0; };
        tables_[at].axes.push_back({list.scalar(k, DType::i32, last), list.scalar(k, DType::i32, stride)});
      }
    }
    for (std::size_t at = 0; at < expression.parameters().size(); ++at) {
      parameters_.push_back(list.scalar(k, expression.parameters()[at],
                                        [=](const Call& call) { return function_of(call).bound.parameters[at]; }));
    }
  }

  /// From the inputs before the tables. The result is as long as the longest, and a float is an f32.
  [[nodiscard]] Value evaluate(List<Value> inputs) const;

 private:
  struct TableAxis {
    Value last, stride;
  };
  struct Table {
    Memory memory;
    std::vector<TableAxis> axes;
  };
  [[nodiscard]] Value element(const Node& lookup, const std::vector<Value>& values) const;

  Builder& k_;
  const Expression& expression_;
  std::vector<Table> tables_;
  std::vector<Value> parameters_;
};

}  // namespace giz::tensor::attention
