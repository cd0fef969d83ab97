// Happens-before, as the threads of the running cluster know it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "codegen/src/interpret/observer.hpp"
#include "plugins/check/src/inspect/clock.hpp"
#include "plugins/check/src/inspect/releases.hpp"

namespace giz::check {

/// Threads are numbered through the cluster here: rank * Program::threads + thread.
class Ordering {
 public:
  explicit Ordering(const ir::Program& program);

  void begin_cluster(std::uint32_t cluster);
  [[nodiscard]] std::uint32_t cluster() const { return cluster_; }
  [[nodiscard]] std::size_t agents() const { return start_->times.size(); }
  [[nodiscard]] Knowledge& thread(int thread) { return threads_[static_cast<std::size_t>(thread)]; }
  [[nodiscard]] const Knowledge& thread(int thread) const { return threads_[static_cast<std::size_t>(thread)]; }

  /// Whether every one of the threads knows of the epoch.
  [[nodiscard]] bool known_to_all(ir::ThreadRange threads, Epoch epoch) const;
  [[nodiscard]] bool known_to_any(ir::ThreadRange threads, Epoch epoch) const;

  [[nodiscard]] Releases& releases() { return releases_; }
  /// Whether every one of the threads comes after that epoch of any cluster, by way of atomics or within this one.
  [[nodiscard]] bool precedes(std::uint32_t cluster, Epoch epoch, ir::ThreadRange threads) const;

  /// A barrier: each of the threads learns what the others know.
  void meet(ir::ThreadRange threads);
  void learn(ir::ThreadRange threads, Epoch epoch);
  void publish(int thread);

  /// The end of a barrier's running phase.
  [[nodiscard]] Epoch end_of(const ir::BarrierPhase& barrier) const;
  void arrive(int thread, const ir::BarrierPhase& barrier);
  /// Bytes prove which phases their sender had seen end, but order none of its accesses.
  void deliver(int thread, const ir::BarrierPhase& barrier);
  void end_phase(const ir::BarrierPhase& barrier);
  void pass(int thread, const ir::BarrierPhase& barrier);

 private:
  using SharedClock = std::shared_ptr<const Clock>;

  /// A clock that is being gathered from threads, most of which share theirs with the thread before.
  struct Gathering {
    Clock clock;
    SharedClock last_added;
  };

  struct Barrier {
    Gathering arrivals;
    /// All that came before the end of the last phase.
    SharedClock ended;
    /// The last waiter's clock before and after it passed, which the next one can most likely share.
    SharedClock waiter_before, waiter_after;
  };

  void join(Clock& into, const Clock& other);
  void release(Knowledge& thread, Gathering& into);
  [[nodiscard]] Barrier& state_of(const ir::BarrierPhase& barrier);

  std::uint32_t cluster_ = 0;
  std::vector<Knowledge> threads_;
  SharedClock start_;
  /// Barriers are numbered by rank, then by memory, and their agents follow those of the threads.
  Agent first_barrier_agent_ = 0;
  std::uint32_t barriers_per_rank_ = 0;
  std::vector<std::uint32_t> first_barrier_by_memory_;
  std::vector<Barrier> barriers_;
  Releases releases_;
};

}  // namespace giz::check
