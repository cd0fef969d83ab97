// The scales of 8-bit operands.
#pragma once

#include <giz/tile/divisor.hpp>
#include <giz/tile/matrix.hpp>

namespace giz::tiles {

/// An f32 for each block of an operand. Its rows are numbered through all of its matrices: the batches, and in each the
/// interleaved ones.
struct ScaleMatrix {
  Memory memory;
  /// i32: the rows of one matrix, and the scales in a row of blocks.
  Value rows, in_row;
  Divisor block_rows;
  RowMap gather = {};

  /// The i32 index of a row's first scale. A row past the last gets that of the last.
  [[nodiscard]] Value start(const Value& matrix, const Value& row) const {
    const Value inside = min(row, rows - 1), stored = gather ? gather(inside) : inside;
    return block_rows.quotient(matrix * rows + stored) * in_row;
  }
};

/// Has a mainloop add each `span` of K by itself, and add those sums to totals in f32. That makes up for a unit whose
/// sums are short or may overflow, and lets scales change along K. Scales that do not are cheaper in a Fusion.
struct Promotion {
  static constexpr int span = 128;

  struct Scales {
    ScaleMatrix matrix;
    /// The columns of a block: a multiple of the span.
    int group = span;
    /// A power of two of rows that are known to share their scales, in each matrix.
    int shared_rows = 1;
  };
  std::optional<Scales> left = {}, right = {};
  /// That of the right operand.
  Interleave interleave = {};
};

}  // namespace giz::tiles
