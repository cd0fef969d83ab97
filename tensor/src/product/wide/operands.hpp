// How a workgroup of one thread reads its operands: as f32 vectors, whatever their dtype and layout.
#pragma once

#include <functional>
#include <vector>

#include "tensor/src/kernels/lookahead.hpp"
#include "tensor/src/product/parameters.hpp"

namespace giz::tensor::product::wide {

/// The side of the square blocks in which the right operand is read: one register of f32, or two narrow ones.
[[nodiscard]] int block_side(const Target& target);
/// For a number that is not negative, and a power of two.
[[nodiscard]] Value round_up(const Value& number, int multiple);
/// `length` elements from `index`, of which only the first `present` are read. The others are zeros.
[[nodiscard]] Value load_up_to(Builder& k, const Memory& memory, const Value& index, int length, const Value& present);

/// A workgroup's tile, less what lies past the edges.
class Tile {
 public:
  Tile(Builder& k, const KernelParameters& parameters, const KernelSpec& spec, const Tiling& tiling);

  /// Runs `body(first, offset)` for each half of a gated product: that half of the right operand starts at `first`, and
  /// its sums at `offset` among the tile's columns.
  void for_each_half(const std::function<void(const Value&, const Value&)>& body) const;
  /// Finishes and stores `count` rows from `first_row`. `sums(row, column)` gives `side` sums of one of them.
  void store(const Value& first_row, const Value& count, int side,
             const std::function<Value(const Value&, const Value&)>& sums) const;

  int halves;
  /// The outputs across a whole tile.
  int full_columns;
  Corner corner;
  Value rows, columns;

 private:
  Builder& k_;
  const KernelParameters& parameters_;
  std::vector<Value> firsts_;
};

/// Some rows of the left operand, copied to workgroup memory. They keep their major axis, since they are only ever
/// read one element at a time.
class LeftStrip {
 public:
  /// `run` is the length of the vectors that are copied along K.
  LeftStrip(Builder& k, const KernelParameters& parameters, const Tile& tile, int most_rows, int most_depth, int run);

  /// Copies from the tile's row `first_row` and from `first_depth`, with zeros past the edges. `depth` is whole runs.
  void copy(const Value& first_row, Operand rows, const Value& first_depth, const Value& depth) const;
  /// Asks for part `part` of what such a copy will read. There are `most_rows` parts.
  void prefetch(const Value& first_row, const Value& first_depth, const Value& part) const;
  /// Element (row + more_rows, depth + more_depth) of the copy.
  [[nodiscard]] Value at(const Value& row, int more_rows, const Value& depth, int more_depth) const;

 private:
  [[nodiscard]] bool along_depth() const { return parameters_.left.major == Major::k; }

  Builder& k_;
  const KernelParameters& parameters_;
  Value first_, top_;
  int most_rows_, most_depth_;
  int run_, row_stride_, depth_stride_;
  Memory copy_;
};

/// Reads the right operand in square blocks.
class RightBlocks {
 public:
  RightBlocks(Builder& k, const KernelParameters& parameters, const Tile& tile, int side, Lookahead ahead);

  /// One vector of consecutive columns for each K from `depth` on, with zeros past the edges. `column` is the tile's.
  [[nodiscard]] std::vector<Value> read(const Value& first, const Value& column, const Value& depth) const;

 private:
  Builder& k_;
  const KernelParameters& parameters_;
  Value left_column_;
  int side_;
  Lookahead ahead_;
  Memory edge_;
};

}  // namespace giz::tensor::product::wide
