// Whether a value matters.
#pragma once

#include <giz/ir/program.hpp>

namespace giz::ir {

/// Whether any instruction has it as an operand.
[[nodiscard]] inline bool is_used(const Program& program, Id value) {
  for (Id id = value + 1; id < program.instructions.size(); ++id) {
    const Instruction& user = program.instructions[id];
    for (Id at = 0; at < user.operand_count; ++at)
      if (program.operands_of(user)[at] == value && info_of(user.op).names_instruction(at)) return true;
  }
  return false;
}

}  // namespace giz::ir
