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
#include <optional>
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
/// Those that have a seat go from task to task with no lock. The last seat is kept for the thread that launches, which
/// has a core already: a spare worker takes it only when nobody has waited for a while.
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
  enum class Role : std::uint8_t { worker, spare, waiter };

  // Workgroup memory and frames, for each seat.
  struct Scratch {
    Allocation memory;
    std::int64_t seat_bytes = 0;
  };
  /// What a thread must know of a job before it holds one of its pieces, which alone keeps the job from ending.
  struct Split {
    std::int32_t pieces = 0;
    std::int16_t runs = 0;
    bool needs_worker = false;
  };
  struct Job {
    std::atomic<Split> split = Split();
    Task task;
    std::vector<std::uint64_t> arguments;
    std::shared_ptr<const Scratch> scratch;
    /// The nanoseconds of all its runners, above the count of their pieces, so that each reports in one step.
    alignas(64) std::atomic<std::uint64_t> progress = 0;
  };

  void check_process() const;
  void reserve_scratch(const Task& task);
  [[nodiscard]] Split split_of(const Task& task) const;
  [[nodiscard]] std::optional<Shares::Launch> launch_for(Role role, std::uint64_t position) const;
  [[nodiscard]] bool can_join(Role role) const;
  [[nodiscard]] bool has_free_seat() const { return seated_ < threads_; }
  [[nodiscard]] int workers_to_wake(int runners) const;
  void wake_workers(int runners);
  void wake_workers(int runners, const Lock& held);
  void serve(Lock& lock, Role role, std::uint64_t until);
  void run_jobs(int seat, Role role, std::uint64_t until);
  void run_pieces(const Shares::Launch& launch, int seat, Role role);
  void finish(Job& job, std::chrono::nanoseconds busy);
  [[nodiscard]] bool spin_for_next(std::uint64_t head, bool was_submitted) const;
  void work();
  void stand_by();
  void stop();

  const int threads_;
  const int generation_ = fork_generation();
  std::shared_ptr<const Scratch> scratch_ = std::make_shared<Scratch>();  // Only `submit` touches it.
  std::vector<Job> jobs_;                                                 // A ring.
  Shares shares_;
  alignas(64) std::atomic<std::uint64_t> submitted_ = 0;
  alignas(64) std::atomic<std::uint64_t> finished_ = 0;

  // These change only under the mutex, but for `has_woken_waiter_` being cleared.
  alignas(64) std::atomic<int> seated_ = 0;
  std::atomic<int> sleeping_ = 0, waking_ = 0;       // Of the workers.
  std::atomic<std::uint64_t> awaited_ = UINT64_MAX;  // The earliest position that a sleeping thread waits for.
  std::atomic<bool> has_woken_waiter_ = false, stopping_ = false;
  alignas(64) std::mutex mutex_;
  std::vector<int> free_seats_;
  bool has_waiter_left_ = false, spare_sleeps_ = false;
  std::condition_variable work_arrived_, position_reached_, seat_taken_;
  std::deque<WorkerThread> workers_;
};

}  // namespace giz::cpu
