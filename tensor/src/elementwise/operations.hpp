// The table of elementwise operations.
#pragma once

#include <giz/dtype.hpp>

#include <cstddef>
#include <string_view>

namespace giz::tensor {

/// The dtypes that an operation takes, and what it gives for them.
enum class Signature : std::uint8_t {
  floats,      ///< Floats give their dtype.
  numbers,     ///< Floats and integers give their dtype.
  comparison,  ///< Any dtype gives booleans.
  logic,       ///< Booleans give booleans.
  bits,        ///< Integers and booleans give their dtype.
  integers,    ///< Integers give their dtype.
  reduction,   ///< Not elementwise, and only in the body of a Fused. The node's immediate is its ReducedAxes.
  special,
};

// clang-format off
/// The functions of one float that the kernel language has under the same name.
#define GIZ_FLOAT_FUNCTIONS(X)                                                                                     \
  X(exp) X(expm1) X(log) X(log1p) X(log2) X(log10) X(sqrt) X(rsqrt) X(cbrt) X(erf) X(sigmoid) X(silu) X(gelu)      \
  X(gelu_tanh) X(sin) X(cos) X(tan) X(cot) X(sec) X(csc) X(asin) X(acos) X(atan) X(acot) X(asec) X(acsc) X(sinh)   \
  X(cosh) X(tanh) X(coth) X(sech) X(csch) X(asinh) X(acosh) X(atanh) X(acoth) X(asech) X(acsch)

/// Those that also have a fast_ form which is good enough for both 16-bit types.
#define GIZ_FAST_FUNCTIONS(X) X(exp) X(log) X(rsqrt) X(sigmoid) X(silu) X(gelu) X(gelu_tanh)

// X(name, signature), for the other methods of Array.
#define GIZ_UNARY_OPERATIONS(X)                                                                                    \
  X(relu, numbers) X(neg, numbers) X(abs, numbers) X(sign, numbers) X(floor, numbers) X(ceil, numbers)             \
  X(trunc, numbers) X(round, numbers) X(logical_not, logic)

#define GIZ_BINARY_OPERATIONS(X)                                                                                   \
  X(add, numbers) X(sub, numbers) X(mul, numbers) X(pow, numbers) X(floor_divide, numbers) X(remainder, numbers)   \
  X(maximum, numbers) X(minimum, numbers) X(div, floats) X(atan2, floats) X(hypot, floats)                         \
  X(equal, comparison) X(not_equal, comparison) X(less, comparison) X(less_equal, comparison)                      \
  X(greater, comparison) X(greater_equal, comparison) X(logical_and, logic) X(logical_or, logic)

// The same for those that are no methods.
#define GIZ_UNARY_FUNCTIONS(X)                                                                                     \
  X(positive, numbers) X(square, numbers) X(reciprocal, floats) X(isnan, comparison) X(isinf, comparison)          \
  X(isfinite, comparison) X(signbit, comparison) X(bitwise_invert, bits)

#define GIZ_BINARY_FUNCTIONS(X)                                                                                    \
  X(logaddexp, floats) X(copysign, floats) X(nextafter, floats) X(logical_xor, logic) X(bitwise_and, bits)         \
  X(bitwise_or, bits) X(bitwise_xor, bits) X(bitwise_left_shift, integers) X(bitwise_right_shift, integers)

enum class Operation : std::uint8_t {
  input,      ///< An element of an array.
  parameter,  ///< A number that is given for each run.
  constant,
  lookup,     ///< One axis of an index into a table: the table or the axis before, and the index. Only in attention.
  position,   ///< The element's place in a dense result, as an i64.
  cast,
  where,
  clip,
  cube,
  sum, prod, max, min,
  count,      ///< How many elements a reduction takes in.
  output,     ///< One of several results, in the dtype that is stored: its value, and the output before it if any.
#define GIZ_ENUMERATOR(name) name,
#define GIZ_SIGNED_ENUMERATOR(name, signature) name,
  GIZ_FLOAT_FUNCTIONS(GIZ_ENUMERATOR)
  GIZ_UNARY_OPERATIONS(GIZ_SIGNED_ENUMERATOR)
  GIZ_BINARY_OPERATIONS(GIZ_SIGNED_ENUMERATOR)
  GIZ_UNARY_FUNCTIONS(GIZ_SIGNED_ENUMERATOR)
  GIZ_BINARY_FUNCTIONS(GIZ_SIGNED_ENUMERATOR)
#undef GIZ_ENUMERATOR
#undef GIZ_SIGNED_ENUMERATOR
};

struct OperationInfo {
  std::string_view name;
  std::size_t operands;
  Signature signature;
};

inline constexpr OperationInfo operation_table[] = {
    {"input", 0, Signature::special},
    {"parameter", 0, Signature::special},
    {"constant", 0, Signature::special},
    {"lookup", 2, Signature::special},
    {"position", 0, Signature::special},
    {"cast", 1, Signature::special},
    {"where", 3, Signature::special},
    {"clip", 3, Signature::numbers},
    {"cube", 1, Signature::numbers},
    {"sum", 1, Signature::reduction},
    {"prod", 1, Signature::reduction},
    {"max", 1, Signature::reduction},
    {"min", 1, Signature::reduction},
    {"count", 1, Signature::reduction},
    {"output", 2, Signature::special},
#define GIZ_FUNCTION_ROW(name) {#name, 1, Signature::floats},
#define GIZ_UNARY_ROW(name, signature) {#name, 1, Signature::signature},
#define GIZ_BINARY_ROW(name, signature) {#name, 2, Signature::signature},
    GIZ_FLOAT_FUNCTIONS(GIZ_FUNCTION_ROW)
    GIZ_UNARY_OPERATIONS(GIZ_UNARY_ROW)
    GIZ_BINARY_OPERATIONS(GIZ_BINARY_ROW)
    GIZ_UNARY_FUNCTIONS(GIZ_UNARY_ROW)
    GIZ_BINARY_FUNCTIONS(GIZ_BINARY_ROW)
#undef GIZ_FUNCTION_ROW
#undef GIZ_UNARY_ROW
#undef GIZ_BINARY_ROW
};
// clang-format on

[[nodiscard]] constexpr const OperationInfo& info_of(Operation operation) {
  return operation_table[static_cast<std::size_t>(operation)];
}

[[nodiscard]] constexpr bool is_reduction(Operation operation) {
  return info_of(operation).signature == Signature::reduction;
}

[[nodiscard]] constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

/// The dtype in which values travel between the operations of an expression. An 8-bit float stays as it is, since a
/// cast back to it would saturate its infinities.
[[nodiscard]] constexpr DType carried(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

}  // namespace giz::tensor
