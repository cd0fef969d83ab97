// Combining values across the threads that share a line.
#pragma once

#include <giz/kernel.hpp>

#include <functional>
#include <map>
#include <vector>

#include "tensor/src/lines/plan.hpp"

namespace giz::tensor {

/// The items joined in pairs, then those in pairs, and so on. There is at least one.
template <class T, class F>
[[nodiscard]] T join_as_tree(std::vector<T> items, const F& join) {
  for (std::size_t distance = 1; distance < items.size(); distance *= 2)
    for (std::size_t i = 0; i + distance < items.size(); i += 2 * distance)
      items[i] = join(items[i], items[i + distance]);
  return items.front();
}

/// Threads of one subgroup meet by shuffles, and others in workgroup memory. The whole workgroup must make each call,
/// with values of 4 or 8 bytes an element.
class Team {
 public:
  using Values = std::vector<Value>;
  /// It must commute, so that all threads get the same bits.
  using Join = std::function<Values(const Values&, const Values&)>;
  struct Sums {
    Value before, total;
  };

  Team(Builder& k, const LineSchedule& schedule, const Target& target);

  /// This thread in its team, and the team in its workgroup.
  [[nodiscard]] const Value& member() const { return member_; }
  [[nodiscard]] const Value& number() const { return number_; }

  /// Joins all that the team holds of each line: a row's vectors end as single elements.
  [[nodiscard]] Values combine(Values values, const Join& join);
  /// The sum of `value` over the members before this one, starting from `zero`, and over all. `add` must commute.
  [[nodiscard]] Sums scan(const Value& value, const Value& zero,
                          const std::function<Value(const Value&, const Value&)>& add);
  /// Whether a condition, which is the same throughout a team, holds for any of the teams that must take a branch
  /// together if they are to `combine` in it.
  [[nodiscard]] Value any_of_neighbours(const Value& condition);

 private:
  /// `count` threads meet, which lie `distance` apart.
  struct Meeting {
    int distance, count;
    bool by_shuffle;
  };
  /// The `value` of each thread in the meeting, in their order.
  [[nodiscard]] Values exchange(const Value& value, const Meeting& meeting);

  Builder& k_;
  LineSchedule schedule_;
  Value member_, number_;
  std::vector<Meeting> meetings_;
  /// By the words that a thread puts there.
  std::map<int, Memory> scratch_;
};

}  // namespace giz::tensor
