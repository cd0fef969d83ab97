// Points in a device's queues, and which of them last used something.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace giz::core {

/// Numbers a queue's fences from 1. Ticket 0 has always been reached.
using Ticket = std::uint64_t;

/// A ticket of the stream with that index.
struct Point {
  int stream = 0;
  Ticket ticket = 0;
};
using Points = std::vector<Point>;

/// Keeps only the latest point of each stream.
inline void add_point(Points& points, Point point) {
  const auto known = std::ranges::find(points, point.stream, &Point::stream);
  if (known == points.end()) return points.push_back(point);
  known->ticket = std::max(known->ticket, point.ticket);
}

/// The last write of something, and each stream's last read since. With one stream it allocates nothing.
class Uses {
 public:
  /// A write must come after all of its conflicts, and so stands for them.
  void note(Point at, bool writes) {
    if (writes) {
      write_ = read_ = at;
      other_reads_.clear();
    } else if (at.stream == read_.stream) {
      read_.ticket = std::max(read_.ticket, at.ticket);
    } else {
      add_point(other_reads_, at);
    }
  }

  /// Visits the points that a new read or write must come after.
  template <class F>
  void for_each_conflict(bool writes, F visit) const {
    visit(writes ? read_ : write_);
    if (writes) std::ranges::for_each(other_reads_, visit);
  }
  [[nodiscard]] Point last_write() const { return write_; }

 private:
  /// These two are on one stream, and `read_` is never the earlier.
  Point write_, read_;
  Points other_reads_;
};

}  // namespace giz::core
