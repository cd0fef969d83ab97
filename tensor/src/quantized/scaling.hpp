// Rounding floats to 8 bits, with a scale for each block.
#pragma once

#include "tensor/src/quantized/data.hpp"

namespace giz::tensor {

/// The blocks of an array whose last two axes are a matrix.
struct BlockGrid {
  /// No side of the block is 0, or longer than the matrix's.
  BlockGrid(const Shape& shape, ScaleBlock wanted);

  std::int64_t matrices, rows, columns;
  ScaleBlock block;
  /// How many blocks a matrix has each way.
  std::int64_t down, across;
};

/// Fills `padded`, but for the ends of its rows, and `scales` from a dense `x` that has elements.
void scale_blocks(const Array& x, const BlockGrid& grid, const Array& padded, const Array& scales);

}  // namespace giz::tensor
