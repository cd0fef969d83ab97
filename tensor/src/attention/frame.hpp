// What every schedule of attention shares: the parameters, a tile's rows and keys, masks, and the running softmax.
#pragma once

#include <array>

#include "tensor/src/attention/key_lengths.hpp"
#include "tensor/src/attention/problem.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor::attention {

/// The parameters of an array of rank 4: batch, head, position, and a last axis.
struct Heads {
  Heads(Builder& k, Memory buffer);
  [[nodiscard]] Value start(const Value& batch, const Value& head, const Value& position) const;

  Memory memory;
  Value batch_stride, head_stride, position_stride;
};

/// One row of a tile. Those past the last repeat it, and store nothing.
struct Row {
  Value inside;
  /// Where it starts in q and in the mask, and its number in the output.
  Value query_start, mask_start, number;
  /// It sees no key from here on.
  Value key_end;
};

class Frame {
 public:
  /// Declares the parameters, finds the workgroup's tile, and awaits the grid.
  Frame(Builder& k, const Form& form, const Tiling& tiling);
  /// Runs a kernel that was built on a Frame. `records` is written in place of the output if `splits` is above 1.
  static void launch(const Kernel& kernel, const Tiling& tiling, const Problem& problem, std::int64_t splits,
                     const Buffer& records);

  [[nodiscard]] const Memory& queries() const { return q_.memory; }
  [[nodiscard]] const Heads& keys() const { return keys_; }
  [[nodiscard]] const Heads& values() const { return values_; }
  /// Where a key of the tile's head starts in keys() or values().
  [[nodiscard]] Value start_of(const Heads& heads, const Value& key) const;
  [[nodiscard]] const Value& depth() const { return depth_; }

  /// The keys that some row of the tile may see. The first starts a block, and may lie past the end.
  [[nodiscard]] const Value& key_begin() const { return key_begin_; }
  [[nodiscard]] const Value& key_end() const { return key_end_; }
  [[nodiscard]] Row row(const Value& in_tile) const;

  /// Products of queries and keys, as scores.
  [[nodiscard]] Value scaled(const Value& products) const { return products * scale_; }
  /// A score weighs 2^(rate x score), which is `weight` for a form that is fast.
  [[nodiscard]] Value rate() const;
  /// Whether `masked` can change a score of the block of keys from `first_key`.
  [[nodiscard]] Value needs_mask(const Value& first_key) const;
  /// The row's score for the key `step` after `first_key`, with the mask, causality and the end of the keys applied.
  [[nodiscard]] Value masked(const Row& row, const Value& first_key, int step, const Value& score) const;
  /// The weight of a score in a row whose greatest is `peak`. A hidden key weighs 0, even where all are hidden.
  [[nodiscard]] Value weight(const Value& score, const Value& peak) const;

  /// A row's weighted sums for up to a run of columns.
  struct Sums {
    Value column, sums;
  };
  /// Ends a row. Each of its columns must come from just one thread, and the first part's be 0 in one of them. The
  /// parts are of one length, and may have taken in hidden values with the weight 0.
  void store(const Row& row, const std::vector<Sums>& parts, const Value& peak, const Value& total) const;

 private:
  /// Scores are then kept as powers of 2, which saves a multiply. An added mask could overflow on the way there.
  [[nodiscard]] bool in_base_two() const { return form_.fast && form_.mask != MaskKind::added; }
  [[nodiscard]] Value seen_by(const Value& query) const;
  /// `parts`, less any NaN that came from a hidden value.
  [[nodiscard]] std::vector<Sums> without_hidden(const Row& row, std::vector<Sums> parts, const Value& total) const;
  void find_tile();
  void prefetch_keys() const;
  void find_keys();

  Builder& k_;
  Form form_;
  Tiling tiling_;
  // Parameters, in their order.
  Memory output_, records_;
  Heads q_, keys_, values_;
  Divisor group_, splits_, row_tiles_, key_heads_;
  Value query_count_, key_count_, depth_, causal_, scale_;
  /// Where the first workgroup of this run stands among the splits, row tiles, key heads and batches.
  std::array<Value, 4> start_;
  std::optional<Heads> mask_;
  Value mask_key_stride_;
  std::optional<KeyLengths> lengths_;
  // The tile.
  Value batch_, key_head_, split_, first_row_, last_row_;
  Value length_, key_begin_, key_end_, seen_by_all_;
};

/// The greatest score of a row so far, and the total of the weights under it.
class RunningSoftmax {
 public:
  /// For `rows` rows at once, as a vector.
  RunningSoftmax(Builder& k, const Frame& frame, int rows = 1);

  /// Takes in the greatest score of a new block. Gives the factor by which the sums so far must shrink.
  [[nodiscard]] Value raise(const Value& greatest) const;
  /// Of scores that `raise` has covered.
  [[nodiscard]] Value weights(const Value& scores) const { return frame_.weight(scores, peak()); }
  void add(const Value& weight) const { total_.set(total_ + weight); }

  [[nodiscard]] Value peak() const { return peak_.get(); }
  [[nodiscard]] Value total() const { return total_.get(); }

 private:
  const Frame& frame_;
  Variable peak_, total_;
};

}  // namespace giz::tensor::attention
