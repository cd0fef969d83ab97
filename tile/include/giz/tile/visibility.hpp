// Which keys attention's queries see, and so which blocks of them are seen whole, in part or not at all.
#pragma once

#include <giz/kernel.hpp>

#include <functional>
#include <optional>
#include <vector>

namespace giz::tiles {

/// The keys from `begin`, if there is one, up to `end`. Either may be negative.
struct KeyRange {
  std::optional<Value> begin;
  Value end;
};

/// A mask as u32 words. Each batch and head has rows of cells, and from `first_bit` on may have rows of bits.
///
/// A cell is 64 queries by 64 keys, and a word has 16 of them along the keys: bit i tells that cell i has a score that
/// is seen, and bit 16 + i that it has one that is hidden. A row of bits is a query's, with a set bit for a seen key.
struct PackedMask {
  static constexpr int cell = 64, cells_in_word = 16, keys_in_word = 32;

  Memory words;
  /// i64, and 0 where the mask is repeated.
  Value batch_stride, head_stride, cell_pitch;
  struct Bits {
    Value first_bit, pitch;
  };
  /// A mask without them only lets blocks be skipped.
  std::optional<Bits> bits = {};
};

/// Causality, a sliding window and any number of masks. A key must pass them all.
struct Visibility {
  /// A boolean, which must hold if there is a window.
  Value causal;
  std::optional<Value> window = {};
  std::vector<PackedMask> masks = {};

  /// What causality and the window leave to a query, where the last of `queries` is level with the last of `keys`.
  [[nodiscard]] KeyRange range(const Value& query, const Value& queries, const Value& keys) const;
  [[nodiscard]] bool has_bits() const;
  /// The word of the masks' bits that holds `key`. Unless it is `wanted`, nothing is read and all are set.
  [[nodiscard]] Value word(Builder& k, const Value& batch, const Value& head, const Value& query, const Value& key,
                           const Value& wanted) const;
};

/// Consecutive heads and queries of one batch.
struct QueryBlock {
  Value batch, first_head, heads, first_query, last_query;
};

/// Goes through the blocks of keys that some of those queries see. A block is known by its first key, a multiple of its
/// size. All threads that walk together must give the same arguments.
class BlockWalk {
 public:
  /// For blocks of `size` keys, from the one at `begin` and up to the key `end`. It keeps a reference to `visibility`.
  BlockWalk(Builder& k, const Visibility& visibility, QueryBlock queries, Value begin, Value end, int size);

  /// These give a block at or past the end where there is no more.
  [[nodiscard]] Value first() const { return seek(begin_); }
  [[nodiscard]] Value after(const Value& block) const { return seek(block + size_); }
  /// Runs `body(block)` for `from`, which one of those two has just given, and all after it.
  void for_each(const Value& from, const std::function<void(const Value&)>& body) const;
  /// Whether the masks' bits may hide a score of the block that was found last.
  [[nodiscard]] Value is_partial(const Value& block) const;

 private:
  [[nodiscard]] Value seek(const Value& from) const;
  [[nodiscard]] Value load_cells(const Value& word) const;

  Builder& k_;
  const Visibility& visibility_;
  QueryBlock queries_;
  Value begin_, end_;
  int size_;
  /// The word of cells that was read last, for all the queries and masks together, and its number.
  Variable cells_, word_;
};

}  // namespace giz::tiles
