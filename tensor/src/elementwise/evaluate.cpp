// What each elementwise operation means, in the kernel language.
#include <algorithm>
#include <bit>
#include <limits>

#include "codegen/src/math/parts.hpp"
#include "codegen/src/support/fail.hpp"
#include "tensor/src/elementwise/expression.hpp"
#include "tensor/src/elementwise/functions.hpp"
#include "tensor/src/host/elements.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

Value constant_of(Builder& k, const Node& node) {
  const DType dtype = carried(node.dtype);
  if (dtype == DType::f32) return k.constant(dtype, std::bit_cast<float>(static_cast<std::uint32_t>(node.immediate)));
  if (dtype == DType::f64) return k.constant(dtype, std::bit_cast<double>(node.immediate));
  if (is_float8(dtype)) return bitcast(k.constant(DType::u8, node.immediate), dtype);
  if (is_signed_integer(dtype)) return k.constant(dtype, sign_extended(node.immediate, dtype));
  return k.constant(dtype, node.immediate);
}

Value with_sign_of(const Value& magnitude, const Value& sign) {
  return select(bitcast(sign, sign.dtype() == DType::f64 ? DType::i64 : DType::i32) < 0, -magnitude, magnitude);
}

/// C's fmod, which is exact. Each round takes away the divisor times the power of `step` that leaves a whole quotient
/// which the dtype holds. One round serves unless the operands are far apart.
Value truncated_remainder(Builder& k, const Value& a, const Value& b) {
  const std::int64_t step = std::int64_t{1} << traits_of(a.dtype()).fraction_bits;
  const Value defined = abs(a) < infinity && abs(b) > 0;
  const Value divisor = select(defined, abs(b), 1);
  const Variable rest = k.variable(select(defined, abs(a), 0));
  k.loop_while([&] { return any_of(rest >= divisor); },
               [&] {
                 const Variable scaled = k.variable(divisor);
                 k.loop_while([&] { return any_of(scaled * step <= rest); },
                              [&] { scaled.set(select(scaled * step <= rest, scaled * step, scaled)); });
                 // The quotient may have been rounded up to the next whole number.
                 const Value left = math::exact_fma(-trunc(rest / scaled), scaled, rest);
                 rest.set(select(rest < scaled, rest, select(left < 0, left + scaled, left)));
               });
  return select(defined, with_sign_of(rest.get(), a), std::numeric_limits<float>::quiet_NaN());
}

struct Division {
  Value quotient, remainder;
};

/// As NumPy's divmod, signs of zero included.
Division floor_division(Builder& k, const Value& a, const Value& b) {
  if (!is_float(a.dtype())) {
    const Value quotient = a / b, rest = a % b;
    if (!is_signed_integer(a.dtype())) return {quotient, rest};
    const Value too_high = rest != 0 && (rest ^ b) < 0;
    return {select(too_high, quotient - 1, quotient), select(too_high, rest + b, rest)};
  }
  const Value rest = truncated_remainder(k, a, b), zero = k.constant(a.dtype(), 0);
  const Value too_high = rest != 0 && ((rest < 0) ^ (b < 0));
  const Value truncated = (a - rest) / b, nearly_whole = select(too_high, truncated - 1, truncated);
  const Value below = floor(nearly_whole), whole = select(nearly_whole - below > 0.5F, below + 1, below);
  return {select(b == 0, a / b, select(nearly_whole == 0, with_sign_of(zero, a / b), whole)),
          select(rest == 0, with_sign_of(zero, b), select(too_high, rest + b, rest))};
}

Value integer_power(Builder& k, const Value& base, const Value& exponent) {
  const int elements = std::max(base.elements(), exponent.elements());
  const Variable result = k.variable(splat(k.constant(base.dtype(), 1), elements));
  const Variable square = k.variable(splat(base, elements));
  // 1 and -1 are their own reciprocals, so of a negative exponent only the parity matters.
  const Variable bits = k.variable(select(exponent < 0, exponent & 1, exponent));
  k.loop_while([&] { return any_of(bits != 0); },
               [&] {
                 result.set(select((bits & 1) != 0, result * square, result));
                 square.set(square * square);
                 bits.set(bits >> 1);
               });
  if (!is_signed_integer(base.dtype())) return result.get();
  return select(exponent < 0 && base != 1 && base != -1, 0, result);
}

Value unary(Operation operation, const Value& x) {
  const bool real = is_float(x.dtype()), has_sign = real || is_signed_integer(x.dtype());
  switch (operation) {
#define GIZ_CASE(name) \
  case Operation::name: return name(x);
    GIZ_FLOAT_FUNCTIONS(GIZ_CASE)
#undef GIZ_CASE
    case Operation::relu: return max(x, 0);
    case Operation::neg: return -x;
    case Operation::abs: return abs(x);
    // The last form keeps a NaN, and turns -0 into 0 as NumPy does.
    case Operation::sign: return has_sign ? select(x > 0, 1, select(x < 0, -1, abs(x))) : min(x, 1);
    case Operation::floor: return real ? floor(x) : x;
    case Operation::ceil: return real ? ceil(x) : x;
    case Operation::trunc: return real ? trunc(x) : x;
    case Operation::round: return real ? round(x) : x;
    case Operation::logical_not: return !x;
    case Operation::positive: return x;
    case Operation::square: return x * x;
    case Operation::cube: return x * x * x;
    case Operation::reciprocal: return 1 / x;
    // NOLINTBEGIN(misc-redundant-expression)
    case Operation::isnan: return x != x;
    case Operation::isinf: return real ? abs(x) == infinity : x != x;
    case Operation::isfinite: return real ? abs(x) < infinity : x == x;
    // NOLINTEND(misc-redundant-expression)
    case Operation::bitwise_invert: return ~x;
    default: throw_usage("{} is no operation of one operand", info_of(operation).name);
  }
}

Value fast_unary(Operation operation, const Value& x) {
  switch (operation) {
#define GIZ_CASE(name) \
  case Operation::name: return fast_##name(x);
    GIZ_FAST_FUNCTIONS(GIZ_CASE)
#undef GIZ_CASE
    default: return unary(operation, x);
  }
}

Value binary(Builder& k, Operation operation, const Value& a, const Value& b) {
  switch (operation) {
    case Operation::lookup: throw_usage("fuse: lookup serves only a score or mask function of attention.");
    case Operation::add: return a + b;
    case Operation::sub: return a - b;
    case Operation::mul: return a * b;
    case Operation::div: return a / b;
    case Operation::pow: return is_float(a.dtype()) ? pow(a, b) : integer_power(k, a, b);
    case Operation::floor_divide: return floor_division(k, a, b).quotient;
    case Operation::remainder: return floor_division(k, a, b).remainder;
    case Operation::maximum: return max(a, b);
    case Operation::minimum: return min(a, b);
    case Operation::atan2: return atan2(a, b);
    case Operation::hypot: return hypot(a, b);
    case Operation::equal: return a == b;
    case Operation::not_equal: return a != b;
    case Operation::less: return a < b;
    case Operation::less_equal: return a <= b;
    case Operation::greater: return a > b;
    case Operation::greater_equal: return a >= b;
    case Operation::logical_and: return a && b;
    case Operation::logical_or: return a || b;
    case Operation::bitwise_and: return a & b;
    case Operation::bitwise_or: return a | b;
    case Operation::logical_xor:
    case Operation::bitwise_xor: return a ^ b;
    case Operation::bitwise_left_shift: return shifted_left(a, b);
    case Operation::bitwise_right_shift: return shifted_right(a, b);
    case Operation::logaddexp: return log_add_exp(a, b);
    default: throw_usage("{} is no operation of two operands", info_of(operation).name);
  }
}

/// A node with operands, from the values of the nodes before it.
Value step(Builder& k, const Node& node, const std::vector<Value>& values, Accuracy accuracy) {
  // A 16-bit float is widened only where it is used, so that a copy converts nothing.
  Value operands[3];
  for (std::size_t i = 0; i < info_of(node.operation).operands; ++i) {
    const Value& value = values[node.operands[i]];
    operands[i] = cast(value, carried(value.dtype()));
  }
  if (node.operation == Operation::cast) return cast(operands[0], node.dtype);
  if (node.operation == Operation::where) return select(operands[0], operands[1], operands[2]);
  if (node.operation == Operation::clip) return min(max(operands[0], operands[1]), operands[2]);
  // Widening may lose the sign of a NaN.
  if (node.operation == Operation::signbit) return has_sign_bit(values[node.operands[0]]);
  if (node.operation == Operation::copysign) return with_sign_bit_of(operands[0], values[node.operands[1]]);
  if (node.operation == Operation::nextafter)
    return next_toward(cast(operands[0], node.dtype), cast(operands[1], node.dtype));
  if (info_of(node.operation).operands == 2) return binary(k, node.operation, operands[0], operands[1]);
  const bool fast = accuracy == Accuracy::fast && is_half(node.dtype);
  return fast ? fast_unary(node.operation, operands[0]) : unary(node.operation, operands[0]);
}

}  // namespace

Value evaluate_node(Builder& k, Node node, const std::vector<Value>& operands, Accuracy accuracy) {
  node.operands = {0, 1, 2};
  return node.operation == Operation::constant ? constant_of(k, node) : step(k, node, operands, accuracy);
}

Value Expression::evaluate(Builder& k, List<Value> inputs, Accuracy accuracy, List<Value> parameters,
                           const Value& position) const {
  if (inputs.size() != inputs_.size() || parameters.size() != parameters_.size())
    throw_usage("the expression {} was given {} inputs and {} parameters", key_, inputs.size(), parameters.size());
  if (!is_half(result_)) accuracy = Accuracy::exact;

  std::vector<Value> values;
  for (const Node& node : nodes_) {
    switch (node.operation) {
      case Operation::input: values.push_back(inputs[node.immediate]); break;
      case Operation::parameter: values.push_back(parameters[node.immediate]); break;
      case Operation::constant: values.push_back(constant_of(k, node)); break;
      case Operation::position: values.push_back(position); break;
      default: values.push_back(step(k, node, values, accuracy));
    }
  }
  int elements = values.back().elements();
  for (const Value& input : inputs) elements = std::max(elements, input.elements());
  return splat(cast(values.back(), result_), elements);
}

}  // namespace giz::tensor
