// One tile of queries: its rows, where their keys lie, which of them they see, and their scores.
#pragma once

#include <giz/tile/online_softmax.hpp>

#include <vector>

#include "tensor/src/attention/parameters.hpp"

namespace giz::tensor::attention {

using tiles::hidden_score;

/// What a scheduler hands out.
struct Work {
  /// `head` is the first of the tile's.
  Value batch, head, key_head;
  /// Among the rows of the batch and those heads. A first tile may start below 0.
  Value first_row;
  Value split, first_column;
};

/// One row of a tile. Those that are not `inside` the batch store nothing, and repeat one that is wherever they read.
struct Row {
  Value inside, head, query;
  tiles::KeyRange keys;
};

/// The keys at these offsets from the first. With masks, no offset shares a bit with it.
struct KeySet {
  Value first;
  std::vector<int> offsets = {0};
};

/// `count` offsets, `step` apart.
[[nodiscard]] std::vector<int> spaced(int count, int step);

class QueryTile {
 public:
  /// Reads the batch's lengths, and so stands after `await_grid`.
  QueryTile(const Parameters& p, Work work);

  [[nodiscard]] const Parameters& parameters() const { return p_; }
  [[nodiscard]] const Work& work() const { return work_; }
  [[nodiscard]] const tiles::Sequence& queries() const { return queries_; }
  [[nodiscard]] const tiles::Sequence& keys() const { return keys_; }
  /// A ragged batch has a few tiles without.
  [[nodiscard]] Value has_rows() const { return work_.first_row + p_.tiling.rows > 0; }

  [[nodiscard]] Row row(const Value& in_tile) const;
  /// Where a row starts in q or the output.
  [[nodiscard]] Value start_of(const tiles::Heads& heads, const Row& row) const;

  /// The keys that some row may see, in this split. Nothing else of the keys and values may be read.
  [[nodiscard]] const tiles::KeyRange& seen_by_any() const { return seen_; }
  /// The keys that all of so many rows see, but for the masks.
  [[nodiscard]] tiles::KeyRange seen_by_all(const Value& first_in_tile, int rows) const;
  [[nodiscard]] tiles::BlockWalk walk() const;
  /// Whether `masked` can change a score of the block that `walk` has just found, for rows that all see `common`.
  [[nodiscard]] Value needs_mask(const tiles::BlockWalk& walk, const Value& block, const tiles::KeyRange& common) const;

  /// Whether some of the `count` keys from `key` may be read.
  [[nodiscard]] Value is_wanted(const Value& key, int count = 1) const;
  [[nodiscard]] tiles::KeyPlace locate(const Value& key, const Value& wanted) const;
  [[nodiscard]] tiles::KeyPlace locate(const Value& key) const { return locate(key, is_wanted(key)); }
  /// The place of the nearest key that may be read, for a tile that has any.
  [[nodiscard]] tiles::KeyPlace locate_nearest(const Value& key) const;
  /// Where it starts in the keys or the values.
  [[nodiscard]] Value start_of(const tiles::Heads& heads, const tiles::KeyPlace& place) const;

  /// With the head's key scale.
  [[nodiscard]] const tiles::ScoreMod& score_mod() const { return score_; }
  [[nodiscard]] tiles::OnlineSoftmax softmax(int rows) const { return {p_.k, rows, p_.score.rate(p_.k)}; }

  // A row's products become scores in these steps. With one key, they may also be those of many rows that are alike.
  [[nodiscard]] Value modified(const Row& row, const KeySet& keys, const Value& products) const;
  [[nodiscard]] Value biased(const Row& row, const KeySet& keys, const Value& scores) const;
  [[nodiscard]] Value masked(const Row& row, const KeySet& keys, const Value& scores) const;
  /// All three.
  [[nodiscard]] Value scores(const Row& row, const KeySet& keys, const Value& products) const;

  /// `masked` in two halves, so that the masks' bits can be read ahead. Unless `wanted`, they hide nothing.
  [[nodiscard]] std::vector<Value> mask_words(const Row& row, const KeySet& keys, const Value& wanted) const;
  [[nodiscard]] static Value masked(const tiles::KeyRange& range, const KeySet& keys, List<Value> words,
                                    const Value& scores);
  /// The same for `biased`.
  [[nodiscard]] Value bias(const Row& row, const KeySet& keys) const;
  [[nodiscard]] static Value biased(const Value& scores, const Value& bias);

 private:
  /// Rows count queries, and within each the heads that the tile has.
  [[nodiscard]] Value nearest_row(const Value& row) const;
  [[nodiscard]] Value query_of(const Value& row) const;
  void find_keys();

  const Parameters& p_;
  Work work_;
  tiles::Sequence queries_, keys_;
  /// Of the tile, and the rows of its batch.
  Value heads_, rows_;
  Value first_query_, last_query_, first_block_;
  tiles::KeyRange seen_;
  tiles::ScoreMod score_;
};

}  // namespace giz::tensor::attention
