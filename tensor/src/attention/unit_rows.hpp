// The rows of a tile that one matrix unit owns: their scores, weights and sums, all in its threads' registers.
#pragma once

#include <vector>

#include "tensor/src/attention/epilogue.hpp"

namespace giz::tensor::attention {

/// The fastest unit that chains, keeps each row within a subgroup, and has no more than `most_rows`. May be null.
[[nodiscard]] const MatrixUnit* find_unit(const Target& target, DType dtype, int most_rows);

/// The width of the swizzled tiles that hold heads of `depth` elements.
[[nodiscard]] int width_for(int depth);

class UnitRows {
 public:
  /// It starts at that row of a tile, takes `keys` keys at a time, and keeps `columns` of each row's sums.
  UnitRows(const Parameters& p, const MatrixUnit& unit, Value first_row, int keys, int columns);

  /// Of queries and keys.
  [[nodiscard]] const Accumulator& products() const { return products_; }
  [[nodiscard]] const Accumulator& sums() const { return sums_; }
  /// The thread's rows, as steps down from its first.
  [[nodiscard]] const std::vector<int>& downs() const { return downs_; }

  /// What the scores of some keys take besides their products.
  struct Block {
    /// That of the products' column 0.
    Value first_key;
    Value needs_mask;
    /// The bits of the masks for each row. They are read late if this is empty, and so is the bias.
    std::vector<std::vector<Value>> words = {};
    std::optional<Value> bias = {};
    /// Keys before this one are hidden too.
    std::optional<Value> begin = {};
  };
  [[nodiscard]] std::vector<std::vector<Value>> mask_words(const QueryTile& tile, const Value& first_key,
                                                           const Value& wanted) const;
  [[nodiscard]] Value bias(const QueryTile& tile, const Value& first_key) const;
  /// Gives the weights for the products, which must have been awaited. The sums may still be under way.
  [[nodiscard]] Value weigh(const QueryTile& tile, const Block& block) const;

  /// Both make ready for the `start_sums` of the block last weighed. That of the block before must have been awaited.
  void adopt(const Value& weights) const { weights_.set(cast(weights, unit_.input)); }
  void shrink_sums() const;
  /// Starts one multiply, of the adopted weights.
  void start_sums(const Tile& values) const { sums_.multiply(weights_.get(), values); }

  /// Vectors with an element for each of the thread's rows.
  struct State {
    Value peaks, totals;
  };
  [[nodiscard]] State state() const;
  /// The next block that is weighed is the first of new rows.
  void restart() const { softmax_.restart(); }
  /// The thread's sums, whose first column is `first_column` of the tile.
  [[nodiscard]] std::vector<RowSums> row_sums(const QueryTile& tile, const State& state, Operand first_column) const;

 private:
  using OfRow = std::function<Value(int row, const Value& elements)>;

  [[nodiscard]] int rows() const { return static_cast<int>(downs_.size()); }
  [[nodiscard]] Row row(const QueryTile& tile, int at) const;
  [[nodiscard]] int row_of(const Accumulator& accumulator, int element) const;
  [[nodiscard]] KeySet own_keys(const Value& first_key) const;
  /// Of `all`, which lies as the accumulator does, the elements of one row.
  [[nodiscard]] Value elements_of(const Accumulator& accumulator, const Value& all, int row) const;
  /// Lays its rows out as the products are.
  [[nodiscard]] Value from_rows(const std::function<Value(int row)>& elements) const;
  /// Replaces each row of what lies so.
  [[nodiscard]] Value map_rows(const Value& all, const OfRow& change) const;
  [[nodiscard]] Value modified(const QueryTile& tile, const Block& block) const;
  [[nodiscard]] Value scores(const QueryTile& tile, const Block& block) const;
  /// Repeats each row's element for all that the thread holds of that row.
  [[nodiscard]] Value spread(const Value& of_rows, const Accumulator& over) const;
  /// Joins what the thread holds of each row, and what all threads hold of it.
  [[nodiscard]] Value along_rows(const Value& all, Value (*join)(Operand, Operand)) const;
  [[nodiscard]] Value across_row(const Value& of_rows, Value (*join)(Operand, Operand)) const;

  Builder& k_;
  MatrixUnit unit_;
  Value first_row_;
  Accumulator products_, sums_;
  std::vector<int> downs_;
  /// Its totals count only this thread's columns.
  tiles::OnlineSoftmax softmax_;
  Variable weights_, factors_;
};

}  // namespace giz::tensor::attention
