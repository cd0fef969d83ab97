// The operands of an outer product, widened: the left one by single elements, the right one by vectors of columns.
#pragma once

#include "tile/src/simd/band.hpp"

namespace giz::tiles::simd {

/// Copies a step of a K-major left row to `index`, in runs and with zeros up to a whole one. It may write one more.
void copy_left_row(const WorkTile& tile, const Row& row, const Step& step, const Memory& to, const Value& index,
                   int run);

/// Some rows of the left operand over one step, packed in workgroup memory. They keep their major axis.
class LeftStrip {
 public:
  /// Strips start at multiples of `rows`.
  LeftStrip(const WorkTile& tile, int rows, int longest_step);

  /// Packs at least `count` rows, with zeros up to a whole vector of K. Rows past the edge hold any numbers.
  void pack(const Value& first_row, Operand count, const Step& step) const;
  /// Asks for one part of what `pack` will read. There are as many parts as rows.
  void prefetch(const Value& first_row, const Step& step, const Value& part) const;
  /// The packed element (row + more_rows, k + more_k).
  [[nodiscard]] Value at(const Value& row, int more_rows, const Value& k, int more_k) const;

 private:
  [[nodiscard]] bool is_k_major() const { return source_.major() == Major::k; }

  const WorkTile& tile_;
  const Source& source_;
  int rows_, longest_step_, row_stride_, k_stride_;
  Memory packed_;
};

/// Reads the right operand in square blocks.
class RightBlocks {
 public:
  using Body = std::function<void(const Value& at, const std::vector<Value>& block)>;

  RightBlocks(const WorkTile& tile, Lookahead ahead, int longest_step);
  /// Whether it is quantized, and `for_each_block` much faster than `read`.
  [[nodiscard]] bool is_banded() const { return band_.has_value(); }
  [[nodiscard]] bool is_k_major() const { return tile_.product.right.major() == Major::k; }
  /// For each k from `k_index` on, a vector of columns of the matrix that starts at `first`, with zeros past the edges.
  [[nodiscard]] std::vector<Value> read(const Value& first, const Value& column, const Value& k_index) const;
  /// Those of a whole step, each with how far into it it starts.
  void for_each_block(const Value& first, const Value& column, const Step& step, const Body& body) const;

 private:
  [[nodiscard]] Value read_line(const Row& row, const Value& k_index, Operand line) const;
  void read_matrix(const Matrix& matrix, const Row& row, const Value& k_index,
                   const std::vector<Variable>& lines) const;

  const WorkTile& tile_;
  Lookahead ahead_;
  Memory edge_;
  std::optional<Band> band_;
};

}  // namespace giz::tiles::simd
