// The matrix tier: tiles in workgroup memory, and accumulators that a matrix unit adds their products to. Matrix units
// are tensor cores (mma.sync, wgmma) and matrix cores (MFMA, WMMA).
#pragma once

#include <giz/kernel/memory.hpp>
#include <giz/matrix_unit.hpp>

namespace giz {

/// A matrix in workgroup memory. Its first element and each stored row start at a multiple of 16 bytes.
class Tile {
 public:
  Tile() = default;
  /// Row-major from element `first`, with rows `pitch` elements apart (0: no padding). In swizzled memory the swizzle
  /// sets the pitch, `first` starts a row, and a wider tile lies as panels of that width, one after another.
  Tile(const Memory& memory, Operand first, int rows, int columns, int pitch = 0);

  // Its shape, after any `transposed`, and where it lies.
  [[nodiscard]] int rows() const { return transposed_ ? stored_columns_ : stored_rows_; }
  [[nodiscard]] int columns() const { return transposed_ ? stored_rows_ : stored_columns_; }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  /// The index in memory() of one element.
  [[nodiscard]] Value index(Operand row, Operand column) const;
  /// A part of it. The part starts where a panel starts, or else lies inside one.
  [[nodiscard]] Tile slice(Operand row, Operand column, int rows, int columns) const;
  /// The same memory, with rows and columns exchanged.
  [[nodiscard]] Tile transposed() const;

  /// False for an empty handle.
  explicit operator bool() const { return static_cast<bool>(memory_); }

 private:
  friend class Accumulator;
  friend class Builder;
  Memory memory_;
  Value first_;
  int stored_rows_ = 0, stored_columns_ = 0, pitch_ = 0, panel_stride_ = 0;
  bool transposed_ = false;
};

/// A matrix of sums, spread over the registers of a matrix unit's threads as fragments. All of those threads call
/// `multiply` together, with the same tiles. Copies are the same accumulator.
class Accumulator {
 public:
  Accumulator() = default;
  Accumulator(const Accumulator& other);
  Accumulator(Accumulator&&) = default;

  /// How many elements each thread holds.
  [[nodiscard]] int elements() const;
  /// The thread's elements, as a vector. Call Builder::await_multiplies first.
  [[nodiscard]] Value get(Location location = Location::current()) const { return sums_.get(location); }
  /// Replaces them.
  void set(Operand value) const { sums_.set(std::move(value)); }

  /// Where the thread's element lies.
  [[nodiscard]] Value row(int element, Location location = Location::current()) const;
  [[nodiscard]] Value column(int element, Location location = Location::current()) const;
  /// The step from a thread's element 0 to its `element`, which is the same in all threads.
  [[nodiscard]] TilePosition offset(int element) const;

  /// Starts to add left x right. Where `keep` is false the old sums count as zeros. Integer sums wrap.
  void multiply(const Tile& left, const Tile& right, Operand keep = true,
                Location location = Location::current()) const;
  /// The same with `left` in registers: another accumulator's elements, cast to the input dtype. The unit must chain.
  void multiply(Operand left, const Tile& right, Operand keep = true) const;

  /// False for an empty handle.
  explicit operator bool() const { return sums_.has_value(); }

 private:
  friend class Builder;
  Accumulator(Variable sums, const MatrixUnit& unit, int rows, int columns)
      : sums_(std::move(sums)), unit_(unit), rows_(rows), columns_(columns) {}
  [[nodiscard]] Value coordinate(int element, std::int16_t TilePosition::* axis, Location location) const;
  void issue(const Tile* left_tile, const Value& left, const Tile& right, const Operand& keep, Location location) const;

  Variable sums_;
  MatrixUnit unit_;
  int rows_ = 0, columns_ = 0;
};

}  // namespace giz
