// Giving each expression one canonical form, one name and one object.
#include "tensor/src/elementwise/expression.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "codegen/src/support/text.hpp"

namespace giz::tensor {
namespace {

std::vector<Node> needed_by(std::uint32_t root, List<Node> nodes) {
  std::vector<bool> needed(root + 1);
  needed[root] = true;
  for (std::size_t at = root + 1; at-- > 0;)
    for (std::size_t i = 0; needed[at] && i < info_of(nodes[at].operation).operands; ++i)
      needed[nodes[at].operands[i]] = true;

  std::vector<Node> kept;
  std::vector<std::uint32_t> moved_to(root + 1);
  for (std::size_t at = 0; at <= root; ++at) {
    if (!needed[at]) continue;
    moved_to[at] = static_cast<std::uint32_t>(kept.size());
    Node& node = kept.emplace_back(nodes[at]);
    for (std::size_t i = 0; i < info_of(node.operation).operands; ++i) node.operands[i] = moved_to[node.operands[i]];
  }
  return kept;
}

/// "STEP;STEP/INPUT DTYPES/RESULT DTYPE". Inputs and constants are written where they are used, and steps as t0, t1...
std::string spell(List<DType> inputs, const std::vector<Node>& nodes, DType result) {
  std::vector<std::string> names, steps;
  for (const Node& node : nodes) {
    const OperationInfo& info = info_of(node.operation);
    if (node.operation == Operation::input) {
      names.push_back(formatted("x{}", node.immediate));
    } else if (info.operands == 0) {
      names.push_back(formatted("{}.{}.{:x}", info.name, name_of(node.dtype), node.immediate));
    } else {
      std::vector<std::string_view> operands(info.operands);
      for (std::size_t i = 0; i < info.operands; ++i) operands[i] = names[node.operands[i]];
      steps.push_back(formatted("{}.{}({})", info.name, name_of(node.dtype), joined(operands, ",")));
      names.push_back(formatted("t{}", steps.size() - 1));
    }
  }
  std::vector<std::string_view> dtypes(inputs.size());
  std::ranges::transform(inputs, dtypes.begin(), name_of);
  return formatted("{}/{}/{}", steps.empty() ? names.back() : joined(steps, ";"), joined(dtypes, ","), name_of(result));
}

std::string shortened(const std::string& text) {
  constexpr std::size_t longest_key = 80;
  if (text.size() <= longest_key) return text;
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return formatted("fused.{:016x}{:016x}", hash.high64, hash.low64);
}

bool has_fast_form(const Node& node) {
#define GIZ_IS(name) || node.operation == Operation::name
  return is_half(node.dtype) && (false GIZ_FAST_FUNCTIONS(GIZ_IS));
#undef GIZ_IS
}

int cost_of(Operation operation) {
  constexpr int function_cost = 20;
  using enum Operation;
  if (info_of(operation).operands == 0) return 0;
  const bool is_function = info_of(operation).signature == Signature::floats || operation == pow ||
                           operation == floor_divide || operation == remainder;
  return is_function ? function_cost : 1;
}

struct Interned {
  using Key = std::tuple<std::vector<Node>, std::vector<DType>, DType>;
  /// An expression's deleter takes it too.
  std::recursive_mutex mutex;
  std::map<Key, std::weak_ptr<const Expression>, std::less<>> expressions;
  std::set<SharedExpression> kept;
};

Interned& interned() {
  static Interned& table = *new Interned;  // Never destroyed: the destructor of a global may still use arrays.
  return table;
}

}  // namespace

Expression::Expression(List<DType> inputs, std::vector<Node> nodes, DType result, std::string key)
    : inputs_(inputs.begin(), inputs.end()), nodes_(std::move(nodes)), result_(result), key_(std::move(key)) {
  for (const Node& node : nodes_) {
    if (node.operation == Operation::parameter) parameters_.push_back(carried(node.dtype));
    uses_position_ = uses_position_ || node.operation == Operation::position;
    has_fast_form_ = has_fast_form_ || (is_half(result) && has_fast_form(node));
    is_elementwise_ = is_elementwise_ && !is_reduction(node.operation) && node.operation != Operation::output;
    cost_ += cost_of(node.operation);
  }
}

SharedExpression Expression::intern(List<DType> inputs, List<Node> nodes, std::uint32_t root, DType result) {
  Interned& table = interned();
  const Interned::Key key(needed_by(root, nodes), {inputs.begin(), inputs.end()}, result);
  const auto forget = [&table](const Expression* expression) {
    const std::unique_ptr<const Expression> owned(expression);
    const std::lock_guard lock(table.mutex);
    const auto known = table.expressions.find(std::tie(owned->nodes_, owned->inputs_, owned->result_));
    if (known != table.expressions.end() && known->second.expired()) table.expressions.erase(known);
  };
  const std::lock_guard lock(table.mutex);
  std::weak_ptr<const Expression>& known = table.expressions[key];
  if (SharedExpression alive = known.lock()) return alive;
  const std::vector<Node>& kept = std::get<0>(key);
  SharedExpression made(new Expression(inputs, kept, result, shortened(spell(inputs, kept, result))), forget);
  known = made;
  return made;
}

const SharedExpression& Expression::keep_for_good(SharedExpression expression) {
  const std::lock_guard lock(interned().mutex);
  return *interned().kept.insert(std::move(expression)).first;
}

BoundExpression Expression::bind(List<DType> inputs, List<Node> nodes, std::uint32_t root, DType result,
                                 List<Scalar> numbers) {
  std::vector<Node> kept = needed_by(root, nodes);
  std::vector<Scalar> parameters;
  for (Node& node : kept)
    if (node.operation == Operation::parameter)
      parameters.push_back(numbers[std::exchange(node.immediate, parameters.size())]);
  return {intern(inputs, kept, static_cast<std::uint32_t>(kept.size() - 1), result), std::move(parameters)};
}

DType append_outputs(std::vector<Node>& nodes, List<Output> outputs) {
  DType all = outputs[0].dtype;
  std::uint32_t before = outputs[0].node;
  for (const auto& [node, dtype] : outputs) {
    nodes.push_back({.operation = Operation::output, .dtype = dtype, .operands = {node, before}});
    before = static_cast<std::uint32_t>(nodes.size() - 1);
    if (!is_half(dtype)) all = dtype;
  }
  return all;
}

Accuracy Expression::accuracy_on(const Gpu& gpu) const {
  return has_fast_form_ && !gpu.exact() ? Accuracy::fast : Accuracy::exact;
}

}  // namespace giz::tensor
