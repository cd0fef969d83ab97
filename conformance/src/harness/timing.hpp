// Timing work beside a peer and the device's limit.
#pragma once

#include <giz/gpu.hpp>

#include <functional>
#include <string>
#include <vector>

namespace giz::conformance {

/// Queues one piece of work, and need not wait for it.
using Work = std::function<void()>;

struct Benchmark {
  Work work;
  /// What one call must do at the least. With neither, only its time is shown.
  double flops = 0, bytes = 0;
  /// The operands of those flops: f16 and bf16 are held to the matrix unit's rate, where there is one.
  DType dtype = DType::f32;
  /// What a user would pick instead. Without `peer`, `peer_name` may say why there is none.
  std::string peer_name = {};
  Work peer = {};
  /// Tells several benchmarks of one case apart.
  std::string label = {};
  /// The bytes go between host and device, so the device's own limits do not apply.
  bool is_transfer = false;
};

struct Measurement {
  std::string label, peer_name;
  double flops = 0, bytes = 0;
  /// Of one call; 0 where there is no peer, or nothing to derive a limit from.
  double seconds = 0, peer_seconds = 0, limit_seconds = 0;
};

enum class Clock {
  /// Each call by itself, from a cold cache. A device that is no GPU with a clock of its own takes the host's.
  device,
  /// Batches of calls from one sync to the next: the slower of queueing the work and doing it.
  host,
};

/// The host's for transfers, and for work with no flops or bytes, whose cost is in queueing it.
[[nodiscard]] Clock clock_for(const Benchmark& benchmark);
/// The median seconds of one call of each. They take turns, in batches.
[[nodiscard]] std::vector<double> time_in_turn(const Gpu& gpu, List<Work> works, Clock clock = Clock::device);

}  // namespace giz::conformance
