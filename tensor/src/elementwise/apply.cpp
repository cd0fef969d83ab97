// Single elementwise operations. Each is checked, and then joins a trace or runs as an expression of one step.
#include <giz/array/elementwise.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <optional>
#include <tuple>

#include "codegen/src/support/float_bits.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/elementwise/trace.hpp"

namespace giz {
namespace tensor {
namespace {

constexpr std::size_t max_operands = 3;
constexpr std::size_t dtype_count = std::size(dtype_table);

/// An array or a number, borrowed.
struct Given {
  Given(const Array& given) : array(&given) {}
  Given(const Term& term) : array(ArrayAccess::array(term)), number(ArrayAccess::number(term)) {}

  const Array* array;
  const Scalar* number = nullptr;
};

/// Expressions of one step, by the dtype of their operands and by one more small number. Finding one takes no lock.
class ExpressionTable {
 public:
  template <class F>
  const SharedExpression& find(DType dtype, std::size_t variant, F make) {
    std::atomic<const SharedExpression*>& slot = slots_[static_cast<std::size_t>(dtype)][variant];
    const SharedExpression* expression = slot.load(std::memory_order_acquire);
    if (expression == nullptr) slot.store(expression = &Expression::keep_for_good(make()), std::memory_order_release);
    return *expression;
  }

 private:
  std::atomic<const SharedExpression*> slots_[dtype_count][dtype_count] = {};
};

constinit ExpressionTable expressions[std::size(operation_table)];

ExpressionTable& table_of(Operation operation) { return expressions[static_cast<std::size_t>(operation)]; }

/// The 16-bit float nearest to `number`, as the f32 that carries it.
Scalar rounded_to(DType dtype, const Scalar& number) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(convert_float(number.bits(dtype), dtype, DType::f32)));
}

/// One call of an operation, with its operands checked.
class Call {
 public:
  /// `cast_to` is for Operation::cast.
  Call(Operation operation, List<Given> operands, DType cast_to = DType::f32)
      : operation_(operation), info_(info_of(operation)), first_value_(operation == Operation::where ? 1 : 0) {
    for (std::size_t i = 0; i < info_.operands; ++i) {
      if (operands[i].array != nullptr)
        arrays_[i] = Argument::or_traced(info_.name, name_of_operand(i), *operands[i].array);
      else
        numbers_[i] = *operands[i].number;
    }
    check_dtypes();
    check_numbers();
    result_ = operation == Operation::cast               ? cast_to
              : info_.signature == Signature::comparison ? DType::boolean
                                                         : dtype_;
  }

  /// With `target`, which has the result's shape and dtype, the result is written there.
  [[nodiscard]] Array result(const Array* target = nullptr) const {
    for (const std::optional<Argument>& array : arrays_)
      if (array && (*array)->trace) return add_to(*(*array)->trace);
    return run(target);
  }

 private:
  [[nodiscard]] std::string_view name_of_operand(std::size_t i) const {
    constexpr std::string_view names[max_operands][max_operands] = {
        {"x"}, {"a", "b"}, {"condition", "then", "otherwise"}};
    constexpr std::string_view of_clip[] = {"x", "low", "high"};
    return operation_ == Operation::clip ? of_clip[i] : names[info_.operands - 1][i];
  }
  [[nodiscard]] DType dtype_of_operand(std::size_t i) const { return i < first_value_ ? DType::boolean : dtype_; }

  /// The one array among the values or, of two that differ in dtype, the one that the other should be cast to.
  [[nodiscard]] const Argument* leader() const {
    const auto breadth = [](DType dtype) {
      return std::tuple(is_float(dtype), dtype != DType::boolean, size_of(dtype));
    };
    const Argument* broadest = nullptr;
    for (std::size_t i = first_value_; i < info_.operands; ++i) {
      if (!arrays_[i]) continue;
      const DType dtype = (*arrays_[i])->dtype;
      if (broadest == nullptr || (dtype != (*broadest)->dtype && breadth(dtype) > breadth((*broadest)->dtype)))
        broadest = &*arrays_[i];
    }
    return broadest;
  }

  void check_dtypes() {
    if (operation_ == Operation::where) arrays_[0]->expect_dtype(DType::boolean);
    const Argument* const first = leader();
    if (first == nullptr) {
      if (operation_ != Operation::where)
        throw_usage("{}: both operands are numbers, but one must be an array.", info_.name);
      dtype_ = has_real_number() ? DType::f32 : DType::i32;
      return;
    }
    dtype_ = (*first)->dtype;
    if (info_.signature != Signature::special) first->expect_computable();
    if (info_.signature == Signature::floats || operation_ == Operation::signbit) first->expect_float();
    if (info_.signature == Signature::integers || (info_.signature == Signature::bits && dtype_ != DType::boolean))
      first->expect_integer();
    if (info_.signature == Signature::logic) first->expect_dtype(DType::boolean);
    if (info_.signature == Signature::numbers && dtype_ == DType::boolean) {
      if (has_real_number()) first->expect_float();
      first->expect_number();
    }
    for (std::size_t i = first_value_; i < info_.operands; ++i)
      if (arrays_[i] && &*arrays_[i] != first) arrays_[i]->expect_same_dtype(*first);
  }

  [[nodiscard]] bool has_real_number() const { return std::ranges::any_of(numbers_, &Scalar::is_real); }

  void check_numbers() {
    for (std::size_t i = 0; i < info_.operands; ++i) {
      if (arrays_[i]) continue;
      expect_fits(info_.name, name_of_operand(i), numbers_[i], dtype_);
      // So that an element equals the number that it was made from.
      if (info_.signature == Signature::comparison && is_half(dtype_)) numbers_[i] = rounded_to(dtype_, numbers_[i]);
    }
  }

  [[nodiscard]] Array add_to(Trace& trace) const {
    Node node = {.operation = operation_, .dtype = result_};
    for (std::size_t i = 0; i < info_.operands; ++i) {
      node.operands[i] = arrays_[i]
                             ? trace.node_of(*arrays_[i])
                             : trace.add_number(numbers_[i], dtype_, i == 1 ? std::optional(operation_) : std::nullopt);
    }
    return trace.stand_in(node);
  }

  [[nodiscard]] SharedExpression make_expression() const {
    std::vector<DType> inputs;
    std::vector<Node> nodes;
    std::uint64_t parameters = 0;
    for (std::size_t i = 0; i < info_.operands; ++i) {
      const DType dtype = dtype_of_operand(i);
      if (arrays_[i]) {
        nodes.push_back({.operation = Operation::input, .dtype = dtype, .immediate = inputs.size()});
        inputs.push_back(dtype);
      } else {
        nodes.push_back({.operation = Operation::parameter, .dtype = dtype, .immediate = parameters++});
      }
    }
    nodes.push_back({.operation = operation_, .dtype = result_, .operands = {0, 1, 2}});
    return Expression::intern(inputs, nodes, static_cast<std::uint32_t>(info_.operands), result_);
  }

  [[nodiscard]] Array run(const Array* target) const {
    const Argument& first = arrays_[0] ? *arrays_[0] : *arrays_[1];
    std::array<const ArrayData*, max_operands> inputs = {};
    std::array<Scalar, max_operands> parameters = {0, 0, 0};
    std::size_t input_count = 0, parameter_count = 0, which_are_numbers = 0;
    Shape shape = first->shape;
    for (std::size_t i = 0; i < info_.operands; ++i) {
      if (!arrays_[i]) {
        parameters[parameter_count++] = numbers_[i];
        which_are_numbers |= std::size_t{1} << i;
        continue;
      }
      if (input_count > 0) {
        arrays_[i]->expect_same_device(first);
        shape = arrays_[i]->broadcast_with(shape);
      }
      inputs[input_count++] = &**arrays_[i];
    }
    Array result = target != nullptr ? *target : new_array(info_.name, first->gpu, result_, shape);
    const std::size_t variant = operation_ == Operation::cast ? static_cast<std::size_t>(result_) : which_are_numbers;
    const SharedExpression& expression = table_of(operation_).find(dtype_, variant, [&] { return make_expression(); });
    run_elementwise(expression, data_of(result), std::span(inputs.data(), input_count),
                    std::span(parameters.data(), parameter_count));
    return result;
  }

  Operation operation_;
  const OperationInfo& info_;
  std::size_t first_value_;  // The operands from here on have dtype_.
  DType dtype_ = DType::f32, result_ = DType::f32;
  std::array<std::optional<Argument>, max_operands> arrays_;
  std::array<Scalar, max_operands> numbers_ = {0, 0, 0};
};

Array apply(Operation operation, List<Given> operands) {
  const Call call(operation, operands);
  // Multiplying is several times as fast, and no less accurate.
  if (const Scalar* exponent = operation == Operation::pow ? operands[1].number : nullptr) {
    if (exponent->to_double() == 2) return apply(Operation::square, {operands[0]});
    if (exponent->to_double() == 3) return apply(Operation::cube, {operands[0]});
  }
  return call.result();
}

void apply_in_place(std::string_view name, Operation operation, const Array& array, const Term& other) {
  const Argument target = Argument::or_traced(name, "target", array);
  if (target->trace) target.refuse("is being traced by fuse, which changes nothing in place. Write `a = a + b`.");
  target.expect_writable();
  Term operand = other;
  if (const Array* given = ArrayAccess::array(other)) {
    const Argument source(name, "other", *given);
    source.expect_like(target);
    source.expect_broadcasts_to(target->shape);
    operand = make_array(apart_from(name, *target, *source));
  }
  static_cast<void>(Call(operation, {array, operand}).result(&array));
}

/// C++ reads `0 < x < 1` as `(0 < x) < 1`.
Array apply_order(Operation operation, const Term& a, const Term& b) {
  for (const auto& [name, term] : {std::pair("a", &a), std::pair("b", &b)}) {
    if (ArrayAccess::array(*term) == nullptr) continue;
    const Argument operand = Argument::or_traced(info_of(operation).name, name, *ArrayAccess::array(*term));
    if (operand->dtype == DType::boolean)
      operand.refuse("is boolean, which has no order. In place of `0 < x < 1`, write `(0 < x) & (x < 1)`.");
  }
  return apply(operation, {a, b});
}

/// Fills a new array from a single node of `from`, converted.
void generate(const Array& result, Operation source, DType from, List<Scalar> parameters = {}) {
  const DType dtype = data_of(result).dtype;
  const SharedExpression& expression = table_of(source).find(
      dtype, 0, [&] { return Expression::intern({}, {Node{.operation = source, .dtype = from}}, 0, dtype); });
  run_elementwise(expression, data_of(result), {}, parameters);
}

}  // namespace
}  // namespace tensor

using tensor::Operation;

#define GIZ_DEFINE_FUNCTION(name) \
  Array Array::name() const { return tensor::apply(Operation::name, {*this}); }
#define GIZ_DEFINE_UNARY(name, signature) GIZ_DEFINE_FUNCTION(name)
#define GIZ_DEFINE_BINARY(name, signature) \
  Array Array::name(const Term& other) const { return tensor::apply(Operation::name, {*this, other}); }
GIZ_FLOAT_FUNCTIONS(GIZ_DEFINE_FUNCTION)
GIZ_UNARY_OPERATIONS(GIZ_DEFINE_UNARY)
GIZ_BINARY_OPERATIONS(GIZ_DEFINE_BINARY)
#undef GIZ_DEFINE_FUNCTION
#undef GIZ_DEFINE_UNARY
#undef GIZ_DEFINE_BINARY

// clang-format off
#define GIZ_DEFINE_OF_ONE(name, operation) \
  Array name(const Array& x) { return tensor::apply(Operation::operation, {x}); }
#define GIZ_DEFINE_OF_TWO(name, operation) \
  Array name(const Term& a, const Term& b) { return tensor::apply(Operation::operation, {a, b}); }
#define GIZ_ONE(name) GIZ_DEFINE_OF_ONE(name, name)
#define GIZ_ONE_ROW(name, signature) GIZ_ONE(name)
#define GIZ_TWO(name) GIZ_DEFINE_OF_TWO(name, name)
#define GIZ_TWO_ROW(name, signature) GIZ_TWO(name)
#define GIZ_ORDER(sign, operation) \
  Array operator sign(const Term& a, const Term& b) { return tensor::apply_order(Operation::operation, a, b); }
#define GIZ_IN_PLACE(sign, operation) \
  void Array::operator sign(const Term& other) const { \
    tensor::apply_in_place("operator" #sign, Operation::operation, *this, other); \
  }
GIZ_UNARY_FUNCTIONS(GIZ_ONE_ROW)
GIZ_BINARY_FUNCTIONS(GIZ_TWO_ROW)
GIZ_ONE(abs) GIZ_ONE(sign) GIZ_ONE(floor) GIZ_ONE(ceil) GIZ_ONE(trunc) GIZ_ONE(round) GIZ_ONE(logical_not)
GIZ_ONE(sqrt) GIZ_ONE(exp) GIZ_ONE(expm1) GIZ_ONE(log) GIZ_ONE(log1p) GIZ_ONE(log2) GIZ_ONE(log10)
GIZ_ONE(sin) GIZ_ONE(cos) GIZ_ONE(tan) GIZ_ONE(asin) GIZ_ONE(acos) GIZ_ONE(atan)
GIZ_ONE(sinh) GIZ_ONE(cosh) GIZ_ONE(tanh) GIZ_ONE(asinh) GIZ_ONE(acosh) GIZ_ONE(atanh)
GIZ_TWO(add) GIZ_TWO(pow) GIZ_TWO(floor_divide) GIZ_TWO(remainder) GIZ_TWO(maximum) GIZ_TWO(minimum)
GIZ_TWO(atan2) GIZ_TWO(hypot) GIZ_TWO(logical_and) GIZ_TWO(logical_or) GIZ_TWO(equal) GIZ_TWO(not_equal)
GIZ_TWO(less) GIZ_TWO(less_equal) GIZ_TWO(greater) GIZ_TWO(greater_equal)
GIZ_DEFINE_OF_ONE(negative, neg) GIZ_DEFINE_OF_ONE(operator~, bitwise_invert)
GIZ_DEFINE_OF_TWO(subtract, sub) GIZ_DEFINE_OF_TWO(multiply, mul) GIZ_DEFINE_OF_TWO(divide, div)
GIZ_DEFINE_OF_TWO(operator==, equal) GIZ_DEFINE_OF_TWO(operator!=, not_equal) GIZ_DEFINE_OF_TWO(operator%, remainder)
GIZ_DEFINE_OF_TWO(operator&, bitwise_and) GIZ_DEFINE_OF_TWO(operator|, bitwise_or)
GIZ_DEFINE_OF_TWO(operator^, bitwise_xor)
GIZ_DEFINE_OF_TWO(operator<<, bitwise_left_shift) GIZ_DEFINE_OF_TWO(operator>>, bitwise_right_shift)
GIZ_ORDER(<, less) GIZ_ORDER(<=, less_equal) GIZ_ORDER(>, greater) GIZ_ORDER(>=, greater_equal)
GIZ_IN_PLACE(+=, add) GIZ_IN_PLACE(-=, sub) GIZ_IN_PLACE(*=, mul) GIZ_IN_PLACE(/=, div) GIZ_IN_PLACE(%=, remainder)
GIZ_IN_PLACE(&=, bitwise_and) GIZ_IN_PLACE(|=, bitwise_or) GIZ_IN_PLACE(^=, bitwise_xor)
GIZ_IN_PLACE(<<=, bitwise_left_shift) GIZ_IN_PLACE(>>=, bitwise_right_shift)
#undef GIZ_DEFINE_OF_ONE
#undef GIZ_DEFINE_OF_TWO
#undef GIZ_ONE
#undef GIZ_TWO
#undef GIZ_ONE_ROW
#undef GIZ_TWO_ROW
#undef GIZ_ORDER
#undef GIZ_IN_PLACE

Array operator+(const Term& a, const Term& b) { return tensor::apply(Operation::add, {a, b}); }
// clang-format on
Array operator-(const Term& a, const Term& b) { return tensor::apply(Operation::sub, {a, b}); }
Array operator*(const Term& a, const Term& b) { return tensor::apply(Operation::mul, {a, b}); }
Array operator/(const Term& a, const Term& b) { return tensor::apply(Operation::div, {a, b}); }
Array operator-(const Array& x) { return x.neg(); }

Array where(const Array& condition, const Term& then, const Term& otherwise) {
  return tensor::apply(Operation::where, {condition, then, otherwise});
}

Array clip(const Array& x, const std::optional<Term>& low, const std::optional<Term>& high) {
  if (low && high) return tensor::apply(Operation::clip, {x, *low, *high});
  return low ? x.maximum(*low) : high ? x.minimum(*high) : positive(x);
}

Array Array::cast(DType dtype) const {
  if (tensor::Argument::or_traced("cast", "x", *this)->dtype == dtype) return *this;
  if (size_of(dtype) == 0) throw_usage("cast: `dtype` is {}, but must be one of DType's.", name_of(dtype));
  return tensor::Call(Operation::cast, {*this}, dtype).result();
}

Array Array::full(const Gpu& gpu, DType dtype, Shape shape, Scalar value) {
  Array result = tensor::new_array("full", gpu, dtype, shape);
  tensor::expect_fits("full", "value", value, dtype);
  // Rounded here: by way of f32 it would be rounded twice.
  tensor::generate(result, Operation::parameter, dtype,
                   {tensor::is_half(dtype) ? tensor::rounded_to(dtype, value) : value});
  return result;
}

Array Array::arange(const Gpu& gpu, DType dtype, Integer count) {
  const std::int64_t size = count.value();
  if (size < 0) throw_usage("arange: `count` is {}, but must not be negative.", size);
  tensor::expect_supported("arange", gpu, dtype);
  if (size > 0 && !Scalar(size - 1).fits(dtype))
    throw_usage("arange: `count` is {}, but {} cannot hold {}. Use a wider dtype.", size, name_of(dtype), size - 1);
  Array result = tensor::new_array("arange", gpu, dtype, {size});
  tensor::generate(result, Operation::position, DType::i64);
  return result;
}

}  // namespace giz
