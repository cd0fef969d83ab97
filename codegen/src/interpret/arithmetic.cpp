#include "codegen/src/interpret/arithmetic.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "codegen/src/interpret/by_size.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "codegen/src/support/fused.hpp"

namespace giz::ir {
namespace {

using Byte = std::uint8_t;

template <class T, class F>
Elementwise unary(F) {
  return [](std::byte* results, const std::byte* const* operands, std::size_t count) {
    const std::byte* const a = operands[0];
    for (std::size_t i = 0; i < count; ++i) set_element(results, i, F{}(element_at<T>(a, i)));
  };
}

template <class T, class F>
Elementwise binary(F) {
  return [](std::byte* results, const std::byte* const* operands, std::size_t count) {
    const std::byte *const a = operands[0], *const b = operands[1];
    for (std::size_t i = 0; i < count; ++i) set_element(results, i, F{}(element_at<T>(a, i), element_at<T>(b, i)));
  };
}

template <class First, class T, class F>
Elementwise ternary(F) {
  return [](std::byte* results, const std::byte* const* operands, std::size_t count) {
    const std::byte *const a = operands[0], *const b = operands[1], *const c = operands[2];
    for (std::size_t i = 0; i < count; ++i)
      set_element(results, i, F{}(element_at<First>(a, i), element_at<T>(b, i), element_at<T>(c, i)));
  };
}

template <class T>
Elementwise comparison(Op op) {
  switch (op) {
    case Op::equal: return binary<T>([](T a, T b) -> Byte { return a == b; });
    case Op::not_equal: return binary<T>([](T a, T b) -> Byte { return a != b; });
    case Op::less: return binary<T>([](T a, T b) -> Byte { return a < b; });
    case Op::less_equal: return binary<T>([](T a, T b) -> Byte { return a <= b; });
    default: return nullptr;
  }
}

template <class T>
T float_min(T a, T b) {
  if (std::isunordered(a, b)) return a + b;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
T float_max(T a, T b) {
  if (std::isunordered(a, b)) return a + b;
  return a > b || (a == b && !std::signbit(a)) ? a : b;
}

template <class T>
Elementwise float_operation(Op op) {
  switch (op) {
    case Op::add: return binary<T>([](T a, T b) { return a + b; });
    case Op::sub: return binary<T>([](T a, T b) { return a - b; });
    case Op::mul: return binary<T>([](T a, T b) { return a * b; });
    case Op::div: return binary<T>([](T a, T b) { return a / b; });
    case Op::min: return binary<T>([](T a, T b) { return float_min(a, b); });
    case Op::max: return binary<T>([](T a, T b) { return float_max(a, b); });
    case Op::neg: return unary<T>([](T a) { return -a; });
    case Op::abs: return unary<T>([](T a) { return std::fabs(a); });
    case Op::fma: return ternary<T, T>([](T a, T b, T c) { return fused_multiply_add(a, b, c); });
    case Op::sqrt: return unary<T>([](T a) { return std::sqrt(a); });
    case Op::floor: return unary<T>([](T a) { return std::floor(a); });
    case Op::ceil: return unary<T>([](T a) { return std::ceil(a); });
    case Op::trunc: return unary<T>([](T a) { return std::trunc(a); });
    case Op::round: return unary<T>([](T a) { return std::nearbyint(a); });
    case Op::fast_exp2: return unary<T>([](T a) { return std::exp2(a); });
    case Op::fast_log2: return unary<T>([](T a) { return std::log2(a); });
    case Op::fast_reciprocal: return unary<T>([](T a) { return 1 / a; });
    case Op::fast_rsqrt: return unary<T>([](T a) { return 1 / std::sqrt(a); });
    case Op::fast_tanh: return unary<T>([](T a) { return std::tanh(a); });
    default: return comparison<T>(op);
  }
}

template <auto widen, auto narrow>
Elementwise half_operation(Op op) {
  using Half = std::uint16_t;
  if (op != Op::fast_fma) return nullptr;
  return ternary<Half, Half>([](Half a, Half b, Half c) { return narrow(std::fma(widen(a), widen(b), widen(c))); });
}

std::uint32_t permuted_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  const std::uint64_t both = std::uint64_t{high} << 32 | low;
  std::uint32_t result = 0;
  for (int byte = 0; byte < 4; ++byte)
    result |= static_cast<std::uint32_t>(both >> 8 * (selector >> 4 * byte & 7) & 0xFF) << 8 * byte;
  return result;
}

std::uint32_t dot_of_bytes(std::uint32_t a, std::uint32_t b, std::uint32_t sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<std::uint32_t>(static_cast<std::uint8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift));
  return sum;
}

/// The operations whose bits do not depend on the sign, done unsigned so that they wrap.
template <class U>
Elementwise wrapping_operation(Op op) {
  switch (op) {
    case Op::add: return binary<U>([](U a, U b) -> U { return a + b; });
    case Op::sub: return binary<U>([](U a, U b) -> U { return a - b; });
    case Op::mul: return binary<U>([](U a, U b) -> U { return a * b; });
    case Op::neg: return unary<U>([](U a) -> U { return 0 - a; });
    case Op::bit_and: return binary<U>([](U a, U b) -> U { return a & b; });
    case Op::bit_or: return binary<U>([](U a, U b) -> U { return a | b; });
    case Op::bit_xor: return binary<U>([](U a, U b) -> U { return a ^ b; });
    case Op::bit_not: return unary<U>([](U a) -> U { return ~a; });
    case Op::shift_left: return binary<U>([](U a, U b) -> U { return a << b % (8 * sizeof(U)); });
    case Op::leading_zeros: return unary<U>([](U a) { return static_cast<U>(std::countl_zero(a)); });
    case Op::popcount: return unary<U>([](U a) { return static_cast<U>(std::popcount(a)); });
    default: return nullptr;
  }
}

template <class T>
T negated(T a) {
  return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a));
}

template <class T>
bool is_minus_one(T a) {
  return std::is_signed_v<T> && a == static_cast<T>(-1);
}

template <class T>
Elementwise integer_operation(Op op) {
  using U = std::make_unsigned_t<T>;
  using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
  if (const Elementwise compare = comparison<T>(op)) return compare;
  switch (op) {
    case Op::div: return binary<T>([](T a, T b) -> T { return b == 0 ? 0 : is_minus_one(b) ? negated(a) : a / b; });
    case Op::rem: return binary<T>([](T a, T b) -> T { return b == 0 || is_minus_one(b) ? 0 : a % b; });
    case Op::mul_high: return binary<T>([](T a, T b) { return static_cast<T>(Wide{a} * Wide{b} >> 32); });
    case Op::min: return binary<T>([](T a, T b) { return a < b ? a : b; });
    case Op::max: return binary<T>([](T a, T b) { return a > b ? a : b; });
    case Op::abs: return unary<T>([](T a) { return a > 0 ? a : negated(a); });
    case Op::shift_right: return binary<T>([](T a, T b) -> T { return a >> static_cast<U>(b) % (8 * sizeof(T)); });
    default: return wrapping_operation<U>(op);
  }
}

Elementwise boolean_operation(Op op) {
  if (op == Op::bit_not) return unary<Byte>([](Byte a) -> Byte { return a ^ 1; });
  return wrapping_operation<Byte>(op);
}

template <class From>
Elementwise cast_from_integer(DType to) {
  if (to == DType::f32) return unary<From>([](From a) { return static_cast<float>(a); });
  if (to == DType::f64) return unary<From>([](From a) { return static_cast<double>(a); });
  return by_size(to, []<class To>(To) { return unary<From>([](From a) { return static_cast<To>(a); }); });
}

template <class To, class From>
To saturated(From a) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(a)) return 0;
  if (a <= static_cast<From>(Limits::min())) return Limits::min();
  // The highest value is exact, or rounds up to the first float that is out of range.
  return a >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(a);
}

template <DType From, DType To>
Elementwise between_floats() {
  using Source = std::conditional_t<is_float8(From), Byte, std::uint32_t>;
  using Result = std::conditional_t<is_float8(To), Byte, std::uint32_t>;
  return unary<Source>([](Source a) { return static_cast<Result>(convert_float(a, From, To)); });
}

template <class From>
Elementwise cast_from_real(DType to) {
  switch (to) {
    case DType::i32: return unary<From>([](From a) { return saturated<std::int32_t>(a); });
    case DType::u32: return unary<From>([](From a) { return saturated<std::uint32_t>(a); });
    case DType::i64: return unary<From>([](From a) { return saturated<std::int64_t>(a); });
    case DType::u64: return unary<From>([](From a) { return saturated<std::uint64_t>(a); });
    case DType::f32: return unary<From>([](From a) { return static_cast<float>(a); });
    case DType::f64: return unary<From>([](From a) { return static_cast<double>(a); });
    default: return nullptr;
  }
}

Elementwise cast_from_float(DType to) {
  switch (to) {
    case DType::f16: return unary<float>([](float a) { return float_to_f16(a); });
    case DType::bf16: return unary<float>([](float a) { return float_to_bf16(a); });
    case DType::f8_e4m3: return between_floats<DType::f32, DType::f8_e4m3>();
    case DType::f8_e5m2: return between_floats<DType::f32, DType::f8_e5m2>();
    default: return cast_from_real<float>(to);
  }
}

Elementwise conversion(DType from, DType to) {
  switch (from) {
    case DType::i8: return cast_from_integer<std::int8_t>(to);
    case DType::u8: return cast_from_integer<std::uint8_t>(to);
    case DType::i16: return cast_from_integer<std::int16_t>(to);
    case DType::u16: return cast_from_integer<std::uint16_t>(to);
    case DType::i32: return cast_from_integer<std::int32_t>(to);
    case DType::u32: return cast_from_integer<std::uint32_t>(to);
    case DType::i64: return cast_from_integer<std::int64_t>(to);
    case DType::u64: return cast_from_integer<std::uint64_t>(to);
    case DType::f16: return unary<std::uint16_t>([](std::uint16_t a) { return f16_to_float(a); });
    case DType::bf16: return unary<std::uint16_t>([](std::uint16_t a) { return bf16_to_float(a); });
    case DType::f8_e4m3: return between_floats<DType::f8_e4m3, DType::f32>();
    case DType::f8_e5m2: return between_floats<DType::f8_e5m2, DType::f32>();
    case DType::f32: return cast_from_float(to);
    case DType::f64: return cast_from_real<double>(to);
    default: return nullptr;
  }
}

}  // namespace

Elementwise elementwise(Op op, DType result, DType operand) {
  if (op == Op::cast) return conversion(operand, result);
  if (op == Op::select)
    return by_size(result,
                   []<class T>(T) { return ternary<Byte, T>([](Byte c, T a, T b) { return c != 0 ? a : b; }); });
  using Word = std::uint32_t;
  if (op == Op::permute_bytes)
    return ternary<Word, Word>([](Word low, Word high, Word selector) { return permuted_bytes(low, high, selector); });
  if (op == Op::dot_bytes) return ternary<Word, Word>([](Word a, Word b, Word sum) { return dot_of_bytes(a, b, sum); });
  switch (operand) {
    case DType::boolean: return boolean_operation(op);
    case DType::f16: return half_operation<f16_to_float, float_to_f16>(op);
    case DType::bf16: return half_operation<bf16_to_float, float_to_bf16>(op);
    case DType::i32: return integer_operation<std::int32_t>(op);
    case DType::u32: return integer_operation<std::uint32_t>(op);
    case DType::i64: return integer_operation<std::int64_t>(op);
    case DType::u64: return integer_operation<std::uint64_t>(op);
    case DType::f32: return float_operation<float>(op);
    case DType::f64: return float_operation<double>(op);
    default: return nullptr;
  }
}

}  // namespace giz::ir
