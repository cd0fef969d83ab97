// Explaining why a cluster cannot go on.
#include <algorithm>
#include <string>

#include "codegen/src/interpret/scheduler.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::ir {
namespace {

/// The instruction at which a thread stands, or no_id if it has ended.
Id place_of(const Scheduler& scheduler, int thread) {
  for (const Strand& strand : scheduler.strands())
    if (strand.threads.contains(thread)) return strand.next;
  return no_id;
}

bool stands_at(const Program& program, Id place, Op op) {
  return place != no_id && program.instructions[place].op == op;
}

[[noreturn]] void throw_missed(const Program& program, const Site& site, const std::string& absentee, Id place) {
  const std::string instead =
      place == no_id ? "has ended"
                     : formatted("waits at the {} at {}", action_of(program, place), line_of(program, place));
  throw_fault(program, site,
              formatted("{} misses this {}, and {}", absentee, action_of(program, site.instruction), instead));
}

/// Throws if a team lacks a thread that has gone elsewhere. One that waits for a phase might still have come.
void blame_absent_thread(const Scheduler& scheduler, const Strand& strand) {
  const Workgroup& workgroup = scheduler.workgroup();
  const Program& program = workgroup.program();
  const int size = workgroup.step(strand.next).team, first = strand.threads.first();
  if (size == 0) return;
  const int begin = first / size * size;
  for (int thread = begin; thread < std::min(begin + size, program.threads); ++thread) {
    const Id place = place_of(scheduler, thread);
    const bool held_up = place < strand.next || stands_at(program, place, Op::await_phase);
    if (place != strand.next && !held_up)
      throw_missed(program, workgroup.site(strand.next, first), formatted("thread {}", thread), place);
  }
}

void blame_phase(std::span<const Scheduler> cluster, Workgroup& workgroup, const Strand& strand) {
  const Program& program = workgroup.program();
  if (!stands_at(program, strand.next, Op::await_phase)) return;
  const Site site = workgroup.site(strand.next, strand.threads.first());
  const Table<Id> operands = workgroup.operands(strand.next);
  const std::int64_t which = workgroup.integer(operands[1], site.thread);
  const ArrivalBarrier& barrier = workgroup.barrier(site, operands[0], which);
  std::string problem =
      formatted("deadlock: phase {} of index {} of {} never ends. It lacks {} arrivals and {} bytes", barrier.phase,
                which, describe_memory(program, operands[0]), barrier.missing_arrivals, barrier.missing_bytes);
  for (const Scheduler& scheduler : cluster) {
    for (const Strand& other : scheduler.strands()) {
      if (&other == &strand) continue;
      append_formatted(problem, "; also waiting is the {} at {}", action_of(program, other.next),
                       describe(program, scheduler.workgroup().site(other.next, other.threads.first())));
    }
  }
  throw_fault(program, site, problem);
}

void blame_cluster_barrier(std::span<const Scheduler> cluster, const Workgroup& workgroup, const Strand& strand) {
  const Program& program = workgroup.program();
  for (const Scheduler& scheduler : cluster) {
    for (int thread = 0; thread < program.threads; ++thread) {
      const Id place = place_of(scheduler, thread);
      if (stands_at(program, place, Op::cluster_barrier)) continue;
      throw_missed(program, workgroup.site(strand.next, strand.threads.first()),
                   formatted("thread {} of workgroup {}", thread, scheduler.workgroup().block()), place);
    }
  }
}

}  // namespace

void throw_stall(std::span<const Scheduler> cluster) {
  for (const Scheduler& scheduler : cluster)
    for (const Strand& strand : scheduler.strands()) blame_absent_thread(scheduler, strand);
  for (const Scheduler& scheduler : cluster)
    for (const Strand& strand : scheduler.strands()) blame_phase(cluster, scheduler.workgroup(), strand);
  // With no wait for a phase, a workgroup's earliest team would have been blamed: all who are left wait for the
  // cluster.
  const Scheduler& first = *std::ranges::find_if(cluster, [](const Scheduler& one) { return !one.strands().empty(); });
  const Strand& strand = first.strands().front();
  blame_cluster_barrier(cluster, first.workgroup(), strand);
  throw_fault(first.workgroup().program(), first.workgroup().site(strand.next, strand.threads.first()), "deadlock");
}

}  // namespace giz::ir
