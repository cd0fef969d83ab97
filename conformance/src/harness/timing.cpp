// Timing work beside a peer and the device's limit.
#include "conformance/src/harness/timing.hpp"

#include <algorithm>

#include "core/src/tooling.hpp"

namespace giz::conformance {
namespace {

// Long enough to hide the sync at its end, and short enough that all sides see the same clock speed.
constexpr double batch_seconds = 0.005;
constexpr double total_seconds = 2;
constexpr int fewest_rounds = 5, most_rounds = 11;
constexpr int most_calls = 1 << 20;

/// One of the works that take turns.
class Side {
 public:
  /// Finds how many calls make a batch, which also warms the device up.
  Side(const Gpu& gpu, const Work& work, Clock clock) : gpu_(gpu), work_(work), clock_(clock) {
    work();  // Compiles and tunes.
    while (run_batch() < batch_seconds && calls_ < most_calls) calls_ *= 2;
    samples_.clear();
  }

  /// Gives the seconds that it all took.
  double run_batch() {
    gpu_.sync();
    const std::int64_t start = gpu_.now();
    if (clock_ == Clock::device) {
      const std::vector<double> times = tooling::time_cold(gpu_, calls_, work_);
      samples_.insert(samples_.end(), times.begin(), times.end());
    } else {
      for (int call = 0; call < calls_; ++call) work_();
    }
    gpu_.sync();
    const double seconds = static_cast<double>(gpu_.now() - start) * 1e-9;
    if (clock_ == Clock::host) samples_.push_back(seconds / calls_);
    return seconds;
  }

  [[nodiscard]] double median() {
    std::ranges::sort(samples_);
    return samples_[samples_.size() / 2];
  }

 private:
  const Gpu& gpu_;
  const Work& work_;
  Clock clock_;
  int calls_ = 1;
  std::vector<double> samples_;
};

}  // namespace

Clock clock_for(const Benchmark& benchmark) {
  return benchmark.is_transfer || (benchmark.flops == 0 && benchmark.bytes == 0) ? Clock::host : Clock::device;
}

std::vector<double> time_in_turn(const Gpu& gpu, List<Work> works, Clock clock) {
  if (!tooling::can_time_cold(gpu)) clock = Clock::host;
  // The timer's own kernels must not be compiled within a batch.
  if (clock == Clock::device) static_cast<void>(tooling::time_cold(gpu, 1, [] {}));
  std::vector<Side> sides;
  for (const Work& work : works) sides.emplace_back(gpu, work, clock);

  double spent = 0;
  for (int round = 0; round < fewest_rounds || (round < most_rounds && spent < total_seconds); ++round)
    for (Side& side : sides) spent += side.run_batch();

  std::vector<double> medians(sides.size());
  std::ranges::transform(sides, medians.begin(), &Side::median);
  return medians;
}

}  // namespace giz::conformance
