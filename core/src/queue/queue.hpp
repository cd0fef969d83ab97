// A device's one queue: taking turns at it, waiting for it, timing it, and what must outlast its work.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "core/src/device/thread_mode.hpp"
#include "core/src/queue/early_start.hpp"
#include "core/src/queue/timeline.hpp"

namespace giz::core {

class Turn;

/// A moment in the queue, on the device's clock or else on the host's.
struct Stamp {
  Owned<plugin::Fence> fence = {};
  std::int64_t host_time = 0;
};
struct Interval {
  Stamp start = {}, end = {};
};

/// The tickets after which something is no longer in use.
struct LastUse {
  Ticket work = 0, copy = 0;
};

class Queue {
 public:
  explicit Queue(Backend& backend) : backend_(backend), work_(backend), copies_(backend) {}

  /// The ticket that covers all work queued so far. Its fence is signalled only when somebody needs it.
  [[nodiscard]] Ticket position() const { return position_.load(std::memory_order_acquire); }
  /// The same, with its fence signalled now.
  Ticket mark();
  [[nodiscard]] bool reached(Ticket ticket);
  /// No wait runs a callback, so one may be made under any lock but the queue's own.
  void wait(Ticket ticket);
  void finish() { wait(position()); }
  /// Waits for all work and copies. False if the driver's failures leave it open whether they have ended.
  bool try_to_drain() noexcept;

  [[nodiscard]] Timeline& work() { return work_; }
  /// Of the copies that run beside the queue.
  [[nodiscard]] Timeline& copies() { return copies_; }

  /// Calls `finish` after `last_use`: now, or in a later `reap`. On an abandoned device it is never called. This and
  /// the next four run callbacks, and so must be called under no lock.
  void retire(LastUse last_use, std::function<void()> finish) noexcept;
  void reap() noexcept;
  /// Waits for all that is retired, and reaps it.
  void reap_all();
  /// Waits if the queue is too deep, and reaps.
  void relieve();
  void mark_and_relieve() {
    mark();
    relieve();
  }

  [[nodiscard]] Stamp stamp(Turn& turn);
  /// Waits for the interval's end.
  [[nodiscard]] std::int64_t nanoseconds(const Interval& interval);

 private:
  friend Turn;
  friend Stopwatch;

  struct Retiree {
    LastUse last_use;
    std::function<void()> finish;
  };

  [[nodiscard]] Owned<plugin::Fence> signal();
  [[nodiscard]] Stamp stamp();
  /// Stops the stopwatch that is running, and starts `next` unless it is null.
  void hand_over(Stopwatch* next);
  [[nodiscard]] bool has_passed(LastUse last_use) noexcept;
  void run(const std::function<void()>& finish) const noexcept;

  Backend& backend_;
  Timeline work_, copies_;
  std::atomic<Ticket> position_ = 0;

  /// Guards the plugin's "Queued" calls and the three members below.
  std::mutex mutex_;
  EarlyStart early_start_;
  Stopwatch* running_ = nullptr;
  std::int64_t launches_since_mark_ = 0;

  std::mutex retirees_mutex_;
  std::deque<Retiree> retirees_;
  std::atomic<bool> has_retirees_ = false;
  /// Never called. What they would free stays reachable, so that a leak checker does not report it.
  std::deque<std::function<void()>> left_at_exit_;
};

/// The right to queue work. A function that takes one may rely on being alone at the queue.
class Turn {
 public:
  /// For anything but a launch.
  explicit Turn(Queue& queue) : Turn(queue, ModeScope::current(queue.backend_)) { queue.early_start_.interrupt(); }
  /// For what does not come between two kernels.
  Turn(Queue& queue, const ThreadMode& mode) : queue_(queue), lock_(queue.mutex_) {
    if (queue.running_ != mode.stopwatch) queue.hand_over(mode.stopwatch);
    queue.position_.store(queue.work_.last() + 1, std::memory_order_release);
  }

  [[nodiscard]] EarlyStart& early_start() { return queue_.early_start_; }
  /// True when so many launches have gone unmarked that the caller should mark and relieve the queue after its turn.
  [[nodiscard]] bool add_launches(std::int64_t count) {
    constexpr std::int64_t between_marks = 256;
    return (queue_.launches_since_mark_ += count) >= between_marks;
  }

 private:
  Queue& queue_;
  std::lock_guard<std::mutex> lock_;
};

/// Times the work of the thread whose mode names it. It stands still from any other thread's turn to that thread's
/// next, so nobody has to be kept waiting.
class Stopwatch {
 public:
  explicit Stopwatch(Queue& queue) : queue_(queue) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  void start();
  void stop();
  /// Once it is stopped. Waits for the work.
  [[nodiscard]] std::int64_t nanoseconds() const;

 private:
  friend Queue;
  Queue& queue_;
  Stamp started_;
  std::vector<Interval> intervals_;
};

}  // namespace giz::core
