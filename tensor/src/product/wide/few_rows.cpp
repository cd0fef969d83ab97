// The product kernel for a few rows, whose speed is that of reading the right operand once.
//
// That operand is walked in its own order, a few long lines at a time. A block of it stays in registers while the rows'
// sums pass by from the first-level cache.
#include "tensor/src/kernels/processor.hpp"
#include "tensor/src/product/wide/kernels.hpp"
#include "tensor/src/product/wide/operands.hpp"
#include "tile/src/support/variables.hpp"

namespace giz::tensor::product::wide {
namespace {

constexpr int lines_for_one_row = 16;

Lookahead lookahead_for(const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  const bool only_streams = tiling.rows == 1 && spec.right.major == Major::mn;
  return only_streams && crowds_first_cache(target) ? Lookahead{.second = 512} : Lookahead{.first = 256};
}

class FewRowsKernel {
 public:
  FewRowsKernel(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling)
      : k_(k),
        tiling_(tiling),
        side_(block_side(target)),
        parameters_(k, spec, tiling),
        tile_(k, parameters_, spec, tiling),
        sums_(k.shared(DType::f32, tiling.rows * tiling.columns)),
        totals_(k.shared(DType::f32, tiling.rows * tiling.columns)),
        left_(k, parameters_, tile_, tiling.rows, tiling.k, side_),
        right_(k, parameters_, tile_, side_, lookahead_for(target, spec, tiling)),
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
    k_.loop(0, ceil_div(parameters_.k, tiling_.k), 1, [&](const Value& step) {
      const Value start = step * tiling_.k, depth = round_up(min(parameters_.k - start, tiling_.k), side_);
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
    const bool along_depth = parameters_.right.major == Major::k;
    if (along_depth && tiling_.rows == 1) return multiply_one_row(step);
    k_.loop(0, tile_.columns, along_depth ? side_ : tile_.full_columns, [&](const Value& band) {
      k_.loop(0, step.depth, k_chunk, [&](const Value& chunk) {
        k_.loop(chunk, min(chunk + k_chunk, step.depth), side_, [&](const Value& depth) {
          if (along_depth) return multiply_block(step, band, depth);
          k_.loop(0, tile_.columns, side_, [&](const Value& column) { multiply_block(step, column, depth); });
        });
        const Value band_end = along_depth ? band + side_ : tile_.columns;
        for_each_sum(step.offset + band, step.offset + band_end, [&](const Value& index) { close_chunk(index); });
      });
    });
  }

  // A band of columns is one chain of multiply-adds. Narrow bands go in pairs, or memory would wait for the chain.
  void multiply_one_row(const Step& step) const {
    const int bands = lines_for_one_row / side_;
    const Memory chunk_sums = k_.shared(DType::f32, tiling_.k / k_chunk * lines_for_one_row);
    const Value together = round_up(tile_.columns, side_) & -lines_for_one_row;
    k_.loop(0, together, lines_for_one_row,
            [&](const Value& column) { multiply_bands(step, column, bands, chunk_sums); });
    if (bands > 1) k_.when(together < tile_.columns, [&] { multiply_bands(step, together, 1, chunk_sums); });
  }

  // The second band is a chunk ahead, and wraps round. In step, lines a page apart would overfill a set of the cache.
  void multiply_bands(const Step& step, const Value& column, int bands, const Memory& chunk_sums) const {
    const Value row = k_.constant(DType::i32, 0), whole = step.depth & -k_chunk;
    const auto place = [&](const Value& chunk, int band) { return (chunk / k_chunk * bands + band) * side_; };
    k_.loop(0, step.depth, k_chunk, [&](const Value& chunk) {
      const Value next = chunk + k_chunk;
      const Value chunks[] = {chunk, select(next < whole, next, select(next == whole, 0, chunk))};
      const std::vector<Variable> sums = variables(k_, bands, zeros_);
      k_.loop(0, min(step.depth - chunk, k_chunk), side_, [&](const Value& in_chunk) {
        for (int band = 0; band < bands; ++band) {
          const Value depth = chunks[band] + in_chunk;
          for (int at = 0; const Value& weights : right_.read(step.first, column + band * side_, step.start + depth))
            sums[band].set(fma(left_.at(row, 0, depth, at++), weights, sums[band]));
        }
      });
      for (int band = 0; band < bands; ++band) chunk_sums.store_vector(place(chunks[band], band), sums[band]);
    });
    k_.loop(0, step.depth, k_chunk, [&](const Value& chunk) {
      for (int band = 0; band < bands; ++band)
        add_to_totals(sum_index(row, step.offset + column + band * side_),
                      chunk_sums.load_vector(place(chunk, band), side_));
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

  void add_to_totals(const Value& index, const Value& sums) const {
    totals_.store_vector(index, totals_.load_vector(index, side_) + sums);
  }

  void close_chunk(const Value& index) const {
    add_to_totals(index, sums_.load_vector(index, side_));
    sums_.store_vector(index, zeros_);
  }

  Builder& k_;
  Tiling tiling_;
  int side_;
  KernelParameters parameters_;
  Tile tile_;
  Memory sums_, totals_;  // Of the running chunk, and of those before it.
  LeftStrip left_;
  RightBlocks right_;
  Value rows_, zeros_;
};

}  // namespace

void record_few_rows(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  FewRowsKernel(k, target, spec, tiling).record();
}

}  // namespace giz::tensor::product::wide
