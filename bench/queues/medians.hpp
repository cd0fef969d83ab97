// Timing several kinds of work in turn.
#pragma once

#include <algorithm>
#include <functional>
#include <giz/gpu.hpp>
#include <vector>

namespace giz {

using Work = std::function<void()>;

/// The median of each one's microseconds. They take turns, and `settle` follows each, untimed.
inline std::vector<double> medians(const Gpu& gpu, int rounds, const std::vector<Work>& works, const Work& settle) {
  std::vector<std::vector<std::int64_t>> times(works.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t at = 0; at < works.size(); ++at) {
      const std::int64_t start = gpu.now();
      works[at]();
      times[at].push_back(gpu.now() - start);
      settle();
    }
  }
  std::vector<double> middles;
  for (std::vector<std::int64_t>& own : times) {
    std::ranges::sort(own);
    middles.push_back(1e-3 * static_cast<double>(own[own.size() / 2]));
  }
  return middles;
}

}  // namespace giz
