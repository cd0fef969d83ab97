// Sets of a run's releases.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace giz::check {

/// Releases are numbered in the order in which they ran, so those of a counter or a chain of flags are few runs.
class ReleaseSet {
 public:
  /// The numbers from `begin` up to, but not including, `end`.
  struct Run {
    std::size_t begin, end;
  };

  /// Adds a number above all those in the set.
  void append(std::size_t number) { append({number, number + 1}); }

  void join(const ReleaseSet& other) {
    if (other.runs_.empty()) return;
    std::vector<Run> all(runs_.size() + other.runs_.size());
    std::ranges::merge(runs_, other.runs_, all.begin(), {}, &Run::begin, &Run::begin);
    runs_.clear();
    for (const Run run : all) append(run);
  }

  /// Whether `holds(number)` for any member within `range`.
  template <class F>
  [[nodiscard]] bool any_within(Run range, F holds) const {
    auto run = std::ranges::upper_bound(runs_, range.begin, {}, &Run::end);
    for (; run != runs_.end() && run->begin < range.end; ++run)
      for (std::size_t number = std::max(run->begin, range.begin); number < std::min(run->end, range.end); ++number)
        if (holds(number)) return true;
    return false;
  }

 private:
  void append(Run run) {
    if (!runs_.empty() && runs_.back().end >= run.begin)
      runs_.back().end = std::max(runs_.back().end, run.end);
    else
      runs_.push_back(run);
  }

  std::vector<Run> runs_;
};

}  // namespace giz::check
