// Finding the values that live across barriers.
#include "plugins/cpu/src/print/barrier_analysis.hpp"

#include <algorithm>

#include "codegen/src/ir/blocks.hpp"

namespace giz::cpu {

using ir::Id;
using ir::Op;

BarrierAnalysis::BarrierAnalysis(const ir::Program& program)
    : barriers_before_(program.instructions.size() + 1),
      block_end_(program.instructions.size()),
      outlives_barrier_(program.instructions.size()) {
  std::vector<Id> open_blocks;
  for (Id id = 0; id < program.instructions.size(); ++id) {
    const Op op = program.instructions[id].op;
    barriers_before_[id + 1] = barriers_before_[id] + (op == Op::barrier ? 1 : 0);
    if (ir::opens_block(op)) open_blocks.push_back(id);
    if (ir::closes_block(op)) {
      block_end_[open_blocks.back()] = id;
      open_blocks.pop_back();
    }
  }

  std::vector<Id> open_loops;
  for (Id id = 0; id < program.instructions.size(); ++id) {
    const ir::Instruction& instruction = program.instructions[id];
    // A loop reads its bounds in every round, so they count as used inside it.
    if (ir::opens_loop(instruction.op)) open_loops.push_back(id);
    if (ir::closes_loop(instruction.op)) open_loops.pop_back();
    const ir::Table<Id> operands = program.operands_of(instruction);
    for (std::size_t at = 0; at < operands.size(); ++at) {
      if (!ir::info_of(instruction.op).names_instruction(at)) continue;
      // A value from outside a loop is needed again in the next round, and so until the loop's end.
      const Id value = operands[at];
      const auto outermost = std::ranges::upper_bound(open_loops, value);
      if (any_between(value, outermost == open_loops.end() ? id : block_end_[*outermost]))
        outlives_barrier_[value] = true;
    }
  }
}

}  // namespace giz::cpu
