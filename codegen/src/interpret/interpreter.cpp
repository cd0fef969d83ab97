#include "codegen/src/interpret/interpreter.hpp"

#include <algorithm>
#include <vector>

#include "codegen/src/interpret/scheduler.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_mode.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz::ir {
namespace {

void check_arguments(const Program& program, const HostRun& run) {
  if (run.buffers.size() != program.buffer_count() || run.scalars.size() != program.scalars.size()) {
    throw_usage("interpret: kernel `{}` was given {} buffers and {} scalars, but takes {} and {}", program.name,
                run.buffers.size(), run.scalars.size(), program.buffer_count(), program.scalars.size());
  }
  if (!is_power_of_two(run.subgroup_size))
    throw_usage("interpret: `subgroup_size` is {}, but must be a power of two", run.subgroup_size);
  if (run.blocks < 0 || run.blocks % program.cluster != 0) {
    throw_usage("interpret: `blocks` is {}, but kernel `{}` needs 0 or more whole clusters of {}", run.blocks,
                program.name, program.cluster);
  }
}

void run_to_end(std::span<Scheduler> cluster, Observer* observer) {
  while (!std::ranges::all_of(cluster, [](const Scheduler& one) { return one.strands().empty(); })) {
    bool moved = false;
    for (Scheduler& scheduler : cluster) moved |= scheduler.advance();
    if (moved) continue;
    if (!std::ranges::all_of(cluster, &Scheduler::at_cluster_barrier)) throw_stall(cluster);
    if (observer != nullptr) observer->cluster_barrier();
    for (Scheduler& scheduler : cluster) scheduler.pass_cluster_barrier();
  }
}

}  // namespace

void interpret(const Program& program, const HostRun& run) {
  check_arguments(program, run);
  const DefaultFloatMode float_mode;
  Machine machine = {program, run, Plan(program, run.subgroup_size)};
  std::vector<Workgroup> workgroups;
  workgroups.reserve(static_cast<std::size_t>(program.cluster));
  for (int rank = 0; rank < program.cluster; ++rank) workgroups.emplace_back(machine, rank);
  machine.cluster = &workgroups;
  std::vector<Scheduler> schedulers(workgroups.begin(), workgroups.end());

  for (std::int64_t first = 0; first < run.blocks; first += program.cluster) {
    if (run.observer != nullptr) run.observer->begin_cluster(first);
    for (Scheduler& scheduler : schedulers) scheduler.start(first + scheduler.workgroup().rank());
    run_to_end(schedulers, run.observer);
    if (run.observer != nullptr) run.observer->end_cluster();
  }
  if (!machine.failed_requirement.empty()) throw GpuError(GpuError::Kind::fault, machine.failed_requirement);
}

}  // namespace giz::ir
