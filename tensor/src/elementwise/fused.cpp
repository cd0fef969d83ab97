// Tracing the body of a Fused, and running it.
#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/elementwise/trace.hpp"
#include "tensor/src/lines/fused_plan.hpp"

namespace giz {

using tensor::Argument;
using tensor::BoundExpression;

namespace detail {

class FusedBody {
 public:
  FusedBody(std::size_t arity, bool captures, FusedFunction body)
      : arity_(arity), captures_(captures), body_(std::move(body)) {}

  /// The body of `fused`, which must take that many inputs.
  static FusedBody& of(std::string_view operation, const Fused& fused, std::size_t inputs) {
    FusedBody* body = ArrayAccess::body(fused);
    if (body == nullptr) throw_usage("{}: the Fused is empty. Make one with fuse(body).", operation);
    if (inputs == 0) throw_usage("{}: the fused expression was given no inputs, but needs at least one.", operation);
    if (body->arity_ != 0 && body->arity_ != inputs)
      throw_usage("{}: the fused expression was given {} inputs, but its body takes {}.", operation, inputs,
                  body->arity_);
    return *body;
  }

  [[nodiscard]] BoundExpression expression(List<DType> inputs) {
    std::unique_lock lock(mutex_);
    for (const BoundExpression& known : traced_)
      if (std::ranges::equal(known.expression->inputs(), inputs)) return known;
    lock.unlock();  // The body is the user's code.
    const auto trace = std::make_shared<tensor::Trace>(captures_);
    BoundExpression traced = trace->run(body_, inputs);
    lock.lock();
    if (!trace->captures()) traced_.push_back(traced);
    return traced;
  }

  /// Inside the body of another Fused, its steps join that one's trace.
  [[nodiscard]] std::vector<Array> inline_on(tensor::Trace& trace, List<Array> stand_ins) const {
    if (captures_) trace.note_captures();
    return body_({stand_ins.data(), stand_ins.size()});
  }

 private:
  std::size_t arity_;
  bool captures_;
  FusedFunction body_;
  std::mutex mutex_;
  std::vector<BoundExpression> traced_;
};

Fused make_fused(std::size_t arity, bool captures, FusedFunction body) {
  return ArrayAccess::make(std::make_shared<FusedBody>(arity, captures, std::move(body)));
}

}  // namespace detail

namespace tensor {

namespace {
// An immediate has a bit for each axis from -8 to 7, and then these two.
constexpr std::int64_t axis_limit = Shape::max_rank;
constexpr std::uint64_t all_axes_bit = 1 << 2 * axis_limit, keep_bit = 2 * all_axes_bit;
}  // namespace

std::uint64_t ReducedAxes::to_immediate(std::string_view operation) const {
  std::uint64_t bits = keep ? keep_bit : 0;
  if (!axes.indices()) return bits | all_axes_bit;
  for (const std::int64_t axis : *axes.indices()) {
    if (axis < -axis_limit || axis >= axis_limit) throw_usage("{}: no array has an axis {}.", operation, axis);
    const std::uint64_t bit = std::uint64_t{1} << (axis + axis_limit);
    if ((bits & bit) != 0)
      throw_usage("{}: axis {} is twice in [{}]. Name each once.", operation, axis, joined(*axes.indices()));
    bits |= bit;
  }
  return bits;
}

ReducedAxes ReducedAxes::from_immediate(std::uint64_t immediate) {
  std::vector<std::int64_t> axes;
  for (std::int64_t axis = -axis_limit; axis < axis_limit; ++axis)
    if ((immediate >> (axis + axis_limit) & 1) != 0) axes.push_back(axis);
  return {(immediate & all_axes_bit) != 0 ? Axes() : Axes(axes), (immediate & keep_bit) != 0};
}

Array trace_reduction(Operation operation, const Argument& x, const ReducedAxes& along) {
  return x->trace->stand_in({.operation = operation,
                             .dtype = x->dtype,
                             .operands = {x->trace->node_of(x)},
                             .immediate = along.to_immediate(info_of(operation).name)});
}

std::uint32_t Trace::add(const Node& node) {
  constexpr std::size_t most_nodes = 16384;
  if (nodes_.size() == most_nodes && !places_.contains(node))
    throw_usage("fuse: the expression has over {} inputs, numbers and operations. Split it into several.", most_nodes);
  const auto [place, is_new] = places_.try_emplace(node, static_cast<std::uint32_t>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  return place->second;
}

std::uint32_t Trace::add_number(const Scalar& number, DType dtype, std::optional<Operation> second_of) {
  constexpr std::size_t most_parameters = 64;
  constexpr double largest_simple_exponent = 8;
  const double value = number.to_double();
  const bool is_simple_power = second_of == Operation::pow && std::abs(value) <= largest_simple_exponent &&
                               (value == std::trunc(value) || std::abs(value) == 0.5);
  // A compiler turns division by such a constant into a multiply, but a captured divisor is likely to change.
  int exponent = 0;
  const bool has_reciprocal = is_integer(dtype) || std::abs(std::frexp(value, &exponent)) == 0.5;
  const bool is_fixed_divisor =
      !captures_ && has_reciprocal &&
      (second_of == Operation::div || second_of == Operation::floor_divide || second_of == Operation::remainder);
  if (is_simple_power || is_fixed_divisor || numbers_.size() == most_parameters)
    return add({.operation = Operation::constant, .dtype = dtype, .immediate = number.bits(carried(dtype))});
  numbers_.push_back(number);
  return add({.operation = Operation::parameter, .dtype = dtype, .immediate = numbers_.size() - 1});
}

Array Trace::stand_in(const Node& node) {
  return make_array({.dtype = node.dtype, .trace = shared_from_this(), .node = add(node)});
}

std::uint32_t Trace::node_of(const Argument& array) const {
  if (array->trace && !array->trace->open_)
    array.refuse("was kept from the body of a fuse that has returned. Only the body's result leaves it.");
  if (array->trace.get() != this)
    array.refuse(
        "is not computed from the inputs of the fuse that is being traced. Pass a captured array as an input.");
  return array->node;
}

BoundExpression Trace::run(const detail::FusedFunction& body, List<DType> inputs) {
  struct Closer {
    Trace& trace;
    ~Closer() { trace.open_ = false; }
  } const closer = {*this};

  std::vector<Array> stand_ins;
  stand_ins.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    stand_ins.push_back(stand_in({.operation = Operation::input, .dtype = inputs[i], .immediate = i}));
  std::vector<Output> outputs;
  for (const Array& returned : body(stand_ins)) {
    const Argument result = Argument::or_traced("fuse", "result", returned);
    outputs.push_back({node_of(result), result->dtype});
  }
  if (outputs.empty()) throw_usage("fuse: the body returned no Array, but must return at least one.");
  if (outputs.size() == 1) return Expression::bind(inputs, nodes_, outputs[0].node, outputs[0].dtype, numbers_);
  const DType dtype = append_outputs(nodes_, outputs);
  return Expression::bind(inputs, nodes_, static_cast<std::uint32_t>(nodes_.size() - 1), dtype, numbers_);
}

BoundExpression expression_of(std::string_view operation, const Fused& fused, List<DType> inputs) {
  BoundExpression bound = detail::FusedBody::of(operation, fused, inputs.size()).expression(inputs);
  if (!bound.expression->is_elementwise())
    throw_usage("{}: the fused expression has a reduction, but must be elementwise here. Call it afterwards.",
                operation);
  return bound;
}

}  // namespace tensor

std::vector<Array> detail::run_fused(const Fused& fused, List<Array> inputs) {
  FusedBody& body = FusedBody::of("fuse", fused, inputs.size());
  const auto input = [&](std::size_t i) {
    return Argument::or_traced("fuse", "inputs", inputs[i], static_cast<int>(i));
  };
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (input(i)->trace) return body.inline_on(*input(i)->trace, inputs);

  const Argument first = input(0);
  boost::container::small_vector<const ArrayData*, 8> arrays;
  boost::container::small_vector<DType, 8> dtypes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Argument array = input(i);
    array.expect_same_device(first);
    arrays.push_back(&*array);
    dtypes.push_back(array->dtype);
  }
  const BoundExpression bound = body.expression(std::span(dtypes.data(), dtypes.size()));
  if (!bound.expression->is_elementwise()) return tensor::run_on_lines(bound, inputs);

  Shape shape;
  for (std::size_t i = 0; i < inputs.size(); ++i) shape = input(i).broadcast_with(shape);
  const Array result = tensor::new_array("fuse", first->gpu, bound.expression->result(), shape);
  tensor::run_in_parts(bound, tensor::data_of(result), std::span(arrays.data(), arrays.size()));
  return {result};
}

Array Fused::operator()(List<Array> inputs) const { return std::move(detail::run_fused(*this, inputs).front()); }

}  // namespace giz
