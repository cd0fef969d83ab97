// The instructions that several threads execute as one: shuffles, ballots, reductions and scans.
#include <algorithm>
#include <bit>
#include <cstring>

#include "codegen/src/interpret/workgroup.hpp"

namespace giz::ir {
namespace {

void shuffle(Workgroup& workgroup, Id id, ThreadRange team) {
  const Instruction& instruction = workgroup.program().instructions[id];
  const Table<Id> operands = workgroup.operands(id);
  const Step& step = workgroup.step(id);
  for (int lane = 0; lane < team.size(); ++lane) {
    const std::int64_t named = instruction.op == Op::shuffle ? workgroup.integer(operands[1], team.begin + lane)
                                                             : lane ^ instruction.immediate;
    const auto source = static_cast<int>(static_cast<std::uint32_t>(named) % static_cast<std::uint32_t>(step.team));
    set_element(
        workgroup.value(id, team.begin + lane), 0,
        element_at<std::uint32_t>(workgroup.value(operands[0], team.begin + (source < team.size() ? source : lane))));
  }
}

/// Lanes past the end of the workgroup are left out of the tree.
void reduce(Workgroup& workgroup, Id id, ThreadRange team) {
  const Step& step = workgroup.step(id);
  const auto lanes = static_cast<std::size_t>(team.size());
  std::byte* const results = workgroup.value(id, team.begin);
  std::memcpy(results, workgroup.value(workgroup.operands(id)[0], team.begin), step.bytes * lanes);
  for (std::size_t distance = std::bit_ceil(lanes) / 2; distance > 0; distance /= 2) {
    const std::byte* const halves[] = {results, results + distance * step.bytes};
    step.compute(results, halves, std::min(distance, lanes - distance));
  }
  for (std::size_t lane = 1; lane < lanes; ++lane) std::memcpy(results + lane * step.bytes, results, step.bytes);
}

void reduce_workgroup(Workgroup& workgroup, Id id, ThreadRange team) {
  const Step& step = workgroup.step(id);
  std::memcpy(workgroup.value(id, 0), workgroup.value(workgroup.operands(id)[0], 0),
              step.bytes * static_cast<std::size_t>(team.end));
  for (int distance = 1; distance < team.end; distance *= 2) {
    for (int thread = 0; thread + distance < team.end; thread += 2 * distance) {
      const std::byte* const pair[] = {workgroup.value(id, thread), workgroup.value(id, thread + distance)};
      step.compute(workgroup.value(id, thread), pair, 1);
    }
  }
  for (int thread = 1; thread < team.end; ++thread)
    std::memcpy(workgroup.value(id, thread), workgroup.value(id, 0), step.bytes);
}

void scan(Workgroup& workgroup, Id id, ThreadRange team) {
  const Step& step = workgroup.step(id);
  std::memcpy(workgroup.value(id, team.begin), workgroup.value(workgroup.operands(id)[0], team.begin),
              step.bytes * static_cast<std::size_t>(team.size()));
  for (int distance = 1; distance < team.size(); distance *= 2) {
    for (int thread = team.end - 1; thread >= team.begin + distance; --thread) {
      const std::byte* const pair[] = {workgroup.value(id, thread - distance), workgroup.value(id, thread)};
      step.compute(workgroup.value(id, thread), pair, 1);
    }
  }
}

void take_ballot(Workgroup& workgroup, Id id, ThreadRange team) {
  const int first = team.begin + 32 * static_cast<int>(workgroup.program().instructions[id].immediate);
  std::uint32_t bits = 0;
  for (int thread = first; thread < std::min(first + 32, team.end); ++thread)
    if (workgroup.holds(workgroup.operands(id)[0], thread)) bits |= 1U << (thread - first);
  for (int thread = team.begin; thread < team.end; ++thread) set_element(workgroup.value(id, thread), 0, bits);
}

}  // namespace

void execute_together(Workgroup& workgroup, Id id, ThreadRange team) {
  switch (workgroup.program().instructions[id].op) {
    case Op::shuffle:
    case Op::shuffle_xor: return shuffle(workgroup, id, team);
    case Op::subgroup_sum:
    case Op::subgroup_min:
    case Op::subgroup_max: return reduce(workgroup, id, team);
    case Op::workgroup_sum:
    case Op::workgroup_min:
    case Op::workgroup_max: return reduce_workgroup(workgroup, id, team);
    case Op::subgroup_scan: return scan(workgroup, id, team);
    case Op::ballot: return take_ballot(workgroup, id, team);
    case Op::tile_multiply: return multiply_tiles(workgroup, id, team);
    case Op::set_registers: return;
    default: return workgroup.announce(id, team);
  }
}

}  // namespace giz::ir
