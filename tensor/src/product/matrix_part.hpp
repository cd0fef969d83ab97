// What the families for matrix units share: operand tiles in workgroup memory, and one unit's part of the sums.
#pragma once

#include "tensor/src/kernels/tiles.hpp"
#include "tensor/src/product/frame.hpp"

namespace giz::tensor::product {

/// A ring of steps of one operand in swizzled workgroup memory. A step is one tile for each half.
class OperandRing {
 public:
  OperandRing(Builder& k, DType dtype, Major major, const Tiling& tiling, int width, int halves);

  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] Swizzle swizzle() const { return swizzle_; }
  [[nodiscard]] int halves() const { return halves_; }
  /// Of one half, along the outer axis.
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] Value first(const Value& stage) const { return stage * (halves_ * width_ * depth_); }
  /// As [outer, K], whichever way it lies.
  [[nodiscard]] Tile tile(const Value& stage, int half) const;

 private:
  Major major_;
  int width_, depth_, halves_;
  Swizzle swizzle_;
  Memory memory_;
};

/// The sums that one unit's threads hold. Units are numbered from the workgroup's first thread, row by row.
class MatrixPart {
 public:
  MatrixPart(Builder& k, const MatrixUnit& unit, const Tiling& tiling, int halves, const Value& index);

  /// Starts one multiply for each half.
  void multiply(const OperandRing& left, const OperandRing& right, const Value& stage, const Operand& keep) const;

  /// A thread's sums for consecutive columns, and the step to them from its first.
  struct Run {
    TilePosition offset;
    std::vector<Value> sums;
  };
  /// All of the thread's sums. The multiplies must have been waited for.
  [[nodiscard]] std::vector<Run> runs() const;
  [[nodiscard]] int run_length() const { return adjacent_sums(halves_[0]); }
  /// Those runs' offsets, which are known before the sums are.
  [[nodiscard]] std::vector<TilePosition> offsets() const;
  /// The place of the thread's first sum in the part.
  [[nodiscard]] Value thread_row() const { return halves_[0].row(0); }
  [[nodiscard]] Value thread_column() const { return halves_[0].column(0); }
  /// The place of the part in the tile.
  [[nodiscard]] const Value& row() const { return row_; }
  [[nodiscard]] const Value& column() const { return column_; }
  [[nodiscard]] int columns() const { return columns_; }

  /// Each thread stores its own outputs.
  void store(const Frame& frame, const Corner& corner) const;

 private:
  int rows_, columns_, depth_;
  Value row_, column_;
  std::vector<Accumulator> halves_;
};

/// Which units will do. A `plain` one does not read workgroup memory by itself.
enum class Units : std::uint8_t { all, plain };
/// The target's fastest such unit for the dtype, or null.
[[nodiscard]] const MatrixUnit* find_unit(const Target& target, DType dtype, Units among);

/// The workgroup memory of both rings.
[[nodiscard]] std::int64_t ring_bytes(const Tiling& tiling);

}  // namespace giz::tensor::product
