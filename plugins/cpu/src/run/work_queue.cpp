// Spreading workgroups over threads.
#include "plugins/cpu/src/run/work_queue.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "plugins/cpu/src/run/kernel_float_mode.hpp"

namespace giz::cpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t queue_depth = 1024;
// About what handing a launch to another thread, and hearing of its end, costs.
constexpr auto brief_time = std::chrono::microseconds(5);
// About what falling asleep and waking again costs.
constexpr auto spin_time = std::chrono::microseconds(50);
// Enough that a thread which is held up delays the others little, and few enough that taking them is cheap.
constexpr int pieces_per_thread = 16;
constexpr std::int64_t shared_alignment = 1024;

std::int64_t frames_offset(const Task& task) { return round_up(task.shared_bytes, frame_alignment); }

}  // namespace

WorkQueue::WorkQueue(int threads) : threads_(threads), jobs_(queue_depth), shares_(threads) {
  for (int seat = threads; seat-- > 0;) free_seats_.push_back(seat);
  try {
    while (std::ssize(workers_) < threads) workers_.emplace_back([this] { work(); });
  } catch (...) {
    stop();
    throw;
  }
}

WorkQueue::~WorkQueue() { stop(); }

void WorkQueue::stop() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
    ++changes_;
  }
  work_arrived_.notify_all();
  workers_.clear();
}

void WorkQueue::check_process() const {
  if (generation_ != fork_generation())
    throw_usage("the cpu device was opened before this process was made by fork, and its threads stayed in the parent");
}

// Queued jobs keep the scratch memory that they were given.
void WorkQueue::reserve_scratch(const Task& task) {
  const std::int64_t needed = frames_offset(task) + task.frame_bytes;
  if (needed <= scratch_->seat_bytes) return;
  const std::int64_t seat_bytes = round_up(std::max(needed, 2 * scratch_->seat_bytes), shared_alignment);
  scratch_ = std::make_shared<Scratch>(Scratch{allocate_host(seat_bytes * threads_), seat_bytes});
}

void WorkQueue::submit(const Task& task, List<std::uint64_t> arguments) {
  check_process();
  reserve_scratch(task);
  const bool is_brief = task.is_brief || (task.history != nullptr && task.history->has(task.signature));
  if (is_brief && !task.needs_worker && has_reached(submitted_)) {
    const KernelFloatMode float_mode;
    std::byte* const memory = scratch_->memory.get();
    task.entry(arguments.data(), memory, memory + frames_offset(task), 0, task.blocks);
    return;
  }

  if (submitted_ >= queue_depth) wait_for(submitted_ - queue_depth + 1);
  Job& job = jobs_[submitted_ % queue_depth];
  job.arguments.assign(arguments.begin(), arguments.end());
  job.task = task;
  job.scratch = scratch_;
  job.busy = {};
  job.taken_blocks = 0;

  Lock lock = lock_soon();
  const bool is_head = submitted_++ == finished_;
  if (!is_head) return;  // Whoever finishes the job before it goes on to this one.
  ++changes_;
  const bool is_noticed = spinning_ > 0;
  lock.unlock();
  if (!is_noticed) work_arrived_.notify_one();
}

void WorkQueue::wait_for(std::uint64_t position) {
  if (has_reached(position)) return;
  check_process();
  const KernelFloatMode float_mode;
  Lock lock = lock_soon();
  while (true) {
    if (!free_seats_.empty()) serve(lock, Role::waiter, position);
    if (has_reached(position)) return;
    awaited_ = std::min(awaited_, position);
    position_reached_.wait(lock);
  }
}

void WorkQueue::work() {
  const KernelFloatMode float_mode;
  Lock lock(mutex_);
  while (!stopping_) {
    // With nothing to do yet, it leaves the last seat for a waiter.
    if (std::ssize(free_seats_) > (can_join(Role::worker) ? 0 : 1)) serve(lock, Role::worker, UINT64_MAX);
    if (process_is_exiting()) position_reached_.notify_all();
    if (!stopping_) work_arrived_.wait(lock);
  }
}

// Takes a seat, and keeps it for as long as work keeps coming.
void WorkQueue::serve(Lock& lock, Role role, std::uint64_t until) {
  const int seat = free_seats_.back();
  free_seats_.pop_back();
  while (!stopping_ && !has_reached(until)) {
    if (can_join(role)) {
      std::optional<ExitGuard> guard;
      if (role == Role::worker) guard.emplace();
      join(lock, seat, role);
      continue;
    }
    // A waiter that has been woken needs a core, and will want a seat for its next launch.
    const bool makes_room = std::exchange(has_woken_waiter_, false) && role == Role::worker && free_seats_.empty();
    if (makes_room || can_join(Role::worker) || !spin_for_change(lock)) break;
  }
  free_seats_.push_back(seat);
  if (process_is_exiting()) position_reached_.notify_all();
  if (can_join(Role::worker)) work_arrived_.notify_one();
}

// The mutex is held for moments, so sleeping on it would cost more than it saves.
WorkQueue::Lock WorkQueue::lock_soon() {
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (Lock lock(mutex_, std::try_to_lock); lock) return lock;
    spin_pause();
  }
  return Lock(mutex_);
}

bool WorkQueue::spin_for_change(Lock& lock) {
  const std::uint64_t seen = changes_;
  ++spinning_;
  lock.unlock();
  const auto deadline = Clock::now() + spin_time;
  while (changes_ == seen && Clock::now() < deadline) spin_pause();
  lock = lock_soon();
  --spinning_;
  return changes_ != seen;
}

int WorkQueue::width_of(const Task& task) const { return task.is_brief ? 1 : std::min(task.blocks, threads_); }

// Once the process exits, work is left to those who wait for it.
bool WorkQueue::can_join(Role role) {
  if (finished_ == submitted_) return false;
  const Job& job = head();
  if (job.runners >= width_of(job.task) || job.taken_blocks >= job.task.blocks) return false;
  return role == Role::worker ? !process_is_exiting() : !job.task.needs_worker || process_is_exiting();
}

void WorkQueue::join(Lock& lock, int seat, Role role) {
  Job& job = head();
  // Each thread that joins wakes two more, which spreads the cost of waking many.
  const int missing =
      std::min({width_of(job.task) - ++job.runners - spinning_, static_cast<int>(free_seats_.size()), 2});
  lock.unlock();
  for (int woken = 0; woken < missing; ++woken) work_arrived_.notify_one();
  const Clock::time_point start = Clock::now();
  run_blocks(job, seat, role);
  const Clock::duration busy = Clock::now() - start;

  lock = lock_soon();
  job.busy += busy;
  if (--job.runners != 0) return;
  if (job.taken_blocks >= job.task.blocks) finish(job);
  ++changes_;
}

void WorkQueue::finish(Job& job) {
  if (job.task.history != nullptr && job.busy < brief_time) job.task.history->add(job.task.signature);
  job.scratch.reset();
  shares_.clear(width_of(job.task));
  if (++finished_ < awaited_) return;
  awaited_ = UINT64_MAX;
  has_woken_waiter_ = true;
  position_reached_.notify_all();
}

void WorkQueue::run_blocks(Job& job, int seat, Role role) {
  const Task& task = job.task;
  const int width = width_of(task);
  const std::int64_t piece = task.is_brief ? task.blocks : ceil_div(task.blocks, width * pieces_per_thread);
  const std::int64_t pieces = ceil_div(std::int64_t{task.blocks}, piece);
  std::byte* const memory = job.scratch->memory.get() + seat * job.scratch->seat_bytes;
  int share = seat % width;
  while (role == Role::waiter || !process_is_exiting()) {
    if (job.taken_blocks.fetch_add(piece) >= task.blocks) return;
    const std::int64_t first = piece * shares_.take(share, width, pieces),
                       end = std::min<std::int64_t>(first + piece, task.blocks);
    task.entry(job.arguments.data(), memory, memory + frames_offset(task), static_cast<std::int32_t>(first),
               static_cast<std::int32_t>(end));
  }
}

}  // namespace giz::cpu
