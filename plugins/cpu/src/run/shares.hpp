// Which pieces of a launch each thread takes.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace giz::cpu {

/// Splits a launch's pieces into one run for each thread. A thread that starts every launch in the same run finds its
/// part of the data still in its caches. When that is done it helps with the next runs.
///
/// Any thread may call at any time. A launch must not start before all pieces of those with lower numbers are taken,
/// and one who comes too late for a launch gets nothing.
class Shares {
 public:
  static constexpr int longest_run = 255;
  struct Launch {
    std::uint64_t number;
    int runs, pieces;
  };

  explicit Shares(int most_runs) : runs_(most_runs) {}

  /// Gives a piece that no other call gets, from `run` or one after it, and moves `run` there.
  [[nodiscard]] std::optional<int> take(const Launch& launch, int& run) {
    for (int tried = 0; tried < launch.runs; ++tried, run = (run + 1) % launch.runs) {
      std::uint64_t state = runs_[run].state;
      while (const std::optional<int> piece = next_piece(launch, run, state))
        if (runs_[run].state.compare_exchange_weak(state, at_least_untouched(launch, state) + 1)) return piece;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_left(const Launch& launch) const {
    for (int run = 0; run < launch.runs; ++run)
      if (next_piece(launch, run, runs_[run].state)) return true;
    return false;
  }

 private:
  /// The number of the latest launch that took from it, above a byte that says how many pieces. So it needs no
  /// clearing.
  struct alignas(128) Run {
    std::atomic<std::uint64_t> state = 0;
  };

  static std::uint64_t untouched(const Launch& launch) { return launch.number * (longest_run + 1); }
  static std::uint64_t at_least_untouched(const Launch& launch, std::uint64_t state) {
    return std::max(state, untouched(launch));
  }
  static std::optional<int> next_piece(const Launch& launch, std::uint64_t run, std::uint64_t state) {
    const auto start_of = [&](std::uint64_t each) { return each * launch.pieces / launch.runs; };
    const std::uint64_t piece = start_of(run) + (at_least_untouched(launch, state) - untouched(launch));
    return piece < start_of(run + 1) ? std::optional(static_cast<int>(piece)) : std::nullopt;
  }

  std::vector<Run> runs_;
};

}  // namespace giz::cpu
