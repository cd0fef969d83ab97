// The GEMV mainloop, less its dot products. With K across the lanes it needs no transpose, and so keeps up with memory.
#pragma once

#include <giz/tile/block_format.hpp>

#include "tile/src/simd/work_tile.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles::simd {

class Gemv {
 public:
  virtual ~Gemv() = default;
  void record() const;

 protected:
  explicit Gemv(const WorkTile& tile);

  /// The elements of K that go together. It is a power of two.
  [[nodiscard]] virtual int run() const = 0;
  /// Puts a step of a left row in `left_`.
  virtual void pack_left(const Step& step, const Value& row) const = 0;
  /// Lanes that add up to a product, for each of a part's lines, which are rows of the right operand, and in each for
  /// the part's left rows from `row` on.
  [[nodiscard]] virtual std::vector<Value> dot(const Step& step, const Value& row,
                                               const std::vector<Row>& lines) const = 0;
  /// Adds the step's products with the matrix that starts at column `first` to the totals.
  virtual void multiply(const Step& step, const Value& first) const;
  /// Whether `dot` may leave the range of f32 where the products themselves do not.
  [[nodiscard]] virtual bool scales_late() const { return false; }

  /// Hands `take` each run of a left row in turn: how far into the step it starts, and its elements in f32.
  void read_left(const Step& step, const Value& row, const std::function<void(const Value&, const Value&)>& take) const;
  void add_to_totals(const Value& row, const Value& column, const Value& sums) const;
  /// The sums of a part, and the place of one among them.
  [[nodiscard]] int in_part() const { return tiling_.part_rows * tiling_.part_columns; }
  [[nodiscard]] int sum_of(int row, int line) const { return line * tiling_.part_rows + row; }
  [[nodiscard]] bool spares_first_cache() const { return tiling_.stages == 2; }

  const WorkTile& tile_;
  Builder& k_;
  Tiling tiling_;
  int lanes_;
  /// Of the rows of `left_`. Some cache lines more than a step keep them out of each other's cache sets.
  int pitch_;
  Memory left_;

 private:
  void redo_totals_out_of_range() const;
  [[nodiscard]] Value plain_dot(const Row& left, const Row& right) const;

  Memory totals_;
};

/// The two kinds of Gemv.
void multiply_floats(const WorkTile& tile);
void multiply_levels(const WorkTile& tile, const Target& target, const BlockSource& right);

}  // namespace giz::tiles::simd
