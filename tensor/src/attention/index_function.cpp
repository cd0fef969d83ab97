// A lookup is a chain of nodes, one for each axis, from the table's input node on. The last has the immediate 1.
#include "tensor/src/attention/index_function.hpp"

#include <giz/array/attention.hpp>

#include <algorithm>

#include "tensor/src/elementwise/trace.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz {
namespace tensor::attention {
namespace {

/// What a lookup's last node leads back to: the table's node, and those of its indices.
struct Chain {
  const Node* table;
  std::vector<std::uint32_t> indices = {};
};

Chain chain_of(const Expression& expression, const Node& last) {
  Chain chain = {&last};
  do {
    chain.indices.insert(chain.indices.begin(), chain.table->operands[1]);
    chain.table = &expression.nodes()[chain.table->operands[0]];
  } while (chain.table->operation == Operation::lookup && chain.table->immediate == 0);
  return chain;
}

bool ends_lookup(const Node& node) { return node.operation == Operation::lookup && node.immediate == 1; }

/// Calls `use(input, axes)` for each lookup, and with no axes for each other use of an input.
template <class F>
void for_each_use(const Expression& expression, F use) {
  const std::vector<Node>& nodes = expression.nodes();
  const auto use_whole = [&](const Node& node) {
    if (node.operation == Operation::input) use(node.immediate, 0);
  };
  for (const Node& node : nodes) {
    for (std::size_t at = node.operation == Operation::lookup ? 1 : 0; at < info_of(node.operation).operands; ++at)
      use_whole(nodes[node.operands[at]]);
    if (!ends_lookup(node)) continue;
    const Chain chain = chain_of(expression, node);
    use(chain.table->operation == Operation::input ? chain.table->immediate : 0,
        static_cast<int>(chain.indices.size()));
  }
  use_whole(nodes.back());
}

}  // namespace

IndexFunction trace_index_function(std::string_view operation, std::string_view name, const Gpu& gpu,
                                   const Fused& function, std::size_t scores, List<Array> tables) {
  const auto table_at = [&](std::size_t at) { return Argument(operation, name, tables[at], static_cast<int>(at)); };
  std::vector<DType> inputs(scores, DType::f32);
  inputs.resize(scores + place_indices, DType::i32);
  for (std::size_t at = 0; at < tables.size(); ++at) {
    const Argument table = table_at(at);
    if (!table->gpu.same(gpu)) table.refuse("is on another device. Move it first with `on`.");
    if (table->span() > INT32_MAX) table.refuse("spans {} elements, but the most is 2^31 - 1.", table->span());
    inputs.push_back(table->dtype);
  }
  IndexFunction traced = {expression_of(operation, function, inputs), {tables.begin(), tables.end()}};
  for_each_use(*traced.bound.expression, [&](std::size_t input, int axes) {
    if (input < scores + place_indices) {
      if (axes > 0) throw_usage("{}: the `table` of a lookup must be one of `{}`, as it is given.", operation, name);
      return;
    }
    const Argument table = table_at(input - scores - place_indices);
    if (axes == 0 && table->shape.elements() != 1)
      table.refuse("has the shape {}, but is used as one number. Read it with lookup.", table->shape.to_string());
    if (axes > 0 && (axes != table->rank() || table->span() == 0))
      table.refuse("has the shape {}, but is looked up by {} indices. Give one for each axis, none of them empty.",
                   table->shape.to_string(), axes);
  });
  return traced;
}

int indexed_axes(const Expression& expression, std::size_t input) {
  int most = -1;
  for_each_use(expression, [&](std::size_t used, int axes) { most = used == input ? std::max(most, axes) : most; });
  return most;
}

bool looks_up_by(const Expression& expression, std::size_t input) {
  std::vector<bool> depends;
  for (const Node& node : expression.nodes()) {
    bool does = node.operation == Operation::input && node.immediate == input;
    for (std::size_t at = 0; at < info_of(node.operation).operands; ++at) does = does || depends[node.operands[at]];
    if (does && node.operation == Operation::lookup) return true;
    depends.push_back(does);
  }
  return false;
}

Value IndexCode::element(const Node& lookup, const std::vector<Value>& values) const {
  const Chain chain = chain_of(expression_, lookup);
  const Table& table = tables_[chain.table->immediate - (expression_.inputs().size() - tables_.size())];
  Value places = k_.constant(DType::i32, 0);
  for (std::size_t axis = 0; const auto& [last, stride] : table.axes)
    places = places + max(min(values[chain.indices[axis++]], last), 0) * stride;
  return vector_of(places.elements(), [&](int at) { return table.memory.load(extract(places, at)); });
}

Value IndexCode::evaluate(List<Value> inputs) const {
  std::vector<Value> values;
  const auto value_of = [&](const Node& node) {
    if (node.operation == Operation::parameter) return parameters_[node.immediate];
    if (node.operation == Operation::lookup) return ends_lookup(node) ? element(node, values) : Value();
    if (node.operation == Operation::input) {
      if (node.immediate < inputs.size()) return inputs[node.immediate];
      const Table& table = tables_[node.immediate - inputs.size()];
      return table.memory.load(0);
    }
    std::vector<Value> operands(info_of(node.operation).operands);
    for (std::size_t at = 0; at < operands.size(); ++at) operands[at] = values[node.operands[at]];
    return evaluate_node(k_, node, operands, Accuracy::exact);
  };
  for (const Node& node : expression_.nodes()) values.push_back(value_of(node));
  int elements = 1;
  for (const Value& input : inputs) elements = std::max(elements, input.elements());
  const DType result = expression_.result();
  return splat(cast(values.back(), is_float(result) ? DType::f32 : result), elements);
}

}  // namespace tensor::attention

Array lookup(const Array& table, List<Array> indices) {
  const auto source = tensor::Argument::or_traced("lookup", "table", table);
  if (!source->trace) source.refuse("is no input of a score or mask function. Elsewhere, use take_along or embedding.");
  tensor::Trace& trace = *source->trace;
  Array element = table;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const auto index = tensor::Argument::or_traced("lookup", "indices", indices[axis], static_cast<int>(axis));
    index.expect_dtype(DType::i32);
    element = trace.stand_in(
        {.operation = tensor::Operation::lookup,
         .dtype = source->dtype,
         .operands = {trace.node_of(tensor::Argument::or_traced("lookup", "table", element)), trace.node_of(index)},
         .immediate = axis + 1 == indices.size() ? 1U : 0U});
  }
  return element;
}

}  // namespace giz
