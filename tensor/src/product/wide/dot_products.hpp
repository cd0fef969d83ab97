// The ways in which a few rows of the left operand meet the right one, with K across the vector.
#pragma once

#include <memory>

#include "tensor/src/product/wide/operands.hpp"

namespace giz::tensor::product::wide {

/// A step of K: its start and length, and for one half of the right operand its `first` and where its totals start.
struct DotStep {
  Value start, depth, first, offset;
};

/// What every way works with.
struct DotFrame {
  Builder& k;
  const Target& target;
  const KernelParameters& parameters;
  const Tile& tile;
  const KernelSpec& spec;
  Tiling tiling;
  int side;
  /// [rows, depth] of f32, arranged as the way likes, and [rows, columns].
  Memory left, totals;

  [[nodiscard]] bool spares_first_cache() const { return tiling.stages == 2; }
  void add_to_total(const DotStep& step, const Value& row, const Value& column, const Value& sums) const;
  /// Adds to the totals what `multiply(row, columns)` gives: a vector of partial sums for each of a few columns of the
  /// right operand. They lie far apart, so that each goes on in memory where it stopped. Any past the edge repeat the
  /// last.
  void for_each_lines(const DotStep& step,
                      const std::function<std::vector<Value>(const Value&, const std::vector<Value>&)>& multiply) const;
};

class DotProducts {
 public:
  virtual ~DotProducts() = default;

  /// The elements of K that one access reads. It is a power of two.
  [[nodiscard]] virtual int run() const = 0;
  /// Puts a run of a row, which starts `at` elements into the step, in `left`. Runs come in their order.
  virtual void take_left(const Value& row, const Value& at, const Value& run) const = 0;
  /// Adds the step's products to the tile's totals.
  virtual void multiply(const DotStep& step) const = 0;
};

/// Takes any right operand. All its layouts give the same bits.
[[nodiscard]] std::unique_ptr<DotProducts> float_dots(const DotFrame& dots);
/// Null unless the weight is quantized in groups that suit.
[[nodiscard]] std::unique_ptr<DotProducts> level_dots(const DotFrame& dots);

/// Every `stride`-th element of a vector, from `first`.
[[nodiscard]] Value every(const Value& vector, int stride, int first);
/// The sum of a vector's elements, as a tree that adds its halves.
[[nodiscard]] Value sum_of(Value vector);

}  // namespace giz::tensor::product::wide
