// How attention's scores change on their way to the softmax.
#pragma once

#include <giz/kernel.hpp>

#include <functional>
#include <optional>

namespace giz::tiles {

/// Whose scores they are. Each is one i32 for them all, or a vector with one for each.
struct ScorePlace {
  Value batch, head, query, key;
};

/// A scale, a soft cap and a function (FlexAttention's score_mod), in that order. All are f32.
struct ScoreMod {
  struct SoftCap {
    Value cap, inverse;
  };

  Value scale;
  std::optional<SoftCap> soft_cap = {};
  std::function<Value(const Value& scores, const ScorePlace& place)> function = {};
  /// It may use the hardware's approximations.
  bool fast = false;
  /// The last multiply is left to the softmax, where it is free. That needs `fast`, a positive factor and no function.
  bool defers = false;

  /// The scores for these products of queries and keys, in units of `unit`.
  [[nodiscard]] Value apply(const Value& products, const ScorePlace& place) const;
  [[nodiscard]] Value unit(Builder& k) const;
  /// For an OnlineSoftmax of those scores.
  [[nodiscard]] std::optional<Value> rate(Builder& k) const;
};

}  // namespace giz::tiles
