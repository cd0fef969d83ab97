// Spreading workgroups over threads.
#include "plugins/cpu/src/run/work_queue.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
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
// While more tasks are queued, a thread that slept would be late for the next one.
constexpr auto yielding_time = std::chrono::milliseconds(1);
// A thread that launches much and then waits is seldom away for longer.
constexpr auto standby_time = std::chrono::microseconds(500);
// Enough that a thread which is held up delays the others little, and few enough that taking them is cheap.
constexpr int pieces_per_thread = 16;
static_assert(pieces_per_thread <= Shares::longest_run);
constexpr int piece_count_bits = 24;
constexpr std::int64_t shared_alignment = 1024;

std::int64_t frames_offset(const Task& task) { return round_up(task.shared_bytes, frame_alignment); }

}  // namespace

WorkQueue::WorkQueue(int threads) : threads_(threads), jobs_(queue_depth), shares_(threads) {
  for (int seat = threads; seat-- > 0;) free_seats_.push_back(seat);
  try {
    if (threads > 1) workers_.emplace_back([this] { stand_by(); });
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
  }
  work_arrived_.notify_all();
  seat_taken_.notify_all();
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
  job.progress = 0;
  job.split = split_of(task);
  // Whoever finishes the job before it goes on to this one, and a thread that gives up its seat looks once more.
  const std::uint64_t position = submitted_++;
  if (position == finished_) wake_workers(1);
}

WorkQueue::Split WorkQueue::split_of(const Task& task) const {
  const int runs = task.is_brief ? 1 : std::min(task.blocks, threads_);
  const int pieces = task.is_brief ? 1 : std::min(task.blocks, runs * pieces_per_thread);
  return {pieces, static_cast<std::int16_t>(runs), task.needs_worker};
}

// Each thread that joins wakes only two more, which spreads the cost of waking many.
int WorkQueue::workers_to_wake(int runners) const {
  return std::min({runners - seated_ - waking_, sleeping_.load(), 2});
}

void WorkQueue::wake_workers(int runners) {
  if (workers_to_wake(runners) > 0) wake_workers(runners, Lock(mutex_));
}

void WorkQueue::wake_workers(int runners, const Lock& /*held*/) {
  for (int count = workers_to_wake(runners); count > 0; --count) {
    --sleeping_;
    ++waking_;
    work_arrived_.notify_one();
  }
}

void WorkQueue::wait_for(std::uint64_t position) {
  if (has_reached(position)) return;
  check_process();
  const KernelFloatMode float_mode;
  Lock lock(mutex_);
  while (true) {
    if (has_free_seat()) serve(lock, Role::waiter, position);
    if (has_reached(position)) return;
    awaited_ = std::min(awaited_.load(), position);
    if (!has_reached(position) && !(has_free_seat() && can_join(Role::waiter))) position_reached_.wait(lock);
  }
}

void WorkQueue::work() {
  const KernelFloatMode float_mode;
  Lock lock(mutex_);
  while (!stopping_) {
    // With nothing to do yet, it leaves the last seat for a waiter.
    if (threads_ - seated_ > (can_join(Role::worker) ? 0 : 1)) serve(lock, Role::worker, UINT64_MAX);
    if (process_is_exiting()) position_reached_.notify_all();
    // From here on, whoever brings work sees that it must be woken.
    ++sleeping_;
    if (has_free_seat() && can_join(Role::worker)) {
      --sleeping_;
    } else {
      work_arrived_.wait(lock, [&] { return waking_ > 0 || stopping_; });
      --waking_;
    }
  }
}

void WorkQueue::stand_by() {
  const KernelFloatMode float_mode;
  Lock lock(mutex_);
  while (!stopping_) {
    spare_sleeps_ = seated_ == 0;
    seat_taken_.wait(lock, [&] { return !spare_sleeps_ || stopping_; });
    has_waiter_left_ = false;
    seat_taken_.wait_for(lock, standby_time, [&] { return stopping_.load(); });
    if (has_waiter_left_ || !has_free_seat() || !can_join(Role::spare)) continue;
    has_woken_waiter_ = false;
    serve(lock, Role::spare, UINT64_MAX);
  }
}

// Takes a seat, and keeps it for as long as work keeps coming.
void WorkQueue::serve(Lock& lock, Role role, std::uint64_t until) {
  const int seat = free_seats_.back();
  free_seats_.pop_back();
  ++seated_;
  const bool wakes_spare = std::exchange(spare_sleeps_, false);
  lock.unlock();
  if (wakes_spare) seat_taken_.notify_one();
  run_jobs(seat, role, until);
  lock.lock();
  free_seats_.push_back(seat);
  --seated_;
  if (role == Role::waiter) has_waiter_left_ = true;
  if (process_is_exiting()) position_reached_.notify_all();
  if (can_join(Role::worker)) wake_workers(seated_ + 1, lock);
}

void WorkQueue::run_jobs(int seat, Role role, std::uint64_t until) {
  std::optional<ExitGuard> guard;
  if (role != Role::waiter) guard.emplace();
  const bool has_last_seat = role == (threads_ > 1 ? Role::spare : Role::worker);
  for (std::uint64_t head = finished_; head < until && !stopping_; head = finished_) {
    const bool is_submitted = head != submitted_;
    if (const std::optional<Shares::Launch> launch = is_submitted ? launch_for(role, head) : std::nullopt) {
      run_pieces(*launch, seat, role);
    } else if (is_submitted && head == finished_) {
      return;  // It is not for this role.
    }
    // A waiter that has been woken needs a core, and will want a seat for its next launch.
    if (has_last_seat && has_woken_waiter_ && has_woken_waiter_.exchange(false)) return;
    if (!spin_for_next(head, is_submitted)) return;
  }
}

// Of a job that has been submitted. Once the process exits, work is left to those who wait for it.
std::optional<Shares::Launch> WorkQueue::launch_for(Role role, std::uint64_t position) const {
  const Split split = jobs_[position % queue_depth].split;
  const bool suits = role != Role::waiter ? !process_is_exiting() : !split.needs_worker || process_is_exiting();
  // Had it ended, its place in the ring might hold a later job.
  if (!suits || position != finished_) return std::nullopt;
  return Shares::Launch{position, split.runs, split.pieces};
}

bool WorkQueue::can_join(Role role) const {
  const std::uint64_t head = finished_;
  const std::optional<Shares::Launch> launch = head != submitted_ ? launch_for(role, head) : std::nullopt;
  return launch && shares_.has_left(*launch);
}

// Whether the job at the head has come or gone before its patience ran out.
bool WorkQueue::spin_for_next(std::uint64_t head, bool was_submitted) const {
  const std::atomic<std::uint64_t>& watched = was_submitted ? finished_ : submitted_;
  for (const Clock::time_point start = Clock::now(); watched == head;) {
    const Clock::duration waited = Clock::now() - start;
    if (waited < spin_time) {
      spin_pause();
    } else if (waited < yielding_time && submitted_ > head + 1) {
      std::this_thread::yield();
    } else {
      return false;
    }
  }
  return true;
}

void WorkQueue::run_pieces(const Shares::Launch& launch, int seat, Role role) {
  Job& job = jobs_[launch.number % queue_depth];
  Clock::time_point start;
  int done = 0;
  for (int run = seat % launch.runs; role == Role::waiter || !process_is_exiting(); ++done) {
    const std::optional<int> piece = shares_.take(launch, run);
    if (!piece) break;
    if (done == 0) {
      wake_workers(launch.runs);
      start = Clock::now();
    }
    const Task& task = job.task;
    const auto first_block = [&](std::int64_t at) {
      return static_cast<std::int32_t>(at * task.blocks / launch.pieces);
    };
    std::byte* const memory = job.scratch->memory.get() + seat * job.scratch->seat_bytes;
    task.entry(job.arguments.data(), memory, memory + frames_offset(task), first_block(*piece),
               first_block(*piece + 1));
  }
  if (done == 0) return;
  const std::uint64_t busy =
      std::chrono::nanoseconds(std::min<Clock::duration>(Clock::now() - start, brief_time)).count();
  const std::uint64_t progress = job.progress += (busy << piece_count_bits) + done;
  if (std::cmp_equal(progress % (1U << piece_count_bits), launch.pieces))
    finish(job, std::chrono::nanoseconds(progress >> piece_count_bits));
}

void WorkQueue::finish(Job& job, std::chrono::nanoseconds busy) {
  if (job.task.history != nullptr && busy < brief_time) job.task.history->add(job.task.signature);
  job.scratch.reset();
  if (++finished_ < awaited_) return;
  {
    const Lock lock(mutex_);
    awaited_ = UINT64_MAX;
    has_woken_waiter_ = true;
  }
  position_reached_.notify_all();
}

}  // namespace giz::cpu
