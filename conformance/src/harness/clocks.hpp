// The two ways in which work is timed.
#pragma once

#include "conformance/src/harness/timing.hpp"

namespace giz::conformance {

enum class Clock {
  /// Each call by itself, from a cold cache. A device that is no GPU with a clock of its own takes the host's.
  device,
  /// Batches of calls from one sync to the next: the slower of queueing the work and doing it.
  host,
};

/// The host's for transfers, and for work with no flops or bytes, whose cost is in queueing it.
[[nodiscard]] Clock clock_for(const Benchmark& benchmark);
/// The median seconds of one call of each. They take turns, in batches.
[[nodiscard]] std::vector<double> time_in_turn(const Gpu& gpu, List<Work> works, Clock clock);

}  // namespace giz::conformance
