// Control flow: which of a workgroup's threads run which instruction next.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "codegen/src/interpret/workgroup.hpp"

namespace giz::ir {

/// All the threads of a workgroup that stand at one instruction.
struct Strand {
  Id next = 0;
  ThreadSet threads;
  /// It cannot go on until more threads join it, a phase ends or its turn comes again.
  bool stalled = false;
};

/// Threads part at branches and join where they meet. The earliest strand runs first, which in structured code brings
/// them together again as soon as can be. A strand that must wait lets the others pass, so roles need nothing more.
class Scheduler {
 public:
  explicit Scheduler(Workgroup& workgroup);

  void start(std::int64_t block);
  /// Runs until every thread has ended or must wait. Gives whether any thread moved.
  bool advance();

  [[nodiscard]] Workgroup& workgroup() const { return workgroup_; }
  /// The threads that have not ended, in the program's order.
  [[nodiscard]] const std::vector<Strand>& strands() const { return strands_; }
  /// Whether all threads stand at a cluster barrier.
  [[nodiscard]] bool at_cluster_barrier() const;
  void pass_cluster_barrier();

 private:
  void run(Strand strand);
  /// Each gives whether the strand's threads may go straight on, from `strand.next`.
  bool branch(Strand& strand);
  bool meet(Strand& strand);
  bool await_phase(Strand& strand);

  void enter_loop(Strand& strand);
  void repeat_loop(Strand& strand);
  void leave_if_done(Strand& strand, Id loop);
  void count_trip(const Strand& strand, bool first);
  void require_positive_step(Id loop, int thread) const;
  void require_same_trip(Id id, ThreadRange team) const;
  /// Leaves threads at an instruction, where they join those already there.
  void park(Id next, ThreadSet threads, bool stalled = false);

  Workgroup& workgroup_;
  const Program& program_;
  std::vector<Strand> strands_;
  /// For each depth of loop and each thread, the trips so far.
  std::vector<std::vector<std::uint32_t>> trips_;
  std::uint32_t spins_ = 0;
  bool moved_ = false;
};

/// Throws the fault that says why no thread of the cluster can go on.
[[noreturn]] void throw_stall(std::span<const Scheduler> cluster);

}  // namespace giz::ir
