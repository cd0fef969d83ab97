// Ending a vendor's collectives when another rank has gone, since they would wait for ever.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "core/src/queue/queues.hpp"
#include "core/src/system/brief_mutex.hpp"

namespace giz::core {

/// A thread that loses the device when the communicator fails or waits too long, and then aborts it. What an aborted
/// collective leaves behind is anything, so no later result of the device could be trusted.
class Watchdog {
 public:
  Watchdog(Backend& backend, Queues& queues, plugin::Communicator& communicator, std::int64_t timeout);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// A collective is being queued before that point. Calls come one at a time.
  void expect(Point point) {
    if (point.ticket == latest_.ticket && point.stream == latest_.stream) return;
    const std::lock_guard lock(latest_mutex_);
    latest_ = point;
  }
  /// The host waits for other ranks from now on, or no longer.
  void set_waiting(bool is_waiting) { waiting_since_ = is_waiting ? monotonic_nanoseconds() : 0; }

 private:
  void watch();
  /// Why the group has failed, or nothing.
  [[nodiscard]] std::optional<std::string> look();

  Backend& backend_;
  Queues& queues_;
  plugin::Communicator& communicator_;
  const std::int64_t timeout_;

  BriefMutex latest_mutex_;
  Point latest_;
  std::atomic<std::int64_t> waiting_since_ = 0;
  /// The thread's own.
  Point watched_;
  std::int64_t watched_since_ = monotonic_nanoseconds();

  std::mutex mutex_;
  std::condition_variable closed_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace giz::core
