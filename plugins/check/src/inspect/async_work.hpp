// What a cluster has started and not yet waited for: copies, multiplies, boxes and arrivals.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "codegen/src/interpret/observer.hpp"
#include "plugins/check/src/inspect/ordering.hpp"

namespace giz::check {

/// A site's thread, numbered through its cluster.
[[nodiscard]] inline int thread_in_cluster(const ir::Program& program, const ir::Site& site) {
  return program.cluster == 1 ? site.thread
                              : static_cast<int>(site.block % program.cluster) * program.threads + site.thread;
}

/// Gives each piece of async work the epoch at which it ends, and lets threads learn of it when they wait. Throws the
/// faults that need no shadow memory.
class AsyncWork {
 public:
  AsyncWork(const ir::Program& program, Ordering& ordering);

  void begin_cluster(std::int64_t first_block);
  /// Throws if something could still reach, or read, a workgroup that has ended.
  void end_cluster() const;

  // As in ir::Observer.
  void execute(ir::Id instruction, std::int64_t block, ir::ThreadRange threads);
  void arrive(const ir::Site& site, const ir::BarrierPhase& barrier);
  void deliver(const ir::Site& site, const ir::BarrierPhase& barrier);
  void pass(const ir::Site& site, const ir::BarrierPhase& barrier);

  /// The epoch at which the thread's access of that memory, by its current instruction, is over.
  [[nodiscard]] Epoch end_of_access(ir::Op op, int thread, const ir::Memory& memory) const;
  [[nodiscard]] bool has_awaited_grid(int thread) const { return state_of(thread).awaited_grid; }

 private:
  struct ThreadState {
    Time committed_batches = 0, box_stores = 0, multiplies = 0;
    ir::Id last_box_store = ir::no_id;
    bool awaited_grid = false;
  };
  struct Multiply {
    ir::Id instruction, accumulator;
    Epoch end;
  };
  /// Something that a workgroup must know of before it ends.
  struct Incoming {
    ir::Site site;
    Epoch end;
  };

  [[nodiscard]] ThreadState& state_of(int thread) { return threads_[static_cast<std::size_t>(thread)]; }
  [[nodiscard]] const ThreadState& state_of(int thread) const { return threads_[static_cast<std::size_t>(thread)]; }
  [[nodiscard]] std::deque<Multiply>& multiplies_of(int thread);
  [[nodiscard]] ir::Site site_of(ir::Id instruction, int thread) const;

  void execute_alone(ir::Id instruction, int thread);
  void start_multiply(ir::Id instruction, ir::ThreadRange unit);
  void await_multiplies(ir::ThreadRange unit, std::size_t left_pending);
  void check_accumulator(ir::Id instruction, ir::ThreadRange threads);
  /// Throws unless the thread knows that the phase `back` before the running one has ended.
  void require_phase_ended(const ir::Site& site, const ir::BarrierPhase& barrier, int back) const;

  const ir::Program& program_;
  Ordering& ordering_;
  int multiply_team_;
  std::int64_t first_block_ = 0;
  std::vector<ThreadState> threads_;
  /// For each run of `multiply_team_` threads, oldest first.
  std::vector<std::deque<Multiply>> multiplies_;
  /// The newest of each agent, by the rank that it goes to.
  std::map<std::pair<int, Agent>, Incoming> incoming_;
  Epoch end_of_box_load_;
};

}  // namespace giz::check
