// The mainloop for batches of small matrices. A thread has a tile to itself, so a workgroup holds many products, and
// the cache does what workgroup memory would.
#include <giz/tile/mainloop.hpp>

#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

/// A thread's rows of an operand.
class OwnRows {
 public:
  OwnRows(const Source& source, const Tiling& tiling, Side side, const Work& work)
      : source_(source), extent_(tiling.extent(side)), step_(tiling.k) {
    for (int row = 0; row < (source.major() == Major::k ? extent_ : 1); ++row)
      rows_.push_back(source.locate(work.batch, work.start(side) + row));
  }

  /// For each k of a step, the widened vector of the rows' elements.
  [[nodiscard]] std::vector<Value> load(const Value& k_index) const {
    std::vector<Value> lines, factors;
    if (source_.major() == Major::k)
      for (const Row& row : rows_) lines.push_back(source_.load(row, k_index, step_));
    for (int at = 0; at < step_; ++at) {
      const Value across = lines.empty() ? source_.load(rows_.front(), k_index + at, extent_)
                                         : vector_of(extent_, [&](int row) { return extract(lines[row], at); });
      factors.push_back(cast(across, sum_dtype(across.dtype())));
    }
    return factors;
  }

 private:
  const Source& source_;
  int extent_, step_;
  std::vector<Row> rows_;
};

void multiply_own_tile(Builder& k, const Tiling& tiling, const SimtProduct& product, const Work& work) {
  const Value zero = k.constant(DType::i32, 0);
  SumLayout layout = {zero, zero, zero, zero, zero, {}, tiling.columns};
  for (int row = 0; row < tiling.rows; ++row) layout.offsets.push_back({static_cast<std::int16_t>(row), 0});
  const Epilogue::Store store = product.epilogue.begin(work, layout);
  const OwnRows left(product.left, tiling, Side::left, work), right(product.right, tiling, Side::right, work);

  const Value zeros = splat(k.constant(sum_dtype(product.left.dtype()), 0), tiling.columns);
  const std::vector<Variable> sums = variables(k, tiling.rows, zeros);
  k.loop(work.k_begin, work.k_end, tiling.k, [&](const Value& k_index) {
    const std::vector<Value> lefts = left.load(k_index), rights = right.load(k_index);
    for (int at = 0; at < tiling.k; ++at) {
      for (int row = 0; const Variable& sum : sums) {
        const Value factor = extract(lefts[at], row++);
        sum.set(fma(factor, rights[at], sum));
      }
    }
  });
  // As the sum of one chunk, which is added to +0.
  std::vector<Value> runs = values_of(sums);
  for (Value& run : runs) run = run + 0;
  store(runs);
}

}  // namespace

void small_batched(Builder& k, const Tiling& tiling, const SimtProduct& product) {
  const auto is_short = [](int length) { return is_power_of_two(length) && length <= 8; };
  expect_tiling("small_batched", tiling,
                is_short(tiling.rows) && is_short(tiling.columns) && is_short(tiling.k) && product.chunk == 0,
                "sides and a step of 1, 2, 4 or 8, and no chunks");
  expect_agreement("small_batched", tiling, product.scheduler, product.epilogue);
  k.set_resident_blocks(tiling.resident);
  k.await_grid();
  const Value index = k.global_index();
  k.when(index < product.scheduler.count(),
         [&] { multiply_own_tile(k, tiling, product, product.scheduler.work(index)); });
  product.epilogue.end();
}

}  // namespace giz::tiles
