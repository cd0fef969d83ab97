// Upper bounds on what running a program takes.
#include "plugins/cpu/src/run/cost.hpp"

#include <algorithm>

#include "codegen/src/support/integers.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {

Cost cost_of(const ir::Program& program) {
  const int lanes = program.threads == 1 ? 1 : subgroup_size;
  std::int64_t operations = 0;
  Cost cost;
  for (const ir::Instruction& instruction : program.instructions) {
    if (instruction.op == ir::Op::constant || instruction.op == ir::Op::extract) continue;
    operations += std::max(instruction.type.elements * lanes / subgroup_size, 1);
    cost.stack_bytes += instruction.type.bytes() * lanes;
  }
  if (!program.uses(ir::Op::loop_begin) && !program.uses(ir::Op::while_begin))
    cost.operations = operations * ceil_div(program.threads, subgroup_size);
  return cost;
}

}  // namespace giz::cpu
