// The operations that work element by element. No fast-math flag is printed, so LLVM neither fuses nor reorders them.
#include "codegen/src/llvm/elementwise.hpp"

#include <giz/scalar.hpp>

#include <bit>
#include <cmath>

#include "codegen/src/ir/constants.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_bits.hpp"

namespace giz::llvm_ir {
namespace {

using ir::Op;

// The spelling that suits the value's dtype.
std::string_view by_dtype(const Value& value, std::string_view if_real, std::string_view if_signed,
                          std::string_view if_unsigned) {
  const DType dtype = value.type.dtype;
  return is_float(dtype) ? if_real : is_signed_integer(dtype) ? if_signed : if_unsigned;
}

Value real_constant(Type type, double number) {
  return constant(type, static_cast<std::int64_t>(Scalar(number).bits(type.dtype)));
}

Value equals(Writer& out, const Value& value, std::int64_t number) {
  return out.compare("eq", value, constant(value.type, number));
}

Value quotient_through_f64(Writer& out, const Value& a, const Value& b) {
  const std::string_view widen = by_dtype(a, "", "sitofp", "uitofp");
  const Value dividend = out.convert(widen, a, a.type.with(DType::f64));
  const Value divisor = out.convert(widen, b, dividend.type);
  return out.convert(by_dtype(a, "", "fptosi", "fptoui"), out.binary("fdiv", dividend, divisor), a.type);
}

// LLVM leaves division by 0, and the lowest value by -1, undefined. Both divide by 1 here, which is also the right
// remainder, and the quotient is then mended.
Value divide_integers(Writer& out, Op op, const Value& a, const Value& b, Division division) {
  const bool is_signed = is_signed_integer(a.type.dtype);
  const Value by_zero = equals(out, b, 0);
  const Value is_special = is_signed ? out.binary("or", by_zero, equals(out, b, -1)) : by_zero;
  const Value divisor = out.select(is_special, constant(b.type, 1), b);

  const bool as_reals = division == Division::through_f64 && a.type.element_bits() == 32;
  if (op == Op::rem && !as_reals) return out.binary(is_signed ? "srem" : "urem", a, divisor);
  const Value quotient =
      as_reals ? quotient_through_f64(out, a, divisor) : out.binary(is_signed ? "sdiv" : "udiv", a, divisor);
  if (op == Op::rem) return out.binary("sub", a, out.binary("mul", quotient, divisor));
  return out.select(is_special, out.binary("mul", a, b), quotient);
}

Value multiply_high(Writer& out, const Value& a, const Value& b) {
  const Value wide_a = out.resize(a, DType::i64), wide_b = out.resize(b, DType::i64);
  return out.resize(out.binary("lshr", out.binary("mul", wide_a, wide_b), 32), a.type.dtype);
}

// LLVM 15 cannot compile llvm.minimum for x86. Choosing in both orders gives the same value twice, except for the two
// zeros and beside a NaN, and there the bits of the two choices combine into the answer.
Value real_extreme(Writer& out, Op op, const Value& a, const Value& b) {
  const Type bits = a.type.with(unsigned_of_size(size_of(a.type.dtype)));
  const auto choice_bits = [&](const Value& x, const Value& y) {
    return out.bitcast(out.select(out.compare(op == Op::min ? "olt" : "ogt", x, y), x, y), bits);
  };
  const Value first = choice_bits(a, b), second = choice_bits(b, a);
  const Value combined = out.bitcast(out.binary(op == Op::min ? "or" : "and", first, second), a.type);
  return out.select(out.compare("uno", a, b), real_constant(a.type, NAN), combined);
}

Value shift(Writer& out, std::string_view instruction, const Value& a, const Value& count) {
  return out.binary(instruction, a, out.binary("and", count, a.type.element_bits() - 1));
}

// llvm.fptosi.sat means the same, but x86 runs it one element at a time.
Value saturate_to_integer(Writer& out, const Value& real, DType dtype) {
  const Type type = real.type.with(dtype);
  const bool is_signed = is_signed_integer(dtype);
  const int value_bits = type.element_bits() - (is_signed ? 1 : 0);
  const auto highest = static_cast<std::int64_t>((std::uint64_t{1} << value_bits) - 1);
  const double bound = std::ldexp(1.0, value_bits);
  const auto compare_with = [&](std::string_view predicate, double number) {
    return out.compare(predicate, real, real_constant(real.type, number));
  };

  Value result = out.convert(is_signed ? "fptosi" : "fptoui", real, type);
  result = out.select(compare_with("oge", bound), constant(type, highest), result);
  if (is_signed) result = out.select(compare_with("olt", -bound), constant(type, ~highest), result);
  return out.select(compare_with(is_signed ? "uno" : "ult", 0), constant(type, 0), result);
}

// bf16 is the upper half of an f32. LLVM's own conversions need library calls on some targets, and crash others.
Value bf16_to_f32(Writer& out, const Value& half) {
  return out.bitcast(out.binary("shl", out.resize(half, DType::u32), 16), half.type.with(DType::f32));
}

Value f32_to_bf16(Writer& out, const Value& real) {
  const Value bits = out.bitcast(real, real.type.with(DType::u32));
  const Value is_odd = out.binary("and", out.binary("lshr", bits, 16), 1);
  const Value rounded = out.binary("add", out.binary("add", bits, 0x7FFF), is_odd);
  const Value upper = out.select(out.compare("uno", real, real), constant(bits.type, 0x7FFF0000), rounded);
  return out.resize(out.binary("lshr", upper, 16), DType::bf16);
}

// For Arm, LLVM takes a vector of 64-bit integers to f32 by way of f64, which rounds twice.
Value integer_to_real(Writer& out, const Value& value, DType to) {
  const std::string_view instruction = by_dtype(value, "", "sitofp", "uitofp");
  const Type result = value.type.with(to);
  if (result.count == 1 || size_of(value.type.dtype) < 8 || to == DType::f64)
    return out.convert(instruction, value, result);
  Value reals = poison(result);
  for (int at = 0; at < result.count; ++at)
    reals = out.insert(reals, out.convert(instruction, out.extract(value, constant_i32(at)), {to}), constant_i32(at));
  return reals;
}

Value convert_dtype(Writer& out, const Value& value, DType to) {
  const DType from = value.type.dtype;
  const Type result = value.type.with(to);
  if (from == to) return value;
  if (from == DType::bf16) return bf16_to_f32(out, value);
  if (to == DType::bf16) return f32_to_bf16(out, value);
  if (!is_float(from) && !is_float(to)) return out.resize(value, to);
  if (!is_float(from)) return integer_to_real(out, value, to);
  if (!is_float(to)) return saturate_to_integer(out, value, to);
  if (from == DType::f64) return out.convert("fptrunc", value, result);
  if (to == DType::f64) return out.convert("fpext", value, result);
  if (to == DType::f16) return out.bitcast(out.convert("fptrunc", value, halves(result.count)), result);
  return out.convert("fpext", out.bitcast(value, halves(result.count)), result);
}

}  // namespace

// A NaN passes through a clamp, and so does a zero that meets a zero. That is wrong only if the bound had to win.
bool is_clamp(const ir::Program& program, const ir::Instruction& instruction) {
  const DType dtype = instruction.type.dtype;
  if (!is_float(dtype) || (instruction.op != Op::min && instruction.op != Op::max)) return false;
  const std::optional<std::int64_t> bound = ir::constant_of(program, program.operands_of(instruction)[1]);
  if (!bound) return false;
  const auto number = std::bit_cast<double>(convert_float(static_cast<std::uint64_t>(*bound), dtype, DType::f64));
  const bool is_winning_zero = number == 0 && std::signbit(number) == (instruction.op == Op::min);
  return !is_winning_zero && !std::isnan(number);
}

Value clamp(Writer& out, Op op, const Value& x, const Value& bound) {
  return out.select(out.compare(op == Op::min ? "olt" : "ogt", bound, x), bound, x);
}

Value elementwise(Writer& out, Op op, DType result, List<Value> operands, Division division) {
  const Value& a = operands[0];
  const Value& b = operands[operands.size() > 1 ? 1 : 0];
  const bool is_real = is_float(a.type.dtype);
  const Value never_poison = constant({DType::boolean}, 0);
  switch (op) {
    case Op::add: return out.binary(is_real ? "fadd" : "add", a, b);
    case Op::sub: return out.binary(is_real ? "fsub" : "sub", a, b);
    case Op::mul: return out.binary(is_real ? "fmul" : "mul", a, b);
    case Op::div:
    case Op::rem: return is_real ? out.binary("fdiv", a, b) : divide_integers(out, op, a, b, division);
    case Op::mul_high: return multiply_high(out, a, b);
    case Op::min: return is_real ? real_extreme(out, op, a, b) : out.intrinsic(by_dtype(a, "", "smin", "umin"), {a, b});
    case Op::max: return is_real ? real_extreme(out, op, a, b) : out.intrinsic(by_dtype(a, "", "smax", "umax"), {a, b});
    case Op::neg:
      return is_real ? out.compute(a.type, "fneg {}", a.typed()) : out.binary("sub", constant(a.type, 0), a);
    case Op::abs: return is_real ? out.intrinsic("fabs", {a}) : out.intrinsic("abs", {a, never_poison});
    case Op::fma: return out.intrinsic("fma", operands);
    case Op::sqrt: return out.intrinsic("sqrt", {a});
    case Op::floor: return out.intrinsic("floor", {a});
    case Op::ceil: return out.intrinsic("ceil", {a});
    case Op::trunc: return out.intrinsic("trunc", {a});
    case Op::round: return out.intrinsic("roundeven", {a});
    case Op::bit_and: return out.binary("and", a, b);
    case Op::bit_or: return out.binary("or", a, b);
    case Op::bit_xor: return out.binary("xor", a, b);
    case Op::bit_not: return out.binary("xor", a, -1);
    case Op::shift_left: return shift(out, "shl", a, b);
    case Op::shift_right: return shift(out, by_dtype(a, "", "ashr", "lshr"), a, b);
    case Op::leading_zeros: return out.intrinsic("ctlz", {a, never_poison});
    case Op::popcount: return out.intrinsic("ctpop", {a});
    case Op::equal: return out.compare(is_real ? "oeq" : "eq", a, b);
    case Op::not_equal: return out.compare(is_real ? "une" : "ne", a, b);
    case Op::less: return out.compare(by_dtype(a, "olt", "slt", "ult"), a, b);
    case Op::less_equal: return out.compare(by_dtype(a, "ole", "sle", "ule"), a, b);
    case Op::select: return out.select(a, b, operands[2]);
    case Op::cast: return convert_dtype(out, a, result);
    default: throw_error(GpuError::Kind::compile, "`{}` does not work element by element", ir::info_of(op).name);
  }
}

}  // namespace giz::llvm_ir
