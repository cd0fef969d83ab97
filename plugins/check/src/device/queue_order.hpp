// Races between queues, found by what each queue and the host have waited for.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plugins/check/src/inspect/footprint.hpp"

namespace giz::check {

/// A vector clock: how many pieces of each queue's work are known to be done.
class QueueClock {
 public:
  void join(const QueueClock& other);
  [[nodiscard]] std::uint64_t of(std::size_t queue) const { return queue < done_.size() ? done_[queue] : 0; }
  [[nodiscard]] bool covers(const QueueClock& other) const;
  void advance(std::size_t queue);

 private:
  std::vector<std::uint64_t> done_;
};

class QueueOrder {
 public:
  /// A number for a new queue. One whose work the host has waited for is given out again after `remove`.
  [[nodiscard]] std::size_t add_queue();
  void remove_queue(std::size_t queue) { queues_[queue].is_removed = true; }

  /// Adds a piece of work, such as "kernel `scale`", and gives its first race.
  [[nodiscard]] std::optional<std::string> add_work(std::size_t queue, std::string name, const Footprint& footprint);
  [[nodiscard]] QueueClock& clock_of(std::size_t queue) { return queues_[queue].clock; }

  /// What the host has waited for, which all later work comes after.
  QueueClock host;

 private:
  struct Touch {
    std::uint64_t end = 0, time = 0;
    std::shared_ptr<const std::string> name;
  };
  /// The last touch of each byte, by where the ranges start.
  using Touches = std::map<std::uint64_t, Touch>;
  struct History {
    QueueClock clock = {};
    Touches reads = {}, writes = {};
    bool is_removed = false;
  };

  static void overwrite(Touches& touches, std::uint64_t begin, const Touch& touch);
  /// A touch of any of those bytes that comes after `time`, or null.
  [[nodiscard]] static const Touch* later_touch(const Touches& touches, const AddressSet& bytes, std::uint64_t time);

  std::vector<History> queues_;
};

}  // namespace giz::check
