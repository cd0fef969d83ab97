// Watching, steering and timing an open device.
#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/tooling.hpp"
#include "core/src/tuning/cold_start.hpp"

namespace giz::tooling {

using detail::Handles;

std::shared_ptr<void> observe_programs(const Gpu& gpu,
                                       std::function<void(std::string_view key, const Program& program)> observe) {
  return Handles::usable(gpu, "observe_programs").kernels.observers.add(std::move(observe));
}

void set_dry(const Gpu& gpu, bool dry) {
  core::Device& device = Handles::usable(gpu, "set_dry");
  device.modes.dry = dry;
  ++device.modes.epoch;
}

std::int64_t most_forced_choices(const Gpu& gpu) { return Handles::device(gpu, "force").modes.most_forced_choices; }

bool can_time_cold(const Gpu& gpu) { return core::ColdStart::applies_to(Handles::device(gpu, "time_cold")); }

std::vector<double> time_cold(const Gpu& gpu, int calls, const std::function<void()>& work) {
  // For a plugin that does not tell the size of its cache.
  constexpr std::int64_t least_cache_bytes = 32 << 20;
  core::Device& device = Handles::unrecorded(gpu, "time_cold");
  if (!can_time_cold(gpu)) throw_unavailable("time_cold: {} is no GPU with a clock of its own", gpu.kind());
  constexpr int cache_fills = 4;
  const core::ColdStart cold_start(device, cache_fills, least_cache_bytes);
  const auto stamp = [&] {
    core::Turn turn(device.queues);
    return device.queues.stamp(turn);
  };
  std::vector<core::Interval> intervals(static_cast<std::size_t>(calls));
  std::int64_t queueing_time = 0;
  for (core::Interval& interval : intervals) {
    cold_start.prepare(queueing_time);
    const std::int64_t start = core::monotonic_nanoseconds();
    interval.start = stamp();
    work();
    interval.end = stamp();
    queueing_time = core::monotonic_nanoseconds() - start;
  }
  std::vector<double> seconds;
  seconds.reserve(intervals.size());
  for (const core::Interval& interval : intervals)
    seconds.push_back(1e-9 * static_cast<double>(device.queues.nanoseconds(interval.start, interval.end)));
  return seconds;
}

}  // namespace giz::tooling
