// The online softmax: weights for scores that arrive block by block.
#pragma once

#include <giz/kernel.hpp>

#include <functional>
#include <limits>
#include <optional>

namespace giz::tiles {

/// The score of a key that a row does not see. It weighs 0, even where all are hidden.
inline constexpr float hidden_score = -std::numeric_limits<float>::infinity();

/// Keeps two f32 vectors with an element for each row: its peak, which is the score that weighs 1, and the total of its
/// weights. A row's bits depend on no other row.
class OnlineSoftmax {
 public:
  /// Repeats each row's element for all the scores of that row.
  using Spread = std::function<Value(const Value& of_rows)>;

  /// With a positive `rate` a score weighs 2^(rate x score), by the hardware's approximation. Without, it is e^score.
  OnlineSoftmax(Builder& k, int rows, std::optional<Value> rate = {});

  /// Takes in each row's greatest score of a new block. Gives the factors by which the sums so far must shrink.
  [[nodiscard]] Value raise(const Value& greatest) const;
  /// Of scores that `raise` has covered. They are one for each row, or all of the only row, or else need a `spread`.
  [[nodiscard]] Value weights(const Value& scores, const Spread& spread = {}) const;
  /// Adds to each row's total.
  void add(const Value& weights) const { totals_.set(totals_ + weights); }

  [[nodiscard]] Value peaks() const { return peaks_.get(); }
  [[nodiscard]] Value totals() const { return totals_.get(); }
  /// Goes on with other rows: new ones, or from where they were left.
  void restart() const;
  void resume(const Value& peaks, const Value& totals) const;

 private:
  [[nodiscard]] Value base() const;
  [[nodiscard]] Value rates_at(const Value& base) const;

  Builder& k_;
  int rows_;
  std::optional<Value> rate_;
  Variable peaks_, totals_;
};

}  // namespace giz::tiles
