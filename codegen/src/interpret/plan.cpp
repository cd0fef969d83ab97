#include "codegen/src/interpret/plan.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz::ir {
namespace {

int team_of(const Program& program, const Instruction& instruction, int subgroup_size) {
  switch (instruction.op) {
    case Op::workgroup_sum:
    case Op::workgroup_min:
    case Op::workgroup_max:
    case Op::barrier: return program.threads;
    case Op::barrier_among: return static_cast<int>(instruction.immediate);
    case Op::ballot:
    case Op::subgroup_scan:
    case Op::shuffle:
    case Op::shuffle_xor:
    case Op::subgroup_sum:
    case Op::subgroup_min:
    case Op::subgroup_max: return subgroup_size;
    case Op::set_registers: return 4 * subgroup_size;
    case Op::tile_multiply: return program.products[program.operands_of(instruction)[0]].unit.threads;
    case Op::await_multiplies: return multiply_team(program);
    default: return 0;
  }
}

Elementwise computation_of(const Program& program, const Instruction& instruction) {
  const DType dtype = instruction.type.dtype;
  switch (instruction.op) {
    case Op::loop_begin:
    case Op::atomic_add:
    case Op::subgroup_scan:
    case Op::workgroup_sum:
    case Op::subgroup_sum: return elementwise(Op::add, dtype, dtype);
    case Op::atomic_min:
    case Op::workgroup_min:
    case Op::subgroup_min: return elementwise(Op::min, dtype, dtype);
    case Op::atomic_max:
    case Op::workgroup_max:
    case Op::subgroup_max: return elementwise(Op::max, dtype, dtype);
    default: break;
  }
  const OpInfo& info = info_of(instruction.op);
  const std::size_t count = instruction.operand_count;
  if (info.effect != Effect::none || count == 0 || !info.names_instruction(count - 1)) return nullptr;
  return elementwise(instruction.op, dtype, program.type_of(program.operands_of(instruction)[count - 1]).dtype);
}

void link_blocks(const Program& program, Plan& plan) {
  std::vector<Id> branches, loops, tests;
  const auto pop = [](std::vector<Id>& stack) {
    const Id top = stack.back();
    stack.pop_back();
    return top;
  };
  for (Id id = 0; id < program.instructions.size(); ++id) {
    const Op op = program.instructions[id].op;
    Step& step = plan.steps[id];
    if (op == Op::if_else || op == Op::if_end) plan.steps[pop(branches)].partner = id;
    if (op == Op::if_begin || op == Op::if_else) branches.push_back(id);
    if (op == Op::while_test) tests.push_back(id);
    if (op == Op::while_end) plan.steps[pop(tests)].partner = id;
    if (op == Op::break_loop || op == Op::continue_loop) step.partner = loops.back();
    if (closes_loop(op)) {
      Step& opening = plan.steps[step.partner = pop(loops)];
      opening.partner = id;
      step.counts_trips = opening.counts_trips;
      step.may_spin = opening.may_spin;
    }
    step.loop_depth = static_cast<int>(loops.size());
    plan.max_loop_depth = std::max(plan.max_loop_depth, step.loop_depth);
    for (const Id loop : loops) {
      plan.steps[loop].counts_trips |= step.team > 1;
      plan.steps[loop].may_spin |= is_atomic(op);
    }
    if (opens_loop(op)) loops.push_back(id);
  }
}

/// For each value, the last instruction that may need it.
std::vector<Id> last_uses(const Program& program, const Plan& plan) {
  std::vector<Id> last(program.instructions.size()), loops;
  std::iota(last.begin(), last.end(), Id{0});
  for (Id id = 0; id < program.instructions.size(); ++id) {
    const Instruction& instruction = program.instructions[id];
    if (closes_loop(instruction.op)) loops.pop_back();
    if (opens_loop(instruction.op)) {
      loops.push_back(id);
      last[id] = plan.steps[id].partner;
    }
    const Table<Id> operands = program.operands_of(instruction);
    for (std::size_t position = 0; position < operands.size(); ++position) {
      if (!info_of(instruction.op).names_instruction(position)) continue;
      const Id value = operands[position];
      // A value from outside a loop is needed again on the next trip.
      const auto outermost = std::ranges::upper_bound(loops, value);
      last[value] = std::max(last[value], outermost == loops.end() ? id : plan.steps[*outermost].partner);
    }
  }
  return last;
}

/// Reusing registers keeps long kernels in the cache. Only values of one size share a place, so that threads at
/// different instructions never overlap.
void place_values(const Program& program, Plan& plan) {
  const std::vector<Id> last = last_uses(program, plan);
  std::vector<Id> by_last_use(last.size());
  std::iota(by_last_use.begin(), by_last_use.end(), Id{0});
  std::ranges::sort(by_last_use, {}, [&](Id id) { return last[id]; });

  std::map<std::size_t, std::vector<std::size_t>> free_offsets;
  auto dying = by_last_use.begin();
  for (Id id = 0; id < program.instructions.size(); ++id) {
    Step& step = plan.steps[id];
    step.bytes = static_cast<std::size_t>(program.type_of(id).bytes());
    if (std::vector<std::size_t>& offsets = free_offsets[step.bytes]; offsets.empty()) {
      step.offset = plan.register_bytes;
      plan.register_bytes += round_up(step.bytes * static_cast<std::size_t>(program.threads), 16);
    } else {
      step.offset = offsets.back();
      offsets.pop_back();
    }
    for (; dying != by_last_use.end() && last[*dying] == id; ++dying)
      free_offsets[plan.steps[*dying].bytes].push_back(plan.steps[*dying].offset);
  }
}

void mark_accumulators(const Program& program, Plan& plan) {
  for (const Instruction& instruction : program.instructions)
    if (instruction.op == Op::tile_multiply) plan.steps[program.operands_of(instruction)[1]].touches_accumulator = true;
  for (Id id = 0; id < program.instructions.size(); ++id) {
    const Instruction& instruction = program.instructions[id];
    if (instruction.op == Op::get || instruction.op == Op::set)
      plan.steps[id].touches_accumulator = plan.steps[program.operands_of(instruction)[0]].touches_accumulator;
  }
}

std::vector<std::int32_t> places_in_matrix(const MatrixUnit& unit, int rows, int columns) {
  std::vector<std::int32_t> places;
  places.reserve(static_cast<std::size_t>(rows) * static_cast<std::size_t>(columns));
  for (int thread = 0; thread < unit.threads; ++thread) {
    for (int element = 0; element < rows * columns / unit.threads; ++element) {
      const TilePosition position = unit.position(thread, element, columns);
      places.push_back(position.row * columns + position.column);
    }
  }
  return places;
}

}  // namespace

int multiply_team(const Program& program) {
  int threads = 0;
  for (const Product& product : program.products)
    threads = threads == 0 ? product.unit.threads : std::min(threads, product.unit.threads);
  return std::max(threads, 1);
}

Plan::Plan(const Program& program, int subgroup_size) : steps(program.instructions.size()) {
  for (Id id = 0; id < program.instructions.size(); ++id) {
    steps[id].compute = computation_of(program, program.instructions[id]);
    steps[id].team = team_of(program, program.instructions[id], subgroup_size);
  }
  link_blocks(program, *this);
  place_values(program, *this);
  mark_accumulators(program, *this);
  for (const Product& product : program.products) {
    ProductLayout& layout = layouts.emplace_back();
    if (product.unit.hides_layout) continue;
    layout.sums = places_in_matrix(product.unit, product.rows, product.columns);
    if (product.left.memory == no_id) layout.left = places_in_matrix(product.unit, product.rows, product.depth);
  }
}

}  // namespace giz::ir
