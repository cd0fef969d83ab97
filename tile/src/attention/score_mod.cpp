#include <giz/kernel/math.hpp>
#include <giz/tile/score_mod.hpp>

#include <numbers>

namespace giz::tiles {

Value ScoreMod::apply(const Value& products, const ScorePlace& place) const {
  Value scores = products;
  if (soft_cap) {
    const Value relative = products * (scale * soft_cap->inverse);
    scores = fast ? fast_tanh(relative) : tanh(relative);
  }
  if (defers) return scores;
  scores = scores * (soft_cap ? soft_cap->cap : scale);
  return function ? function(scores, place) : scores;
}

Value ScoreMod::unit(Builder& k) const {
  if (!defers) return k.constant(DType::f32, 1);
  return soft_cap ? soft_cap->cap : scale;
}

std::optional<Value> ScoreMod::rate(Builder& k) const {
  return fast ? std::optional(unit(k) * std::numbers::log2e) : std::nullopt;
}

}  // namespace giz::tiles
