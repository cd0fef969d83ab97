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
  /// Puts the run of a left row that starts so far into the step in `left_`. Runs come in their order.
  virtual void take_left(const Value& row, const Value& at, const Value& values) const = 0;
  /// For each of some lines, which are rows of the right operand: lanes that add up to its product with a left row.
  [[nodiscard]] virtual std::vector<Value> dot(const Step& step, const Value& row,
                                               const std::vector<Row>& lines) const = 0;
  /// Adds the step's products with the matrix that starts at column `first` to the totals.
  virtual void multiply(const Step& step, const Value& first) const;

  void add_to_totals(const Value& row, const Value& column, const Value& sums) const;
  [[nodiscard]] bool spares_first_cache() const { return tiling_.stages == 2; }

  const WorkTile& tile_;
  Builder& k_;
  Tiling tiling_;
  int lanes_;
  Memory left_;  // As [rows, step].

 private:
  void pack_left(const Step& step) const;

  Memory totals_;
};

/// The two kinds of Gemv.
void multiply_floats(const WorkTile& tile);
void multiply_levels(const WorkTile& tile, const Target& target, const BlockSource& right);

}  // namespace giz::tiles::simd
