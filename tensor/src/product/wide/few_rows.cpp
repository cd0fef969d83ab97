// The product kernel for a few rows, whose speed is that of reading the right operand once.
//
// That operand is walked in its own order, a few long lines at a time. A block of it stays in registers while the rows'
// sums pass by from the first-level cache.
#include "tensor/src/kernels/processor.hpp"
#include "tensor/src/product/wide/kernels.hpp"
#include "tensor/src/product/wide/operands.hpp"

namespace giz::tensor::product::wide {
namespace {

Lookahead lookahead_for(const Target& target, const Form& form, const Tiling& tiling) {
  const bool only_streams = tiling.rows == 1 && form.right == Major::outer;
  return only_streams && crowds_first_cache(target) ? Lookahead{.second = 512} : Lookahead{.first = 256};
}

class FewRowsKernel {
 public:
  FewRowsKernel(Builder& k, const Target& target, const Form& form, const Tiling& tiling)
      : k_(k),
        tiling_(tiling),
        side_(block_side(target)),
        frame_(k, form, tiling),
        tile_(k, frame_, form, tiling),
        sums_(k.shared(DType::f32, tiling.rows * tiling.columns)),
        totals_(k.shared(DType::f32, tiling.rows * tiling.columns)),
        left_(k, frame_, tile_, tiling.rows, tiling.depth, side_),
        right_(k, frame_, tile_, side_, lookahead_for(target, form, tiling)),
        rows_(tiling.rows == 1 ? k.constant(DType::i32, 1) : round_up(tile_.rows, tiling.part_rows)),
        zeros_(splat(k.constant(DType::f32, 0), side_)) {}

  void record() {
    k_.await_grid();
    const Value zero = k_.constant(DType::i32, 0);
    tile_.for_each_half([&](const Value&, const Value& offset) {
      for_each_sum(offset, offset + tile_.columns, [&](const Value& index) {
        sums_.store_vector(index, zeros_);
        totals_.store_vector(index, zeros_);
      });
    });
    k_.loop(0, ceil_div(frame_.depth, tiling_.depth), 1, [&](const Value& step) {
      const Value start = step * tiling_.depth, depth = round_up(min(frame_.depth - start, tiling_.depth), side_);
      left_.copy(zero, rows_, start, depth);
      tile_.for_each_half(
          [&](const Value& first, const Value& offset) { multiply_step({start, depth, first, offset}); });
    });
    tile_.store(zero, tile_.rows, side_, [&](const Value& row, const Value& column) {
      return totals_.load_vector(sum_index(row, column), side_);
    });
  }

 private:
  /// The part of K that the left strip holds, and one half of the right operand.
  struct Step {
    Value start, depth, first, offset;
  };

  /// The sums of one block of columns lie together, as [rows, side].
  [[nodiscard]] Value sum_index(const Value& row, const Value& column) const {
    return column * tiling_.rows + row * side_;
  }

  template <class F>
  void for_each_sum(const Value& first_column, const Value& end_column, F body) const {
    k_.loop(first_column, end_column, side_, [&](const Value& column) {
      k_.loop(0, rows_, 1, [&](const Value& row) { body(sum_index(row, column)); });
    });
  }

  void multiply_step(const Step& step) const {
    const bool along_depth = frame_.right.major == Major::depth;
    if (along_depth && tiling_.rows == 1) return multiply_one_row(step);
    k_.loop(0, tile_.columns, along_depth ? side_ : tile_.full_columns, [&](const Value& band) {
      k_.loop(0, step.depth, chunk_depth, [&](const Value& chunk) {
        k_.loop(chunk, min(chunk + chunk_depth, step.depth), side_, [&](const Value& depth) {
          if (along_depth) return multiply_block(step, band, depth);
          k_.loop(0, tile_.columns, side_, [&](const Value& column) { multiply_block(step, column, depth); });
        });
        const Value band_end = along_depth ? band + side_ : tile_.columns;
        for_each_sum(step.offset + band, step.offset + band_end, [&](const Value& index) { close_chunk(index); });
      });
    });
  }

  // A single chain has no other to take turns with, so it cannot afford the trips to memory.
  void multiply_one_row(const Step& step) const {
    const Value row = k_.constant(DType::i32, 0);
    k_.loop(0, tile_.columns, side_, [&](const Value& column) {
      k_.loop(0, step.depth, chunk_depth, [&](const Value& chunk) {
        const Variable sums = k_.variable(zeros_);
        k_.loop(chunk, min(chunk + chunk_depth, step.depth), side_, [&](const Value& depth) {
          for (int at = 0; const Value& weights : right_.read(step.first, column, step.start + depth))
            sums.set(fma(left_.at(row, 0, depth, at++), weights, sums));
        });
        const Value index = sum_index(row, step.offset + column);
        totals_.store_vector(index, totals_.load_vector(index, side_) + sums);
      });
    });
  }

  // Several rows go together, so that one's multiply-add need not wait for its last.
  void multiply_block(const Step& step, const Value& column, const Value& depth) const {
    const std::vector<Value> block = right_.read(step.first, column, step.start + depth);
    k_.loop(0, rows_, tiling_.part_rows, [&](const Value& first_row) {
      const Value index = sum_index(first_row, step.offset + column);
      std::vector<Value> sums(tiling_.part_rows);
      for (int row = 0; row < tiling_.part_rows; ++row) sums[row] = sums_.load_vector(index + row * side_, side_);
      for (int at = 0; at < side_; ++at)
        for (int row = 0; row < tiling_.part_rows; ++row)
          sums[row] = fma(left_.at(first_row, row, depth, at), block[at], sums[row]);
      for (int row = 0; row < tiling_.part_rows; ++row) sums_.store_vector(index + row * side_, sums[row]);
    });
  }

  void close_chunk(const Value& index) const {
    const Value so_far = totals_.load_vector(index, side_);
    totals_.store_vector(index, so_far + sums_.load_vector(index, side_));
    sums_.store_vector(index, zeros_);
  }

  Builder& k_;
  Tiling tiling_;
  int side_;
  Frame frame_;
  Tile tile_;
  Memory sums_, totals_;  // Of the running chunk, and of those before it.
  LeftStrip left_;
  RightBlocks right_;
  Value rows_, zeros_;
};

}  // namespace

void record_few_rows(Builder& k, const Target& target, const Form& form, const Tiling& tiling) {
  FewRowsKernel(k, target, form, tiling).record();
}

}  // namespace giz::tensor::product::wide
