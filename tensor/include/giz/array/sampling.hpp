// Drawing tokens from logits.
#pragma once

#include <giz/array/array.hpp>

#include <optional>

namespace giz {

/// Each Term is a number, or an array that broadcasts to the rows: i32 for `top_k` and `stream`, and else f32. The
/// filters apply in this order, each to what the one before left, and tokens with equal logits stay or go together.
struct Sampling {
  /// Divides the logits. 0 takes the first largest.
  Term temperature = 1;
  /// Keeps so many of the likeliest tokens. 0 keeps all.
  Term top_k = 0;
  /// Keeps the fewest of the likeliest whose probabilities add up to this, and at least one.
  Term top_p = 1;
  /// Keeps those with at least this share of the likeliest one's probability.
  Term min_p = 0;
  std::uint64_t seed = 0;
  /// Rows of different streams draw independently. Left out, it is the row's number.
  std::optional<Term> stream = {};
};

/// Float `logits` [..., V] give an i32 [...]: for each row, a draw from its softmax. A draw follows from the row's own
/// logits and settings, and from its i32 `counter`, which must be new at each step. A logit of -infinity is never
/// drawn. A row with NaN, with +infinity or with nothing to draw gives -1.
[[nodiscard]] Array sample(const Array& logits, const Term& counter, const Sampling& options = {});

}  // namespace giz
