// What the SIMD mainloops share: the workgroup's tile, the loops over it, and its way to the epilogue.
#pragma once

#include <giz/tile/simd.hpp>
#include <string_view>

#include "tile/src/support/lookahead.hpp"

namespace giz::tiles::simd {

inline constexpr int cache_line_bytes = 64;

/// A part of the work's range of K.
struct Step {
  Value begin, length;

  /// Of a row's element so far into it.
  [[nodiscard]] Value index(const Matrix& matrix, const Row& row, const Value& at) const {
    return row.start + matrix.k_offset(begin) + matrix.k_offset(at);
  }
};

/// Rows and columns count from the tile's corner, and the columns are those of all interleaved matrices.
struct WorkTile {
  using Body = std::function<void(const Value&)>;

  /// Refuses what no SIMD mainloop takes, and starts the kernel.
  [[nodiscard]] static WorkTile begin(std::string_view mainloop, Builder& k, const Target& target, const Tiling& tiling,
                                      const SimdProduct& product);

  [[nodiscard]] Row left_row(const Value& row) const { return product.left.locate(work.batch, work.row + row); }
  /// The f32 scale of a left row at some K, or 1.
  using ScaleAt = std::function<Value(const Value&)>;
  [[nodiscard]] ScaleAt left_scales(const Value& row) const;
  /// In the matrix that starts at column `first`.
  [[nodiscard]] Row right_row(const Value& first, const Value& column) const;

  [[nodiscard]] int in_cache_line() const { return cache_line_bytes / static_cast<int>(size_of(dtype)); }

  /// An empty K has one empty step.
  void for_each_step(int length, const std::function<void(const Step&)>& body) const;
  /// `body` takes a matrix's first column.
  void for_each_matrix(const Body& body) const {
    product.interleave.run == 0 ? body(zero) : k.loop(0, tiling.columns, product.interleave.run, std::cref(body));
  }
  /// Every `stride`-th column of one, up to the edge.
  void for_each_column(const Value& first, int stride, const Body& body) const {
    k.loop(first, first + columns, stride, std::cref(body));
  }
  /// Hands `count` rows to the epilogue. `sums(row, column)` gives `width` sums, and its row counts from `first_row`.
  void store(const Value& first_row, const Value& count, int width,
             const std::function<Value(const Value&, const Value&)>& sums) const;

  Builder& k;
  const SimdProduct& product;
  Tiling tiling;
  /// That of the sums, and how many a vector has.
  DType dtype;
  int lanes;
  Work work;
  /// Those that lie inside the edges, the columns in each matrix.
  Value rows, columns;
  /// An i32, and a vector of sums.
  Value zero, zeros;
};

/// For a number that is not negative, and a power of two.
[[nodiscard]] inline Value padded_to(const Value& number, int multiple) {
  return (number + (multiple - 1)) & -multiple;
}

/// Runs `body(at, is_whole)` for each run of a length, so that only the code for the last must mind the edge.
void for_each_run(Builder& k, const Value& length, int run, const std::function<void(const Value&, bool)>& body);

/// Of as many vectors as each has elements.
void transpose(const std::vector<Variable>& lines);

/// That of a DenseSource, whose inside is read with no test of the edges; else null.
[[nodiscard]] const Matrix* matrix_of(const Source& source);
/// Source::load from so far into the step, but faster for a run that is known to lie inside a matrix.
[[nodiscard]] Value read_run(const Source& source, const Row& row, const Step& step, const Value& at, int count,
                             bool is_inside, Lookahead ahead = {});

}  // namespace giz::tiles::simd
