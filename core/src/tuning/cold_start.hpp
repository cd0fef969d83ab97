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

  /// Comes before each call. `queueing_time` is how many nanoseconds the host last took to queue it.
  void prepare(std::int64_t queueing_time) const;

 private:
  Device& device_;
  Buffer word_, evictor_;
};

}  // namespace giz::core
