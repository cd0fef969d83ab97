// The operations that work element by element, as LLVM IR for any processor.
#pragma once

#include <giz/ir/program.hpp>

#include "codegen/src/llvm/writer.hpp"

namespace giz::llvm_ir {

/// The operations that `elementwise` prints.
inline constexpr ir::OpSet elementwise_ops = [] {
  using enum ir::Op;
  return ir::OpSet{}
      .with({add, sub, mul, div, rem, mul_high, min, max, neg, abs, fma, sqrt, floor, ceil, trunc, round})
      .with({bit_and, bit_or, bit_xor, bit_not, shift_left, shift_right, leading_zeros, popcount})
      .with({equal, not_equal, less, less_equal, select, cast});
}();

/// How 32-bit integers are divided. Both ways are exact.
enum class Division : std::uint8_t {
  integer,
  through_f64,  ///< For vectors on processors that divide integers one at a time.
};

/// The operands are all scalars or all vectors of one length. No input gives poison or traps, so lanes that are
/// switched off may hold anything.
Value elementwise(Writer& out, ir::Op op, DType result, List<Value> operands, Division division = Division::integer);

/// Whether this is a float min or max with a constant that `clamp` prints, in one instruction and not five.
[[nodiscard]] bool is_clamp(const ir::Program& program, const ir::Instruction& instruction);
Value clamp(Writer& out, ir::Op op, const Value& x, const Value& bound);

}  // namespace giz::llvm_ir
