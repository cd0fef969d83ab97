// Element by element: where AMD's chips need something other than the usual LLVM IR.
#include <bit>

#include "codegen/src/llvm/elementwise.hpp"
#include "plugins/hip/src/print/emitter.hpp"

namespace giz::hip::print {
namespace {

using ir::Op;

/// Before LLVM 18, llvm.sqrt.f32 is the hardware's approximation. The right root is that or one of its two neighbours,
/// and the exact remainders tell which. Beside zeros, infinity and NaN neither comparison holds.
Value rounded_root(Emitter& out, const Value& x) {
  const auto real = [&](float number) { return llvm_ir::constant(x.type, std::bit_cast<std::uint32_t>(number)); };
  // Small numbers are scaled up, so that the remainders do not underflow.
  const Value is_small = out.compare("olt", x, real(0x1p-96F));
  const Value square = out.binary("fmul", x, out.select(is_small, real(0x1p32F), real(1)));
  const Value guess = out.amdgcn(intrinsics::sqrt, f32, {square});

  const auto neighbour = [&](int step) {
    return out.bitcast(out.binary("add", out.bitcast(guess, x.type.with(DType::i32)), step), x.type);
  };
  const auto remainder = [&](const Value& other) {
    return out.intrinsic("fma", {out.compute(x.type, "fneg {}", other.typed()), guess, square});
  };
  const Value below = neighbour(-1), above = neighbour(1);
  Value root = out.select(out.compare("ole", remainder(below), real(0)), below, guess);
  root = out.select(out.compare("ogt", remainder(above), real(0)), above, root);
  return out.binary("fmul", root, out.select(is_small, real(0x1p-16F), real(1)));
}

Value compute(Emitter& out, const ir::Instruction& instruction, std::vector<Value> in) {
  if (llvm_ir::is_clamp(out.program(), instruction)) return llvm_ir::clamp(out, instruction.op, in[0], in[1]);
  switch (instruction.op) {
    case Op::fast_exp2: return out.amdgcn(intrinsics::exp2, f32, in);
    case Op::fast_log2: return out.amdgcn(intrinsics::log2, f32, in);
    case Op::fast_reciprocal: return out.amdgcn(intrinsics::reciprocal, f32, in);
    case Op::fast_rsqrt: return out.amdgcn(intrinsics::rsqrt, f32, in);
    case Op::sqrt: return instruction.type.dtype == DType::f32 ? rounded_root(out, in[0]) : out.intrinsic("sqrt", in);
    // Kernels always round to nearest even, and ROCm 5 has no instruction for llvm.roundeven.
    case Op::round: return out.intrinsic("rint", in);
    case Op::cast:
      // LLVM would fuse a multiply with the rounding to f16, and so lose the sign of a zero. Its own
      // llvm.arithmetic.fence ends the process on a value that is the same in all lanes.
      if (instruction.type.dtype == DType::f16)
        in[0] = out.compute(f32, R"(call float asm "", "=v,0"({}))", in[0].typed());
      break;
    default: break;
  }
  return llvm_ir::elementwise(out, instruction.op, instruction.type.dtype, in);
}

/// Whether it is printed with no boolean, on the way or in the end.
bool takes_vectors(const ir::Program& program, const ir::Instruction& instruction) {
  using enum Op;
  constexpr ir::OpSet plain =
      ir::OpSet{}.with({add, sub, mul, fma, neg, abs, bit_and, bit_or, bit_xor, shift_left, shift_right});
  const DType operand = program.type_of(program.operands_of(instruction)[0]).dtype;
  return instruction.op == cast ? !ir::dtypes::real.has(operand)
                                : plain.has(instruction.op) && operand != DType::boolean;
}

}  // namespace

// LLVM 19 crashes on some vectors of booleans that cross a branch. Worked on element by element, they only carry
// results from one instruction to the next, and are optimised away.
Value print_arithmetic(Emitter& out, const ir::Instruction& instruction) {
  const int step = takes_vectors(out.program(), instruction) ? instruction.type.elements : 1;
  std::vector<Value> results;
  for (int first = 0; first < instruction.type.elements; first += step) {
    std::vector<Value> in;
    for (const ir::Id operand : out.program().operands_of(instruction))
      in.push_back(out.slice(out.value(operand), first, step));
    results.push_back(compute(out, instruction, std::move(in)));
  }
  return out.concatenate(results);
}

}  // namespace giz::hip::print
