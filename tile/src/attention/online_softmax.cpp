#include <giz/kernel/math.hpp>
#include <giz/tile/online_softmax.hpp>

namespace giz::tiles {

OnlineSoftmax::OnlineSoftmax(Builder& k, int rows, std::optional<Value> rate)
    : k_(k),
      rows_(rows),
      rate_(std::move(rate)),
      peaks_(k.variable(splat(k.constant(DType::f32, hidden_score), rows))),
      totals_(k.variable(splat(k.constant(DType::f32, 0), rows))) {}

Value OnlineSoftmax::base() const { return select(peaks_ == hidden_score, 0, peaks_); }

/// A fused multiply-add leaves the rounding error of rate x base in every exponent. Where that could overflow, the
/// scores are too coarse to weigh anyway, and a power of two that multiplies exactly stands in for the rate.
Value OnlineSoftmax::rates_at(const Value& base) const {
  const Value exact_rate = bitcast(bitcast(*rate_, DType::u32) & 0xFF800000U, DType::f32);
  return select(abs(base * *rate_) < 0x1p24F, *rate_, exact_rate);
}

Value OnlineSoftmax::raise(const Value& greatest) const {
  const Value before = peaks();
  // A fast peak stays until a weight would pass 2^8, which f16 still holds. So most blocks leave the sums as they are.
  peaks_.set(rate_ ? select((greatest - before) * *rate_ > 8, greatest, before) : max(before, greatest));
  const Value after = base(), below = before - after;
  Value factors = rate_ ? fast_exp2(below * rates_at(after)) : exp(below);
  totals_.set(totals_ * factors);
  return factors;
}

Value OnlineSoftmax::weights(const Value& scores, const Spread& spread) const {
  const auto for_scores = [&](const Value& of_rows) { return spread ? spread(of_rows) : of_rows; };
  const Value bases = base();
  if (!rate_) return exp(scores - for_scores(bases));
  const Value rates = rates_at(bases), slopes = for_scores(rates);
  return fast_exp2(fma(scores, slopes, for_scores(-bases * rates)));
}

void OnlineSoftmax::restart() const {
  const Value peaks = splat(k_.constant(DType::f32, hidden_score), rows_);
  resume(peaks, splat(k_.constant(DType::f32, 0), rows_));
}

void OnlineSoftmax::resume(const Value& peaks, const Value& totals) const {
  peaks_.set(peaks);
  totals_.set(totals);
}

}  // namespace giz::tiles
