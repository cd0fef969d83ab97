// Upper bounds on what running a program takes.
#include "plugins/cpu/src/run/cost.hpp"

#include <algorithm>
#include <vector>

#include "codegen/src/support/integers.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {
namespace {

bool is_steady(const ir::Program& program) {
  std::vector<bool> from_data, branches_on_data;
  for (const ir::Instruction& instruction : program.instructions) {
    const ir::OpInfo& info = ir::info_of(instruction.op);
    const ir::Table<ir::Id> operands = program.operands_of(instruction);
    bool depends = info.effect == ir::Effect::reads || info.effect == ir::Effect::writes;
    for (std::size_t at = 0; at < operands.size(); ++at)
      depends = depends || (info.names_instruction(at) && from_data[operands[at]]);
    from_data.push_back(depends);

    if (instruction.op == ir::Op::if_begin) branches_on_data.push_back(depends);
    if (instruction.op == ir::Op::if_end) branches_on_data.pop_back();
    if (instruction.op == ir::Op::while_begin) return false;
    if (instruction.op == ir::Op::loop_begin && (depends || std::ranges::count(branches_on_data, true) > 0))
      return false;
  }
  return true;
}

}  // namespace

Cost cost_of(const ir::Program& program) {
  const int lanes = program.threads == 1 ? 1 : subgroup_size;
  std::int64_t operations = 0;
  Cost cost;
  cost.is_steady = is_steady(program);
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
