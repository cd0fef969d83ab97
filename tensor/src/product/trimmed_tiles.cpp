#include "tensor/src/product/trimmed_tiles.hpp"

#include "codegen/src/support/integers.hpp"
#include "tile/src/support/coordinates.hpp"

namespace giz::tensor::product {

std::int64_t Trim::count_tiles(const KernelSpec& spec, const Sizes& sizes) const {
  return sizes.batches * giz::ceil_div(sizes.m, rows) * giz::ceil_div(sizes.n * spec.epilogue.matrices, columns);
}

TrimmedScheduler::TrimmedScheduler(Builder& k, const Tiling& tiling, tiles::Extents extents, Value rows, Value columns)
    : k_(k),
      tiling_(tiling),
      extents_(std::move(extents)),
      rows_(std::move(rows)),
      columns_(std::move(columns)),
      down_(quotient(extents_.m - 1, rows_) + 1),
      in_batch_(down_ * (quotient(extents_.n - 1, columns_) + 1)) {}

Value TrimmedScheduler::count() const { return extents_.batches ? in_batch_ * *extents_.batches : in_batch_; }

tiles::Work TrimmedScheduler::work(const Value& index) const {
  const Value zero = k_.constant(DType::i32, 0), batch = quotient(index, in_batch_), place = index - batch * in_batch_;
  const Value across = quotient(place, down_), row = (place - across * down_) * rows_, column = across * columns_;
  return {.batch = batch,
          .row = row,
          .column = column,
          .k_begin = zero,
          .k_end = extents_.k,
          .split = zero,
          .row_end = min(row + rows_, extents_.m),
          .column_end = column + columns_};
}

}  // namespace giz::tensor::product
