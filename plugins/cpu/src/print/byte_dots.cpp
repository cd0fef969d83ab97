// Without VNNI, a dot_bytes that adds to another goes on with its sums of 16 bits. Each also widens them for its own
// result, which LLVM drops if nothing else takes it.
#include "plugins/cpu/src/print/byte_dots.hpp"

#include <algorithm>

#include "codegen/src/ir/constants.hpp"

namespace giz::cpu {
namespace {

constexpr int highest_byte = 255, highest_signed_byte = 127, digit_bits = 4, highest_digit = 15;
/// Two products for each, of up to 128 times as much, fill 16 bits.
constexpr int greatest_load = 128;

/// No byte of the value is greater.
int byte_bound(const ir::Program& program, ir::Id value) {
  const ir::Instruction& source = program.instructions[value];
  if (source.op != ir::Op::bit_and) return highest_byte;
  for (const ir::Id operand : program.operands_of(source)) {
    if (const std::optional<std::int64_t> mask = ir::constant_of(program, operand))
      return static_cast<int>((*mask | *mask >> 8 | *mask >> 16 | *mask >> 24) & highest_byte);
  }
  return highest_byte;
}

}  // namespace

Type DotPrinter::filled_with(DType dtype) const {
  return {dtype, architecture_.vector_bytes / static_cast<int>(size_of(dtype))};
}

/// A short part is repeated to fill one.
DotPrinter::Registers DotPrinter::registers_of(ir::Id user, int operand) {
  const int width = filled_with(DType::i32).count;
  Registers registers;
  for (const Value& part : subgroup_.shaped_for(user, subgroup_.operands_of(user)[operand])) {
    const int count = part.type.count;
    for (int first = 0; first < count; first += width) {
      std::vector<int> positions(width);
      for (int at = 0; at < width; ++at) positions[at] = (first + at) % count;
      registers.push_back(count == 1 ? out_.splat(part, width) : out_.shuffle(part, positions));
    }
  }
  return registers;
}

Parts DotPrinter::parts_of(const Registers& registers, const Parts& like) {
  const std::size_t in_part = registers.size() / like.size();
  Parts parts;
  for (std::size_t first = 0; first < registers.size(); first += in_part)
    parts.push_back(out_.slice(out_.concatenate(std::span(registers).subspan(first, in_part)), 0, like[0].type.count));
  return parts;
}

void DotPrinter::add_pairs(Registers& sums, std::size_t at, const Value& digits, const Value& bytes) {
  const char* const name =
      architecture_.vector_bytes == 64 ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw";
  const Type in = filled_with(DType::u8);
  const Value pairs = out_.call(filled_with(DType::i16), name, {out_.bitcast(digits, in), out_.bitcast(bytes, in)});
  if (at == sums.size()) return sums.push_back(pairs);
  sums[at] = out_.binary("add", sums[at], pairs);
}

Value DotPrinter::widen(const Value& pairs, int factor) {
  const char* const name = architecture_.vector_bytes == 64 ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd";
  return out_.call(filled_with(DType::i32), name, {pairs, llvm_ir::constant(pairs.type, factor)});
}

DotPrinter::Registers DotPrinter::by_pairs(ir::Id id) {
  const ir::Table<ir::Id> operands = subgroup_.operands_of(id);
  const int bound = byte_bound(subgroup_.program, operands[0]);
  const bool has_two_digits = bound > greatest_load;
  const int load = has_two_digits ? highest_digit : bound;
  const auto before = chains_.find(operands[2]);
  const bool goes_on = before != chains_.end() && before->second.load + load <= greatest_load &&
                       subgroup_.in_registers(operands[2]) &&
                       subgroup_.facts[operands[2]].is_uniform() == subgroup_.facts[id].is_uniform();
  Chain& chain = chains_[id] = goes_on ? before->second : Chain{registers_of(id, 2)};
  chain.load += load;

  constexpr std::int64_t low_digits = 0x0F0F0F0F;
  const Registers left = registers_of(id, 0), right = registers_of(id, 1);
  Registers sums;
  for (std::size_t at = 0; at < left.size(); ++at) {
    add_pairs(chain.low, at, has_two_digits ? out_.binary("and", left[at], low_digits) : left[at], right[at]);
    if (has_two_digits)
      add_pairs(chain.high, at, out_.binary("and", out_.binary("lshr", left[at], digit_bits), low_digits), right[at]);
    const Value sum = out_.binary("add", chain.start[at], widen(chain.low[at], 1));
    sums.push_back(chain.high.empty() ? sum : out_.binary("add", sum, widen(chain.high[at], 1 << digit_bits)));
  }
  return sums;
}

Value DotPrinter::on_arm(std::string_view instruction, const Value& sums, const Value& left, const Value& right) {
  const Type in = filled_with(DType::u8);
  return out_.call(sums.type, formatted("llvm.aarch64.neon.{}.v4i32.v16i8", instruction),
                   {sums, out_.bitcast(left, in), out_.bitcast(right, in)});
}

DotPrinter::Registers DotPrinter::by_quads(ir::Id id) {
  const bool is_small = byte_bound(subgroup_.program, subgroup_.operands_of(id)[0]) <= highest_signed_byte;
  const Registers left = registers_of(id, 0), right = registers_of(id, 1);
  Registers sums = registers_of(id, 2);
  for (std::size_t at = 0; at < sums.size(); ++at) {
    Value& sum = sums[at];
    if (architecture_.instruction_set == InstructionSet::x86) {
      const std::string name = formatted("llvm.x86.avx512.vpdpbusd.{}", 8 * architecture_.vector_bytes);
      sum = out_.call(sum.type, name, {sum, left[at], right[at]});
    } else if (is_small || architecture_.byte_dots == ByteDots::quads) {
      sum = on_arm(is_small ? "sdot" : "usdot", sum, left[at], right[at]);
    } else {
      // With its top bit flipped a byte is signed, and 128 less. The correction is the same for every left operand.
      const Value top_bits = llvm_ir::constant(sum.type, static_cast<std::int32_t>(0x80808080));
      const Value correction = on_arm("sdot", llvm_ir::constant(sum.type, 0), top_bits, right[at]);
      sum = out_.binary("sub", on_arm("sdot", sum, out_.binary("xor", left[at], top_bits), right[at]), correction);
    }
  }
  return sums;
}

Parts DotPrinter::print(ir::Id id) {
  const Parts like = subgroup_.shaped_for(id, subgroup_.operands_of(id)[2]);
  return parts_of(architecture_.byte_dots == ByteDots::pairs ? by_pairs(id) : by_quads(id), like);
}

}  // namespace giz::cpu
