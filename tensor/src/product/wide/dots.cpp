// The product kernel for up to four rows of 16-bit floats. With K across the vector it needs no transpose, and so keeps
// up with memory.
#include "tensor/src/product/wide/dot_products.hpp"
#include "tensor/src/product/wide/kernels.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::product::wide {
namespace {

void copy_left(const DotFrame& dots, const DotProducts& products, const Value& start, const Value& depth) {
  Builder& k = dots.k;
  const Matrix& left = dots.parameters.left;
  const Corner& corner = dots.tile.corner;
  const Value batch_start = dots.parameters.first_of(left, corner.batch),
              first = batch_start + left.row_offset(corner.row);
  const int length = products.run();
  const auto read = [&](const Value& row, const Value& at) {
    if (left.major == Major::k)
      return cast(load_up_to(k, left.memory, left.index(first, row, start + at), length, depth - at), DType::f32);
    const Value place = row * dots.tiling.k + at;
    k.loop(0, length, 1, [&](const Value& next) {
      const Value element = left.memory.load(left.index(first, row, start + at + next), at + next < depth, 0);
      dots.left.store(place + next, cast(element, DType::f32));
    });
    return dots.left.load_vector(place, length);
  };
  k.loop(0, dots.tile.rows, 1, [&](const Value& row) {
    k.loop(0, depth, length, [&](const Value& at) { products.take_left(row, at, read(row, at)); });
  });
}

}  // namespace

Value every(const Value& vector, int stride, int first) {
  return vector_of(vector.elements() / stride, [&](int at) { return extract(vector, first + at * stride); });
}

Value sum_of(Value vector) {
  for (int half = vector.elements() / 2; half > 0; half /= 2) {
    const Value low = extract(vector, 0, half);
    vector = low + extract(vector, half, half);
  }
  return vector;
}

void DotFrame::add_to_total(const DotStep& step, const Value& row, const Value& column, const Value& sums) const {
  const Value index = row * tiling.columns + step.offset + column;
  totals.store_vector(index, totals.load_vector(index, sums.elements()) + sums);
}

void DotFrame::for_each_lines(
    const DotStep& step,
    const std::function<std::vector<Value>(const Value&, const std::vector<Value>&)>& multiply) const {
  const Value apart = ceil_div(tile.columns, tiling.part_columns);
  k.loop(0, apart, 1, [&](const Value& column) {
    std::vector<Value> columns(tiling.part_columns);
    for (int line = 0; Value & outer : columns)
      outer = tile.corner.column + min(column + apart * line++, tile.columns - 1);
    k.loop(0, tile.rows, 1, [&](const Value& row) {
      for (int line = 0; const Value& sums : multiply(row, columns))
        add_to_total(step, row, column + apart * line++, sum_of(sums));
    });
  });
}

void record_dots(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  const KernelParameters parameters(k, spec, tiling);
  const Tile tile(k, parameters, spec, tiling);
  const int side = block_side(target);
  const Memory left = k.shared(DType::f32, tiling.rows * tiling.k);
  const Memory totals = k.shared(DType::f32, tiling.rows * tiling.columns);
  const DotFrame dots = {k, target, parameters, tile, spec, tiling, side, left, totals};
  std::unique_ptr<DotProducts> products = level_dots(dots);
  if (!products) products = float_dots(dots);

  k.await_grid();
  k.loop(0, tile.rows * tiling.columns, side,
         [&](const Value& index) { totals.store_vector(index, splat(k.constant(DType::f32, 0), side)); });
  k.loop(0, ceil_div(parameters.k, tiling.k), 1, [&](const Value& index) {
    const Value start = index * tiling.k, depth = min(parameters.k - start, tiling.k);
    copy_left(dots, *products, start, depth);
    tile.for_each_half(
        [&](const Value& first, const Value& offset) { products->multiply({start, depth, first, offset}); });
  });
  tile.store(k.constant(DType::i32, 0), tile.rows, side, [&](const Value& row, const Value& column) {
    return totals.load_vector(row * tiling.columns + column, side);
  });
}

}  // namespace giz::tensor::product::wide
