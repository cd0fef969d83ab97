// The state in which work is timed on a GPU, by the tuner and by benchmarks alike.
#pragma once

#include "core/src/device/device.hpp"

namespace giz::core {

/// Puts a GPU that has a clock of its own in the same state before each timed call: nothing of the call's in its cache,
/// and busy until the call is queued. Any other device is timed as it is.
class ColdStart {
 public:
  /// Caches do not evict strictly the oldest line, so `cache_fills` times their size is read, which takes as much
  /// memory. The cache is taken to hold at least `least_cache_bytes`. It is left as it is when memory is short.
  ColdStart(Device& device, int cache_fills, std::int64_t least_cache_bytes = 0);

  [[nodiscard]] static bool applies_to(const Device& device);

  /// Times what `work` queues in that mode. Gives the nanoseconds that the host took to queue it, which is the best
  /// guess for the next `queueing_time`.
  template <class F>
  [[nodiscard]] std::int64_t time(Stopwatch& stopwatch, ThreadMode mode, std::int64_t queueing_time, F work) const {
    prepare(queueing_time);
    mode.stopwatch = &stopwatch;
    const ModeScope scope(device_.backend, mode);
    const std::int64_t start = monotonic_nanoseconds();
    stopwatch.start();
    work();
    stopwatch.stop();
    return monotonic_nanoseconds() - start;
  }

 private:
  void prepare(std::int64_t queueing_time) const;

  Device& device_;
  Buffer word_, evictor_;
};

}  // namespace giz::core
