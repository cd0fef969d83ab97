// What the interpreter tells a checker.
#pragma once

#include <cstdint>

#include "codegen/src/interpret/site.hpp"
#include "codegen/src/interpret/thread_set.hpp"

namespace giz::ir {

/// A multiply_in_memory may touch its sums twice: to read them, and then with its `result`.
enum class Touch : std::uint8_t { usual, result };

/// Consecutive elements that are about to be touched. They lie inside their memory.
struct Access {
  /// For a multiply, the thread is the unit's first.
  Site site;
  Id memory = no_id;
  std::int64_t index = 0, bytes = 0;
  /// The index of the whole vector, tile or box that this is a part of.
  std::int64_t origin = 0;
  /// The rank of the workgroup whose memory it is, which only a multicast makes differ from the site's.
  int rank = 0;
  Touch touch = Touch::usual;
};

/// One arrival barrier of the cluster, and its running phase.
struct BarrierPhase {
  int rank = 0;
  Id memory = no_id;
  int which = 0;
  std::int64_t phase = 0;
};

/// Clusters run one after another, and without clusters each workgroup is one. The interpreter finishes every copy and
/// multiply as soon as it starts, so it is for the observer to know what could still be running. Any of these may
/// throw, which ends the run.
class Observer {
 public:
  virtual void begin_cluster(std::int64_t first_block) = 0;
  /// All of its threads have ended.
  virtual void end_cluster() = 0;

  /// Some threads go round a loop, which is a chance to end a run that would never end.
  virtual void repeat_loop() = 0;
  virtual void access(const Access& access) = 0;
  /// Follows the access of an atomic that is not relaxed. Where a compare_exchange failed, `order` has no release.
  virtual void synchronize(const Access& access, MemoryOrder order) = 0;
  /// Threads run an instruction, before any of its accesses: a barrier or barrier_among (all who meet, in one call),
  /// tile_multiply or await_multiplies (one unit a call), commit_copies, await_copies, await_grid, publish_shared,
  /// tensor_store, await_tensor_stores, or a variable, get or set of an accumulator.
  virtual void execute(Id instruction, std::int64_t block, ThreadRange threads) = 0;
  virtual void cluster_barrier() = 0;

  virtual void arrive(const Site& site, const BarrierPhase& barrier) = 0;
  /// The accesses that follow are those of a tensor_load whose bytes count on this barrier.
  virtual void deliver(const Site& site, const BarrierPhase& barrier) = 0;
  virtual void end_phase(const BarrierPhase& barrier) = 0;
  /// A thread gets past await_phase.
  virtual void pass(const Site& site, const BarrierPhase& barrier) = 0;

 protected:
  ~Observer() = default;
};

}  // namespace giz::ir
