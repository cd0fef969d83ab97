// Timing work beside a peer and the device's limit.
#include "conformance/src/harness/timing.hpp"

#include <algorithm>

namespace giz::conformance {
namespace {

// Long enough to hide the sync at its end, and short enough that all sides see the same clock speed.
constexpr double batch_seconds = 0.01;
constexpr double total_seconds = 2;
constexpr int fewest_rounds = 5, most_rounds = 15;
constexpr std::int64_t most_calls = 1 << 20;

double time_batch(const Gpu& gpu, const Work& work, std::int64_t calls) {
  gpu.sync();
  const std::int64_t start = gpu.now();
  for (std::int64_t call = 0; call < calls; ++call) work();
  gpu.sync();
  return static_cast<double>(gpu.now() - start) * 1e-9;
}

std::int64_t calls_for_one_batch(const Gpu& gpu, const Work& work) {
  work();  // Compiles and tunes.
  std::int64_t calls = 1;
  while (calls < most_calls && time_batch(gpu, work, calls) < batch_seconds) calls *= 2;
  return calls;
}

}  // namespace

std::vector<double> time_in_turn(const Gpu& gpu, List<Work> works) {
  std::vector<std::int64_t> calls;
  for (const Work& work : works) calls.push_back(calls_for_one_batch(gpu, work));

  std::vector<std::vector<double>> samples(works.size());
  double spent = 0;
  for (int round = 0; round < fewest_rounds || (round < most_rounds && spent < total_seconds); ++round) {
    for (std::size_t side = 0; side < works.size(); ++side) {
      const double seconds = time_batch(gpu, works[side], calls[side]);
      samples[side].push_back(seconds / static_cast<double>(calls[side]));
      spent += seconds;
    }
  }

  std::vector<double> medians;
  for (std::vector<double>& side : samples) {
    std::ranges::sort(side);
    medians.push_back(side[side.size() / 2]);
  }
  return medians;
}

}  // namespace giz::conformance
