// Operators and functions on values. Narrow dtypes are widened here, so that the IR computes in 32 and 64 bits only.
#include <bit>
#include <cmath>

#include "codegen/src/build/short_circuit.hpp"
#include "codegen/src/build/writer.hpp"
#include "codegen/src/support/float_bits.hpp"

namespace giz {
namespace {

using detail::Access;
using detail::Site;
using detail::type_of;
using ir::Op;
using Operands = std::initializer_list<const Operand*>;

DType widened(DType dtype) {
  if (dtype == DType::boolean || size_of(dtype) >= 4) return dtype;
  if (is_float(dtype)) return DType::f32;
  return is_signed_integer(dtype) ? DType::i32 : DType::u32;
}

/// Emits `op` on the operands, each brought to `type` and then to `wide`.
Value emit_as(const Site& site, Op op, ir::Type type, DType wide, DType result, Operands operands) {
  if (is_float8(type.dtype)) site.fail("{} is only stored, moved and cast. Cast to f32 first", name_of(type.dtype));
  if (!ir::info_of(op).dtypes.has(wide)) site.fail("it does not take {}", name_of(type.dtype));
  std::vector<ir::Id> ids;
  for (const Operand* operand : operands) ids.push_back(site.id(cast(site.value(*operand, type), wide)));
  return site.emit(op, {result, type.elements}, ids);
}

/// In C++, `half + 1e-12f` is computed in f32, and so keeps the number.
void require_numbers_to_survive(const Site& site, DType dtype, Operands operands) {
  for (const Operand* operand : operands) {
    const Scalar* number = Access::number(*operand);
    if (number == nullptr) continue;
    const double given = number->to_double();
    const auto rounded = std::bit_cast<double>(convert_float(number->bits(dtype), dtype, DType::f64));
    if (std::isinf(rounded) != std::isinf(given) || (rounded == 0) != (given == 0))
      site.fail("the number {} is infinite or zero in {}. Compute in a wider dtype, or round it with Builder::constant",
                number->to_string(), name_of(dtype));
  }
}

Value elementwise(std::string_view name, Op op, Operands operands) {
  const Site site(name, operands);
  const ir::Type type = site.common_type(operands);
  if (is_float(type.dtype) && !is_float8(type.dtype) && op != Op::min && op != Op::max)
    require_numbers_to_survive(site, type.dtype, operands);
  const DType wide = widened(type.dtype);
  return cast(emit_as(site, op, type, wide, wide, operands), type.dtype);
}

/// For operations whose meaning depends on the width, or that are only for booleans.
Value unwidened(std::string_view name, Op op, ir::DTypes dtypes, Operands operands) {
  const Site site(name, operands);
  const ir::Type type = site.common_type(operands);
  if (!dtypes.has(type.dtype)) site.fail("it does not take {}", name_of(type.dtype));
  return emit_as(site, op, type, type.dtype, type.dtype, operands);
}

Value compare(std::string_view name, Op op, Operands operands) {
  const Site site(name, operands);
  const ir::Type type = site.common_type(operands);
  const DType wide = type.dtype == DType::boolean ? DType::u32 : widened(type.dtype);
  return emit_as(site, op, type, wide, DType::boolean, operands);
}

Value shift(std::string_view name, Op op, const Operand& a, const Operand& count) {
  const Site site(name, {&a, &count});
  const ir::Type type = site.common_type({&a, &count});
  if (!is_integer(type.dtype)) site.fail("it does not take {}", name_of(type.dtype));
  const std::int64_t width = 8 * size_of(type.dtype);
  if (width >= 32) return elementwise(name, op, {&a, &count});
  // C++ would widen the value first.
  const Scalar* number = Access::number(count);
  if (number != nullptr && (number->to_double() < 0 || number->to_double() >= static_cast<double>(width))) {
    site.fail("the count is {}, but {} takes from 0 to {}. Nothing is promoted: cast to a wider dtype first",
              number->to_string(), name_of(type.dtype), width - 1);
  }
  const Operand wrapped = site.value(count, type) & (width - 1);
  return elementwise(name, op, {&a, &wrapped});
}

/// Of 64 bits it counts in each word, and takes `join` of the two counts.
Value count_bits(std::string_view name, Op op, const Operand& a, Value (*join)(const Value& low, const Value& high)) {
  const Site site(name, {&a});
  const auto count = [&](const Operand& word) { return unwidened(name, op, ir::dtypes::words, {&word}); };
  const DType dtype = Access::value(a).dtype();
  if (dtype != DType::i64 && dtype != DType::u64) return count(a);
  const Value low = count(cast(a, DType::u32)), high = count(cast(a >> 32, DType::u32));
  return cast(join(low, high), dtype);
}

bool is_unsigned(DType dtype) { return is_integer(dtype) && !is_signed_integer(dtype); }

Value across_threads(std::string_view name, Op op, const Operand& a) {
  const Site site(name, {&a});
  return detail::map_elements(Access::value(a),
                              [&](const Operand& element) { return elementwise(name, op, {&element}); });
}

/// Lanes exchange 32-bit words, so any other type travels as some of those.
template <class F>
Value in_words(const Value& value, F move_word) {
  const ir::Type type = type_of(value);
  if (type.dtype != DType::boolean && type.bytes() % 4 == 0)
    return bitcast(detail::map_elements(bitcast(value, DType::u32), move_word), type.dtype);
  const Value bits = is_float(type.dtype) ? bitcast(value, is_float8(type.dtype) ? DType::u8 : DType::u16) : value;
  const Value moved = cast(detail::map_elements(cast(bits, DType::u32), move_word), bits.dtype());
  return is_float(type.dtype) ? bitcast(moved, type.dtype) : moved;
}

constexpr ir::DTypes booleans = {DType::boolean};

Value logical(std::string_view name, Op op, const LeftOperand& a, const Operand& b) {
  const Operand& left = Access::operand(a);
  const Site site(name, {&left, &b});
  Value result = unwidened(name, op, booleans, {&left, &b});
  if (Access::number(left) == nullptr && Access::value(left).elements() == 1)
    detail::guard_right_side(site, {site.id(Access::value(left)), Access::right_start(a), site.id(result)});
  return result;
}

}  // namespace

Value operator+(Operand a, Operand b) { return elementwise("+", Op::add, {&a, &b}); }
Value operator-(Operand a, Operand b) { return elementwise("-", Op::sub, {&a, &b}); }
Value operator*(Operand a, Operand b) { return elementwise("*", Op::mul, {&a, &b}); }
Value operator/(Operand a, Operand b) { return elementwise("/", Op::div, {&a, &b}); }
Value operator%(Operand a, Operand b) { return elementwise("%", Op::rem, {&a, &b}); }

Value operator-(Operand a) {
  const Site site("-", {&a});
  return is_unsigned(Access::value(a).dtype()) ? 0 - a : elementwise("-", Op::neg, {&a});
}

Value operator&(Operand a, Operand b) { return elementwise("&", Op::bit_and, {&a, &b}); }
Value operator|(Operand a, Operand b) { return elementwise("|", Op::bit_or, {&a, &b}); }
Value operator^(Operand a, Operand b) { return elementwise("^", Op::bit_xor, {&a, &b}); }
Value operator~(Operand a) { return elementwise("~", Op::bit_not, {&a}); }

// NOLINTBEGIN(performance-unnecessary-value-param): as all operators take theirs.
Value operator&&(LeftOperand a, Operand b) { return logical("&&", Op::bit_and, a, b); }
Value operator||(LeftOperand a, Operand b) { return logical("||", Op::bit_or, a, b); }
// NOLINTEND(performance-unnecessary-value-param)
Value operator!(Operand a) { return unwidened("!", Op::bit_not, booleans, {&a}); }

Value operator<<(Operand a, Operand count) { return shift("<<", Op::shift_left, a, count); }
Value operator>>(Operand a, Operand count) { return shift(">>", Op::shift_right, a, count); }

Value operator<(Operand a, Operand b) { return compare("<", Op::less, {&a, &b}); }
Value operator<=(Operand a, Operand b) { return compare("<=", Op::less_equal, {&a, &b}); }
Value operator>(Operand a, Operand b) { return compare(">", Op::less, {&b, &a}); }
Value operator>=(Operand a, Operand b) { return compare(">=", Op::less_equal, {&b, &a}); }
Value operator==(Operand a, Operand b) { return compare("==", Op::equal, {&a, &b}); }
Value operator!=(Operand a, Operand b) { return compare("!=", Op::not_equal, {&a, &b}); }

Value select(Operand condition, Operand then, Operand otherwise) {
  const Site site("select", {&condition, &then, &otherwise});
  ir::Type type = site.common_type({&then, &otherwise});
  type.elements = std::max(type.elements, site.common_type({&condition}).elements);
  return site.emit(Op::select, type,
                   {site.id(site.value(condition, {DType::boolean, type.elements})), site.id(site.value(then, type)),
                    site.id(site.value(otherwise, type))});
}

Value fma(Operand a, Operand b, Operand c) { return elementwise("fma", Op::fma, {&a, &b, &c}); }
Value min(Operand a, Operand b) { return elementwise("min", Op::min, {&a, &b}); }
Value max(Operand a, Operand b) { return elementwise("max", Op::max, {&a, &b}); }

Value abs(Operand a) {
  const Site site("abs", {&a});
  return is_unsigned(Access::value(a).dtype()) ? Access::value(a) : elementwise("abs", Op::abs, {&a});
}

Value sqrt(Operand a) { return elementwise("sqrt", Op::sqrt, {&a}); }
Value floor(Operand a) { return elementwise("floor", Op::floor, {&a}); }
Value ceil(Operand a) { return elementwise("ceil", Op::ceil, {&a}); }
Value trunc(Operand a) { return elementwise("trunc", Op::trunc, {&a}); }
Value round(Operand a) { return elementwise("round", Op::round, {&a}); }

Value mul_high(Operand a, Operand b) { return unwidened("mul_high", Op::mul_high, ir::dtypes::words, {&a, &b}); }

Value leading_zeros(Operand a) {
  return count_bits("leading_zeros", Op::leading_zeros, a,
                    [](const Value& low, const Value& high) { return select(high == 32, low + 32, high); });
}

Value popcount(Operand a) {
  return count_bits("popcount", Op::popcount, a, [](const Value& low, const Value& high) { return low + high; });
}

Value permute_bytes(Operand low, Operand high, Operand selector) {
  return unwidened("permute_bytes", Op::permute_bytes, ir::dtypes::words, {&low, &high, &selector});
}

Value dot_bytes(Operand a, Operand b, Operand sum) {
  return unwidened("dot_bytes", Op::dot_bytes, ir::dtypes::index, {&a, &b, &sum});
}

Value fast_exp2(Operand a) { return elementwise("fast_exp2", Op::fast_exp2, {&a}); }
Value fast_log2(Operand a) { return elementwise("fast_log2", Op::fast_log2, {&a}); }
Value fast_reciprocal(Operand a) { return elementwise("fast_reciprocal", Op::fast_reciprocal, {&a}); }
Value fast_rsqrt(Operand a) { return elementwise("fast_rsqrt", Op::fast_rsqrt, {&a}); }
Value fast_tanh(Operand a) { return elementwise("fast_tanh", Op::fast_tanh, {&a}); }

Value fast_fma(Operand a, Operand b, Operand c) {
  return unwidened("fast_fma", Op::fast_fma, ir::dtypes::halves, {&a, &b, &c});
}

Value subgroup_sum(Operand a) { return across_threads("subgroup_sum", Op::subgroup_sum, a); }
Value subgroup_min(Operand a) { return across_threads("subgroup_min", Op::subgroup_min, a); }
Value subgroup_max(Operand a) { return across_threads("subgroup_max", Op::subgroup_max, a); }

Value workgroup_sum(Operand a) { return across_threads("workgroup_sum", Op::workgroup_sum, a); }
Value workgroup_min(Operand a) { return across_threads("workgroup_min", Op::workgroup_min, a); }
Value workgroup_max(Operand a) { return across_threads("workgroup_max", Op::workgroup_max, a); }

Value subgroup_inclusive_sum(Operand a) { return across_threads("subgroup_inclusive_sum", Op::subgroup_scan, a); }

Value subgroup_exclusive_sum(Operand a) {
  const Site site("subgroup_exclusive_sum", {&a});
  const Value lane = site.builder().lane(), inclusive = subgroup_inclusive_sum(a);
  const Value before = shuffle(inclusive, lane - 1);
  return select(lane == 0, 0, before);
}

Value ballot(Operand condition) {
  const Site site("ballot", {&condition});
  const ir::Id holds = site.id(Access::value(condition));
  const auto word = [&](int which) { return cast(site.emit(Op::ballot, {DType::u32, 1}, {holds}, which), DType::u64); };
  const Value low = word(0);
  return low | word(1) << 32;
}

Value shuffle(Operand a, Operand lane) {
  const Site site("shuffle", {&a});
  const ir::Id source = site.id(site.value(lane, DType::i32));
  return in_words(Access::value(a),
                  [&](const Value& word) { return site.emit(Op::shuffle, type_of(word), {site.id(word), source}); });
}

Value shuffle_xor(Operand a, int mask) {
  const Site site("shuffle_xor", {&a});
  return in_words(Access::value(a),
                  [&](const Value& word) { return site.emit(Op::shuffle_xor, type_of(word), {site.id(word)}, mask); });
}

}  // namespace giz
