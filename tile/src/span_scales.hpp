// The scales of the sums that a thread promotes.
#pragma once

#include <giz/tile/epilogue.hpp>
#include <giz/tile/scales.hpp>

namespace giz::tiles {

/// Goes along K with one piece of work. Each span's scales are loaded during the span before it.
class SpanScales {
 public:
  /// `layout` has a run for each sum.
  SpanScales(Builder& k, const Promotion& promotion, const Tiling& tiling, const Work& work, const SumLayout& layout);

  /// The factor of each sum, for the next span; nothing if there are no scales.
  [[nodiscard]] std::optional<Value> take(const Value& k_index) const;

 private:
  /// The distinct scales that the thread needs of one operand.
  struct Stream {
    Promotion::Scales scales;
    std::vector<Value> starts = {};
    /// Which of them each sum takes.
    std::vector<std::size_t> of_sum = {};
    std::vector<Variable> next = {};

    [[nodiscard]] std::vector<Value> load(const Value& k_index) const;
  };

  std::vector<Stream> streams_;
};

}  // namespace giz::tiles
