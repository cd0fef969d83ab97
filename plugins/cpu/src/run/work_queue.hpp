// The device's queue, and the threads that work through it.
#pragma once

#include <giz/list.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "plugins/cpu/src/host/allocation.hpp"
#include "plugins/cpu/src/host/thread.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"
#include "plugins/cpu/src/run/brief_launches.hpp"
#include "plugins/cpu/src/run/shares.hpp"

namespace giz::cpu {

/// One launch.
struct Task {
  KernelEntry* entry = nullptr;
  std::int32_t blocks = 1;
  std::int64_t shared_bytes = 0, frame_bytes = 0;
  /// It is sure to end sooner than another thread could be woken for it.
  bool is_brief = false;
  /// It may need more stack than a thread of the user's has.
  bool needs_worker = false;
  /// Null unless all launches with one signature do the same work.
  BriefLaunches* history = nullptr;
  std::uint64_t signature = 0;
};

/// Runs tasks one after another, each on up to `threads` threads. A thread that waits for a task helps with it, so a
/// short one never waits for a worker to wake.
///
/// There are `threads` seats, and a thread without one sleeps. So one that spins never keeps another from its core.
class WorkQueue {
 public:
  explicit WorkQueue(int threads);
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  ~WorkQueue();

  /// One call at a time. It waits only if the queue is full; a brief task that nothing precedes runs at once.
  void submit(const Task& task, List<std::uint64_t> arguments);
  /// The number of tasks so far.
  [[nodiscard]] std::uint64_t position() const { return submitted_; }
  [[nodiscard]] bool has_reached(std::uint64_t position) const { return finished_ >= position; }
  void wait_for(std::uint64_t position);

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Role : std::uint8_t { worker, waiter };

  // Workgroup memory and frames, for each seat.
  struct Scratch {
    Allocation memory;
    std::int64_t seat_bytes = 0;
  };
  struct Job {
    Task task;
    std::vector<std::uint64_t> arguments;
    std::shared_ptr<const Scratch> scratch;
    int runners = 0;
    std::chrono::nanoseconds busy = {};                      // The sum over its runners.
    alignas(64) std::atomic<std::int64_t> taken_blocks = 0;  // Rounded up to whole pieces.
  };

  void check_process() const;
  void reserve_scratch(const Task& task);
  [[nodiscard]] Lock lock_soon();
  [[nodiscard]] Job& head() { return jobs_[finished_ % jobs_.size()]; }
  [[nodiscard]] int width_of(const Task& task) const;
  [[nodiscard]] bool can_join(Role role);
  void serve(Lock& lock, Role role, std::uint64_t until);
  void join(Lock& lock, int seat, Role role);
  void finish(Job& job);
  void run_blocks(Job& job, int seat, Role role);
  [[nodiscard]] bool spin_for_change(Lock& lock);
  void work();
  void stop();

  const int threads_;
  const int generation_ = fork_generation();
  std::shared_ptr<const Scratch> scratch_ = std::make_shared<Scratch>();  // Only `submit` touches it.

  std::mutex mutex_;
  std::condition_variable work_arrived_, position_reached_;
  std::vector<Job> jobs_;  // A ring.
  std::vector<int> free_seats_;
  Shares shares_;  // Of the job at the head.
  std::atomic<std::uint64_t> submitted_ = 0, finished_ = 0;
  std::atomic<std::uint64_t> changes_ = 0;  // What spinning threads watch.
  std::uint64_t awaited_ = UINT64_MAX;      // The earliest position that a sleeping thread waits for.
  int spinning_ = 0;
  bool has_woken_waiter_ = false;
  bool stopping_ = false;
  std::deque<WorkerThread> workers_;
};

}  // namespace giz::cpu
