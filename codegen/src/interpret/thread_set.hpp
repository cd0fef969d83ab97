// Sets of a workgroup's threads, kept as runs so that an instruction is a few tight loops.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace giz::ir {

/// The threads from `begin` up to, but not including, `end`.
struct ThreadRange {
  int begin = 0, end = 0;

  [[nodiscard]] int size() const { return end - begin; }
};

class ThreadSet {
 public:
  ThreadSet() = default;
  explicit ThreadSet(ThreadRange range) { append(range); }

  /// Iteration gives ascending ranges, of which no two touch.
  [[nodiscard]] auto begin() const { return ranges_.begin(); }
  [[nodiscard]] auto end() const { return ranges_.end(); }
  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] int first() const { return ranges_.front().begin; }
  [[nodiscard]] bool contains(int thread) const {
    return std::ranges::any_of(ranges_, [&](ThreadRange range) { return range.begin <= thread && thread < range.end; });
  }

  /// Adds threads that lie above all those in the set.
  void append(ThreadRange range) {
    if (range.size() <= 0) return;
    if (!ranges_.empty() && ranges_.back().end == range.begin)
      ranges_.back().end = range.end;
    else
      ranges_.push_back(range);
  }

  /// Adds threads, none of which is in the set.
  void merge(const ThreadSet& other) {
    std::vector<ThreadRange> all(ranges_.size() + other.ranges_.size());
    std::ranges::merge(ranges_, other.ranges_, all.begin(), {}, &ThreadRange::begin, &ThreadRange::begin);
    ranges_.clear();
    for (const ThreadRange range : all) append(range);
  }

  /// Keeps the threads for which `stays(thread)` holds, and gives the others. It asks once for each, in order.
  template <class F>
  [[nodiscard]] ThreadSet keep_if(F stays) {
    ThreadSet others;
    for (const ThreadRange range : ranges_)
      for (int thread = range.begin; thread < range.end; ++thread)
        if (!stays(thread)) others.append({thread, thread + 1});
    if (!others.empty()) remove(others);
    return others;
  }

  /// Takes out threads, all of which are in the set.
  void remove(const ThreadSet& part) {
    auto gap = part.begin();
    for (ThreadRange range : std::exchange(ranges_, {})) {
      for (; gap != part.end() && gap->begin < range.end; ++gap) {
        append({range.begin, gap->begin});
        range.begin = gap->end;
      }
      append(range);
    }
  }

 private:
  std::vector<ThreadRange> ranges_;
};

}  // namespace giz::ir
