// Finding the constant in an index, for printers whose memory instructions hold an offset.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>

namespace giz::ir {

/// An index as a value and a constant that is added to it.
struct SplitIndex {
  Id value;
  std::int64_t constant;
};

/// The constant is from 0 to 2^20.
[[nodiscard]] inline SplitIndex split_index(const Program& program, Id index) {
  constexpr std::int64_t largest = 1 << 20;
  SplitIndex parts = {index, 0};
  // A positive constant can only wrap a signed index to a negative one, which is outside memory either way.
  while (program.instructions[parts.value].op == Op::add && program.type_of(index).dtype != DType::u32) {
    const Table<Id> terms = program.operands_of(program.instructions[parts.value]);
    const std::size_t side = program.instructions[terms[1]].op == Op::constant ? 1 : 0;
    const Instruction& term = program.instructions[terms[side]];
    if (term.op != Op::constant || term.immediate < 0 || term.immediate > largest - parts.constant) break;
    parts = {terms[1 - side], parts.constant + term.immediate};
  }
  return parts;
}

}  // namespace giz::ir
