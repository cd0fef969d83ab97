// A device's queues: taking turns at them, ordering them, waiting for them, and what must outlast their work.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "core/src/device/thread_mode.hpp"
#include "core/src/queue/stream.hpp"

namespace giz::core {

class Turn;

/// A moment in a queue, on the device's clock or else on the host's.
struct Stamp {
  Owned<plugin::Fence> fence = {};
  std::int64_t host_time = 0;
};
struct Interval {
  Stamp start = {}, end = {};
};

/// After which something is no longer in use.
struct LastUse {
  Points work = {};
  Ticket copy = 0;
};

/// One lock serves all streams, so the plugin gets one "Queued" call at a time, and one stream can wait for another.
class Queues {
 public:
  explicit Queues(Backend& backend);

  [[nodiscard]] Stream& own() { return own_; }
  [[nodiscard]] Stream& at(int index) { return index == 0 ? own_ : *others_[static_cast<std::size_t>(index)]; }
  /// Whether there has ever been a second stream. Until then nothing needs ordering.
  [[nodiscard]] bool has_several() const { return count_.load(std::memory_order_acquire) > 1; }
  /// The calling thread's.
  [[nodiscard]] Stream& current() {
    for (const detail::QueueChoice* choice = latest_queue_choice; choice != nullptr; choice = choice->outer)
      if (&choice->stream->queues == this) return *choice->stream;
    return own_;
  }
  /// A stream for that queue, or the one that has its handle already. Each `open` and `hold` needs a `let_go`.
  [[nodiscard]] Stream& open(Owned<plugin::CopyQueue> queue, bool is_borrowed);
  void hold(Stream& stream);
  void let_go(Stream& stream) noexcept;
  /// Whether the user is capturing it into a graph.
  [[nodiscard]] bool is_captured(Stream& stream);

  /// Every stream's position.
  [[nodiscard]] Points positions();
  /// The stream's position, with its fence signalled now.
  Point mark(Stream& stream);
  [[nodiscard]] bool known_reached(Point point) { return at(point.stream).timeline.known_reached(point.ticket); }
  [[nodiscard]] bool reached(Point point);
  /// The same, but false where it would have to wait for another thread's turn.
  [[nodiscard]] bool seems_reached(Point point);
  /// No wait runs a callback, so one may be made under any lock but the turn.
  void wait(Point point);
  void wait(const Points& points);
  void finish() { wait(current().position()); }
  /// Waits for all work and copies. False if the driver's failures leave it open whether they have ended.
  bool try_to_drain() noexcept;

  /// Of the copies that run beside the queues.
  [[nodiscard]] Timeline& copies() { return copies_; }

  /// Calls `finish` after `last_use`: now, or in a later `reap`. On an abandoned device it is never called. This and
  /// the next five run callbacks, and so must be called under no lock.
  void retire(LastUse last_use, std::function<void()> finish) noexcept;
  void reap() noexcept;
  /// Waits for the oldest that is retired, and reaps. False if there was none.
  bool reap_oldest();
  /// Waits for all that is retired, and reaps it.
  void reap_all();
  /// Waits if the thread's queue is too deep, and reaps.
  void relieve();
  void mark_and_relieve() {
    mark(current());
    relieve();
  }
  /// Keeps `kept` until a `reap` finds the fence reached.
  void keep_until(Owned<plugin::Fence> fence, std::shared_ptr<void> kept);

  [[nodiscard]] Stamp stamp(Turn& turn);
  /// Waits for both.
  [[nodiscard]] std::int64_t nanoseconds(const Stamp& start, const Stamp& end);
  /// While it is set, no work runs beside any other.
  void set_exclusive(Turn&, bool is_exclusive) { is_exclusive_ = is_exclusive; }

 private:
  friend Turn;
  friend Stopwatch;

  struct Retiree {
    LastUse last_use;
    std::function<void()> finish;
  };
  struct Kept {
    std::shared_ptr<void> object;
    Owned<plugin::Fence> until;
  };

  // These need the lock.
  [[nodiscard]] Stream* find_stream(Owned<plugin::CopyQueue>& queue, bool is_borrowed);
  void select(Stream& stream);
  void enter(Stream& stream, bool is_timed);
  void refuse_if_captured(Stream& stream);
  void add_fence(Stream& stream);
  void await(Stream& stream, Point point);
  void await_copies(Stream& stream);
  [[nodiscard]] Owned<plugin::Fence> signal(Stream& stream);
  [[nodiscard]] Stamp stamp();
  /// Stops the stopwatch that is running, and starts `next` unless it is null.
  void hand_over(Stopwatch* next);

  void ensure_fence(Point point);
  [[nodiscard]] bool has_passed(const LastUse& last_use) noexcept;
  void run(const std::function<void()>& finish) const noexcept;
  void reap_kept() noexcept;

  Backend& backend_;
  Stream own_;
  std::array<std::unique_ptr<Stream>, most_streams> others_;
  std::atomic<int> count_ = 1;
  Timeline copies_;

  /// Guards the plugin's "Queued" calls and the members below.
  std::mutex mutex_;
  Stream* selected_ = &own_;
  Stopwatch* running_ = nullptr;
  bool is_exclusive_ = false;
  /// All later work comes after these: the last work that ran alone, and the last copy that was awaited.
  Point barrier_;
  Ticket awaited_copy_ = 0;

  std::mutex retirees_mutex_;
  std::deque<Retiree> retirees_;
  std::vector<Kept> kept_;
  std::atomic<bool> has_retirees_ = false, has_kept_ = false;
  /// Never called. What they would free stays reachable, so that a leak checker does not report it.
  std::deque<std::function<void()>> left_at_exit_;
};

/// The right to queue work on one stream. A function that takes one may rely on being alone at all of them.
class Turn {
 public:
  /// For anything but a launch.
  explicit Turn(Queues& queues) : Turn(queues, queues.current()) {}
  Turn(Queues& queues, Stream& stream) : Turn(queues, stream, ModeScope::current(queues.backend_)) {
    stream.early_start.interrupt();
  }
  /// For what does not come between two kernels.
  Turn(Queues& queues, const ThreadMode& mode) : Turn(queues, queues.current(), mode) {}

  [[nodiscard]] EarlyStart& early_start() { return stream_.early_start; }
  [[nodiscard]] Point position() const { return stream_.position(); }
  /// It needs Transfers.
  [[nodiscard]] plugin::CopyQueue& queue() { return *stream_.queue; }

  /// This turn's work comes after the point.
  void await(Point point) { queues_.await(stream_, point); }
  /// All later work, on any stream, comes after that copy.
  void await_copy(Ticket copy);
  /// This turn's work reads or writes something, and so comes after the uses that it conflicts with.
  void touch(Uses& uses, bool writes) {
    if (queues_.has_several()) [[unlikely]]
      await_conflicts(uses, writes);
    uses.note(position(), writes);
  }
  void touch(Block& block, bool writes) {
    if (writes && block.is_read_only) [[unlikely]]
      refuse_read_only();
    touch(block.uses, writes);
  }
  void touch(std::span<const Access> accesses) {
    for (const Access& access : accesses) touch(*access.block, access.writes);
  }

  /// True when so much has been queued that the caller should mark and relieve the queue after its turn.
  [[nodiscard]] bool add_launches(std::int64_t count) {
    constexpr std::int64_t between_reliefs = 256;
    stream_.launches_since_relief += count;
    if (stream_.launches_since_relief < between_reliefs) return false;
    stream_.launches_since_relief = 0;
    return true;
  }

 private:
  Turn(Queues& queues, Stream& stream, const ThreadMode& mode)
      : queues_(queues), stream_(stream), lock_(queues.mutex_) {
    if (queues.has_several()) [[unlikely]]
      queues.enter(stream, mode.stopwatch != nullptr);
    if (queues.running_ != mode.stopwatch) queues.hand_over(mode.stopwatch);
    stream.covering.store(stream.timeline.last() + 1, std::memory_order_release);
  }
  void await_conflicts(const Uses& uses, bool writes);
  [[noreturn]] static void refuse_read_only();

  Queues& queues_;
  Stream& stream_;
  std::lock_guard<std::mutex> lock_;
};

/// Times the work of the thread whose mode names it, which runs beside no other queue's. It stands still from any
/// other thread's turn to that thread's next, so nobody has to be kept waiting.
class Stopwatch {
 public:
  explicit Stopwatch(Queues& queues) : queues_(queues) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  void start();
  void stop();
  /// Once it is stopped. Waits for the work.
  [[nodiscard]] std::int64_t nanoseconds() const;

 private:
  friend Queues;
  Queues& queues_;
  Stamp started_;
  std::vector<Interval> intervals_;
};

}  // namespace giz::core
