// A product's operands and result, as they lie in buffers. Where TMA moves one, its sizes and strides must be scalar
// parameters.
#pragma once

#include <giz/kernel.hpp>

#include <array>
#include <functional>
#include <optional>
#include <vector>

namespace giz::tiles {

/// In bytes. TMA needs it, and no thread moves more at once.
inline constexpr int widest_alignment = 16;

/// That in which products of a dtype's elements are added.
[[nodiscard]] constexpr DType sum_dtype(DType dtype) { return dtype == DType::f64 ? dtype : DType::f32; }

/// For the i32 number of a product's row, which may lie past the last, that of a row that is stored.
using RowMap = std::function<Value(const Value& row)>;

/// Both operands are seen as [rows, K]. This tells which axis has stride 1.
enum class Major : std::uint8_t { k, mn };

/// A batch axis: its i32 size, and its stride in elements.
struct Axis {
  Value size, stride;
};

/// An operand's two batch axes. One of size 1 broadcasts.
struct Batches {
  Axis outer, inner;
  /// The i32 size of the result's inner axis.
  Value inner_count;
};

/// Lets two matrices share a product's columns, as the gate and the value of a gated layer do. Runs of columns come
/// from each in turn, so that one thread holds both sums of an output. The scheduler counts the columns of both.
struct Interleave {
  /// A power of two, or 0 for one matrix.
  int run = 0;

  [[nodiscard]] int matrices() const { return run == 0 ? 1 : 2; }
  /// Which matrix a column comes from, and its place there.
  [[nodiscard]] int matrix(int column) const { return run == 0 ? 0 : column / run % 2; }
  [[nodiscard]] int place(int column) const { return run == 0 ? column : column / (2 * run) * run + column % run; }
  [[nodiscard]] Value matrix(const Value& column) const;
  [[nodiscard]] Value place(const Value& column) const;
};

/// What a thread keeps of an operand's row while it walks along K: its i32 number, and the i64 index of its start.
struct Row {
  Value number, start;
  /// Whatever else its source needs.
  std::vector<Value> more = {};
};

/// A strided operand.
struct Matrix {
  Memory memory;
  /// i32.
  Value rows, k;
  /// The stride of the axis that is not the major one.
  Value pitch;
  Major major = Major::k;
  /// The major axis is whole runs of so many bytes, which start at multiples of that: a power of two, up to 16.
  int alignment = widest_alignment;
  std::optional<Batches> batches = {};
  /// The two matrices are those of the inner batch axis, which it must then have.
  Interleave interleave = {};
  /// For rows that lie elsewhere. The matrix is then K-major, and no TmaLoader takes it.
  RowMap gather = {};

  /// Where a batch of the result lies on the two batch axes, which it must have. `matrix` is the interleave's.
  [[nodiscard]] std::array<Value, 2> batch_place(const Value& batch, const Value& matrix) const;
  /// The i64 index of that matrix's first element.
  [[nodiscard]] Value first(const Value& batch, const Value& matrix) const;
  /// A row of the product, which may lie in either interleaved matrix.
  [[nodiscard]] Row locate(const Value& batch, const Value& row) const;
  /// The i64 distance that so many rows make, or so many steps along K.
  [[nodiscard]] Value row_offset(const Value& row) const;
  [[nodiscard]] Value k_offset(const Value& k_index) const;
  /// The i64 index of an element of the matrix that starts at `start`.
  [[nodiscard]] Value index(const Value& start, const Value& row, const Value& k_index) const;
};

/// A row-major result.
struct Output {
  /// The run that Alignment::vector speaks of.
  static constexpr int aligned_run = 8;

  Memory memory;
  /// i32. With an interleave, `n` counts the columns of one matrix.
  Value m, n;
  /// The stride of the rows.
  Value pitch;
  /// `vector` promises that each row is whole runs of 8 elements, aligned as vectors.
  Alignment alignment = Alignment::vector;
  std::optional<Axis> batches = {};
  /// That of the right operand.
  Interleave interleave = {};
  /// For rows that go elsewhere, which no TmaEpilogue takes.
  RowMap scatter = {};

  [[nodiscard]] Row locate(const Value& batch, const Value& row) const;
  /// The alignment of that many consecutive elements, and which of them lie left of the edge. Their number is a power
  /// of two that divides the column.
  [[nodiscard]] Alignment alignment_of(int elements) const;
  [[nodiscard]] Value has_columns(Builder& k, const Value& column, int elements) const;
  /// Stores such a run, less what lies past the edges.
  void store(Builder& k, const Row& row, const Value& column, const Value& values) const;
};

}  // namespace giz::tiles
