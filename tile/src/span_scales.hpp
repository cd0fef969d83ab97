// The scales of the sums that a thread promotes.
#pragma once

#include <giz/tile/epilogue.hpp>
#include <giz/tile/scales.hpp>

namespace giz::tiles {

/// Goes along K with one piece of work. Each step's scales are loaded during the step before it.
class SpanScales {
 public:
  /// `layout` has a run for each sum.
  SpanScales(Builder& k, const Promotion& promotion, const Tiling& tiling, const Work& work, const SumLayout& layout);

  /// For each span of the next step, the factor of each sum; nothing if there are no scales.
  [[nodiscard]] std::vector<Value> take(const Value& k_index) const;

 private:
  /// The distinct scales that the thread needs of one operand.
  struct Stream {
    Promotion::Scales scales;
    std::vector<Value> starts = {};
    /// Which of them each sum takes.
    std::vector<std::size_t> of_sum = {};
    std::vector<Variable> next = {};

    /// Those of each span in turn.
    [[nodiscard]] std::vector<Value> load(const Value& k_index, int spans) const;
  };

  int spans_;
  std::vector<Stream> streams_;
};

}  // namespace giz::tiles
