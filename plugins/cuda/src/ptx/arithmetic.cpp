// Arithmetic, bits and comparisons, element by element.
#include <bit>

#include "plugins/cuda/src/ptx/emitter.hpp"

namespace giz::cuda::ptx {
namespace {

using ir::Op;

/// The one instruction for an operation, less its type. `.rn` keeps the assembler from fusing a multiply with an add.
struct Spelling {
  Op op;
  std::string_view of_floats, of_integers = {};
  bool on_bits = false;
};

constexpr Spelling spellings[] = {
    {Op::add, "add.rn", "add"},
    {Op::sub, "sub.rn", "sub"},
    {Op::mul, "mul.rn", "mul.lo"},
    {Op::div, "div.rn", "div"},
    {Op::rem, {}, "rem"},
    {Op::mul_high, {}, "mul.hi"},
    {Op::min, "min.NaN", "min"},
    {Op::max, "max.NaN", "max"},
    {Op::neg, "neg", "neg"},
    {Op::abs, "abs", "abs"},
    {Op::fma, "fma.rn"},
    {Op::sqrt, "sqrt.rn"},
    {Op::floor, "cvt.rmi"},
    {Op::ceil, "cvt.rpi"},
    {Op::trunc, "cvt.rzi"},
    {Op::round, "cvt.rni"},
    {Op::fast_exp2, "ex2.approx.ftz"},
    {Op::fast_log2, "lg2.approx.ftz"},
    {Op::fast_reciprocal, "rcp.approx.ftz"},
    {Op::fast_rsqrt, "rsqrt.approx.ftz"},
    {Op::fast_tanh, "tanh.approx"},
    {Op::bit_and, {}, "and", true},
    {Op::bit_or, {}, "or", true},
    {Op::bit_xor, {}, "xor", true},
    {Op::bit_not, {}, "not", true},
    {Op::shift_left, {}, "shl", true},
    {Op::shift_right, {}, "shr"},
    {Op::leading_zeros, {}, "clz", true},
    {Op::popcount, {}, "popc", true},
    {Op::permute_bytes, {}, "prmt", true},
    {Op::dot_bytes, {}, "dp4a.u32"},
    {Op::equal, "setp.eq", "setp.eq"},
    {Op::not_equal, "setp.neu", "setp.ne"},
    {Op::less, "setp.lt", "setp.lt"},
    {Op::less_equal, "setp.le", "setp.le"},
};

std::string spell(Op op, DType dtype) {
  const Spelling* row = spellings;
  while (row->op != op) ++row;
  if (row->of_floats.starts_with("cvt")) return formatted("{0}.{1}.{1}", row->of_floats, number_type(dtype));
  return formatted("{}.{}", is_float(dtype) ? row->of_floats : row->of_integers,
                   row->on_bits ? register_type(dtype) : number_type(dtype));
}

/// PTX leaves x / 0 and the lowest value / -1 open, so those divide by 1 and are put right afterwards.
Register divide_integers(Emitter& out, Op op, DType dtype, const Register& a, const Register& b) {
  const std::string choose = formatted("selp.{}", register_type(dtype)), is = spell(Op::equal, dtype);
  const Register by_zero = out.test(is, b, 0);
  Register divisor = out.compute(dtype, choose, 1, b, by_zero), by_minus_one;
  if (is_signed_integer(dtype)) {
    by_minus_one = out.test(is, b, -1);
    divisor = out.compute(dtype, choose, 1, divisor, by_minus_one);
  }
  Register result = out.compute(dtype, spell(op, dtype), a, divisor);
  if (op == Op::rem) return result;
  if (is_signed_integer(dtype))
    result = out.compute(dtype, choose, out.compute(dtype, spell(Op::neg, dtype), a), result, by_minus_one);
  return out.compute(dtype, choose, 0, result, by_zero);
}

/// The assembler gives even a constant divisor a whole division, so shifts and multiplies are spelled out here.
Register quotient_by_constant(Emitter& out, DType dtype, const Register& a, std::uint64_t divisor) {
  const auto apply = [&](Op op, const auto&... operands) { return out.compute(dtype, spell(op, dtype), operands...); };
  const auto shift = static_cast<int>(std::bit_width(divisor - 1));
  const auto sign = [&] { return apply(Op::shift_right, a, 8 * size_of(dtype) - 1); };
  if (std::has_single_bit(divisor)) {
    if (!is_signed_integer(dtype)) return apply(Op::shift_right, a, shift);
    return apply(Op::shift_right, apply(Op::add, a, apply(Op::bit_and, sign(), divisor - 1)), shift);
  }
  if (dtype == DType::i64) return apply(Op::div, a, divisor);
  // Granlund and Montgomery's multipliers, less the 2^32 that adding `a` makes up for.
  if (is_signed_integer(dtype)) {
    const auto multiplier = static_cast<std::int32_t>((std::uint64_t{1} << (31 + shift)) / divisor + 1);
    const Register floored = apply(Op::shift_right, apply(Op::add, apply(Op::mul_high, a, multiplier), a), shift - 1);
    return apply(Op::sub, floored, sign());
  }
  const Register high = apply(Op::mul_high, a, (((std::uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
  const Register half_sum = apply(Op::add, apply(Op::shift_right, apply(Op::sub, a, high), 1), high);
  return apply(Op::shift_right, half_sum, shift - 1);
}

Register shift_count(Emitter& out, DType dtype, const Register& count) {
  return out.word("and.b32", dtype == DType::i64 ? out.word("cvt.u32.u64", count) : count, 8 * size_of(dtype) - 1);
}

/// In f64, and before sm_80, a NaN always loses.
Register extreme_with_nan(Emitter& out, Op op, DType dtype, const Register& a, const Register& b) {
  const Register extreme = out.compute(dtype, formatted("{}.{}", ir::info_of(op).name, number_type(dtype)), a, b);
  const Register has_nan = out.test(formatted("setp.nan.{}", number_type(dtype)), a, b);
  const std::string_view nan = dtype == DType::f64 ? "0x7FFFFFFFFFFFFFFF" : "0x7FFFFFFF";
  return out.compute(dtype, formatted("selp.{}", register_type(dtype)), nan, extreme, has_nan);
}

Register print_element(Emitter& out, const ir::Instruction& instruction, std::string_view name, std::size_t element) {
  const ir::Table<ir::Id> operands = out.program().operands_of(instruction);
  const DType dtype = out.program().type_of(operands[0]).dtype;
  const Op op = instruction.op;
  Registers in;
  for (const ir::Id operand : operands) in.push_back(out.registers(operand)[element]);

  if ((op == Op::div || op == Op::rem) && is_integer(dtype)) {
    const std::int64_t divisor = out.constant_bits(operands[1]).value_or(0);
    if (divisor <= 0) return divide_integers(out, op, dtype, in[0], in[1]);
    Register quotient = quotient_by_constant(out, dtype, in[0], static_cast<std::uint64_t>(divisor));
    if (op == Op::div) return quotient;
    return out.compute(dtype, spell(Op::sub, dtype), in[0],
                       out.compute(dtype, spell(Op::mul, dtype), quotient, divisor));
  }
  if (op == Op::shift_left || op == Op::shift_right) in[1] = shift_count(out, dtype, in[1]);
  // A selector's fourth bits would spread signs.
  if (op == Op::permute_bytes) in[2] = out.word("and.b32", in[2], 0x7777);
  if ((op == Op::min || op == Op::max) && is_float(dtype) && (dtype == DType::f64 || out.dialect().capability < 80))
    return extreme_with_nan(out, op, dtype, in[0], in[1]);
  return out.compute(instruction.type.dtype, name, joined(in));
}

Registers print_packed_fma(Emitter& out, const ir::Instruction& instruction) {
  const ir::Table<ir::Id> in = out.program().operands_of(instruction);
  const std::string name = formatted("fma.rn.{}x2", name_of(instruction.type.dtype));
  Registers result(out.registers(in[0]).size());
  for (std::size_t at = 0; at < result.size(); ++at)
    result[at] = out.word(name, out.registers(in[0])[at], out.registers(in[1])[at], out.registers(in[2])[at]);
  return result;
}

}  // namespace

Registers print_arithmetic(Emitter& out, const ir::Instruction& instruction) {
  if (instruction.op == Op::fast_fma) return print_packed_fma(out, instruction);
  const ir::Type operand = out.program().type_of(out.program().operands_of(instruction)[0]);
  const std::string name = spell(instruction.op, operand.dtype);
  Registers result(instruction.type.elements);
  for (std::size_t element = 0; element < result.size(); ++element)
    result[element] = print_element(out, instruction, name, element);
  return result;
}

}  // namespace giz::cuda::ptx
