// One call of sdpa with any of its variants: its random arguments, and what float64 gives for them.
#pragma once

#include <giz/array.hpp>

#include <optional>
#include <string>
#include <vector>

#include "conformance/src/harness/trial.hpp"

namespace giz::conformance::attention {

/// In a ragged batch, `queries` or `keys` is the room for all batches together.
struct Sizes {
  std::int64_t batches, heads, key_heads, queries, keys, depth, value_depth = depth;

  [[nodiscard]] Shape of_queries() const { return {batches, heads, queries, depth}; }
  [[nodiscard]] Shape of_keys() const { return {batches, key_heads, keys, depth}; }
  [[nodiscard]] Shape of_values() const { return {batches, key_heads, keys, value_depth}; }
  [[nodiscard]] Shape of_scores() const { return {batches, heads, queries, keys}; }
};

enum class Layout {
  dense,
  cache,     ///< The first steps of a longer [B, L, H, D].
  unaligned  ///< From the second element of each longer head.
};

enum class Mask {
  none,
  padding,  ///< Boolean, for each batch and key. It hides none of the later keys, so whole blocks are open.
  boolean,  ///< For each query and key, and transposed. One query sees nothing.
  added     ///< For each head, query and key. Some entries are minus infinity, and so are the keys 128 to 255.
};

enum class Score {
  none,
  alibi,  ///< A slope for each head, times the distance.
  table   ///< A bias for each head and clamped distance, and one number.
};

enum class Blocks {
  none,
  documents,  ///< From a function: a query sees the keys of its own document.
  stripes     ///< From an array: each head sees other runs of 150 keys.
};

/// How a case differs from plain attention on dense arrays.
struct Variation {
  bool causal = false;
  Mask mask = Mask::none;
  std::vector<std::int32_t> lengths = {}, query_lengths = {};
  bool ragged_queries = false, ragged_keys = false;
  /// It divides the keys. The pages are shuffled, and the entries that no query needs are no pages.
  std::int64_t page_size = 0;
  Layout layout = Layout::dense;
  /// An 8-bit one has scales.
  std::optional<DType> cache = {};
  std::optional<std::int64_t> window = {};
  Blocks blocks = Blocks::none;
  std::optional<float> scale = {}, soft_cap = {};
  Score score = Score::none;
  bool sinks = false, exact = false;
  /// One query holds NaN, one key gives scores of plus and minus infinity, and one value is infinite.
  bool not_finite = false;
};

struct Case {
  std::string why;
  Level level;
  DType dtype;
  Sizes sizes;
  Variation with = {};
};

void check(Trial& trial, const Case& c);

/// Each variant is in about a third of them.
[[nodiscard]] Case draw_case(int seed);

}  // namespace giz::conformance::attention
