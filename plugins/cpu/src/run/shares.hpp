// Which pieces of a launch each thread takes.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace giz::cpu {

/// Splits a launch's pieces into one run for each thread. A thread that starts every launch in the same run finds its
/// part of the data still in its caches. When that is done it helps with the next runs.
class Shares {
 public:
  explicit Shares(int most_shares) : taken_(most_shares) {}

  /// Gives a piece that no other call gets, from `share` or one after it, and moves `share` there. Between two clears
  /// it may be called `pieces` times, on any threads.
  [[nodiscard]] std::int64_t take(int& share, int shares, std::int64_t pieces) {
    for (;; share = (share + 1) % shares) {
      const std::int64_t piece = pieces * share / shares + taken_[share].count.fetch_add(1, std::memory_order_relaxed);
      if (piece < pieces * (share + 1) / shares) return piece;
    }
  }

  /// Only while no thread takes.
  void clear(int shares) {
    for (int share = 0; share < shares; ++share) taken_[share].count.store(0, std::memory_order_relaxed);
  }

 private:
  struct alignas(64) Taken {
    std::atomic<std::int64_t> count = 0;
  };

  std::vector<Taken> taken_;
};

}  // namespace giz::cpu
