#include "tile/src/simd/work_tile.hpp"

#include <algorithm>
#include <giz/tile/block_format.hpp>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "tile/src/support/vectors.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {

bool has_simd(const Target& target) {
  return target.vector_bytes >= 16 && target.vector_bytes <= 64 && target.vector_registers >= 8 &&
         target.shared_bytes >= std::int64_t{4} << 20;
}

int simd_lanes(const Target& target, DType dtype) {
  return std::max(target.vector_bytes, 32) / static_cast<int>(size_of(sum_dtype(dtype)));
}

namespace simd {

WorkTile WorkTile::begin(std::string_view mainloop, Builder& k, const Target& target, const Tiling& tiling,
                         const SimdProduct& product) {
  if (!has_simd(target)) throw_usage("{}: the target is not a processor with SIMD registers. Use simt.", mainloop);
  expect_threads(mainloop, k, 1);
  expect_agreement(mainloop, with_valid_tile(mainloop, tiling), product.scheduler, product.epilogue);
  const Interleave interleave = product.interleave;
  expect_tiling(mainloop, tiling, tiling.cluster == 1 && is_power_of_two(tiling.columns) && tiling.columns >= 32,
                "no clusters, and columns that are a power of two, from 32");
  expect_tiling(mainloop, tiling, is_power_of_two(tiling.k) && tiling.k >= simd_chunk && tiling.k <= 32 * simd_chunk,
                "a step of K that is a power of two, from 256 to 8192");
  expect_tiling(mainloop, tiling, interleave.run == 0 || interleave.run == tiling.columns / 2,
                "twice as many columns as the interleave's run");
  const bool has_spans = product.left.dtype() == DType::i8 && product.left.major() == Major::k;
  if ((product.left.dtype() == DType::i8 && !has_spans) ||
      (product.left_scales && (!has_spans || product.left_scales->group % simd_byte_span != 0))) {
    throw_usage("{}: a left operand of i8 must be K-major. Only that has scales, for multiples of {} columns.",
                mainloop, simd_byte_span);
  }

  k.await_grid();
  const DType dtype = sum_dtype(product.left.dtype());
  const int lanes = simd_lanes(target, dtype);
  const Work work = product.scheduler.work(k.block());
  const Value inside = max(product.extents.n - interleave.place(work.column), 0);
  const Value own = work.column_end ? min(inside, *work.column_end - work.column) : inside;
  return {.k = k,
          .product = product,
          .tiling = tiling,
          .dtype = dtype,
          .lanes = lanes,
          .work = work,
          .rows = min(work.row_end.value_or(product.extents.m) - work.row, tiling.rows),
          .columns = min(own, tiling.columns / interleave.matrices()),
          .zero = k.constant(DType::i32, 0),
          .zeros = splat(k.constant(dtype, 0), lanes)};
}

WorkTile::ScaleAt WorkTile::left_scales(const Value& row) const {
  if (!product.left_scales) return [this](const Value&) { return k.constant(DType::f32, 1); };
  const Promotion::Scales& scales = *product.left_scales;
  return [&scales, first = scales.matrix.start(zero, work.row + row)](const Value& k_index) {
    return scales.matrix.memory.load(first + cast(cast(k_index, DType::u32) / scales.group, DType::i32));
  };
}

/// Where rows are evenly spaced, the batch and the interleave are worked out once, for the first.
Row WorkTile::right_row(const Value& first, const Value& column) const {
  const auto* const blocks = dynamic_cast<const BlockSource*>(&product.right);
  const Matrix* const matrix = blocks != nullptr ? &blocks->rows() : matrix_of(product.right);
  if (matrix == nullptr) return product.right.locate(work.batch, work.column + column);
  const Row top = matrix->locate(work.batch, work.column + first);
  return {top.number + (column - first), top.start + matrix->row_offset(column - first)};
}

void WorkTile::for_each_step(int length, const std::function<void(const Step&)>& body) const {
  k.loop(work.k_begin, max(work.k_end, work.k_begin + 1), length,
         [&](const Value& first) { body({first, min(work.k_end - first, length)}); });
}

void WorkTile::store(const Value& first_row, const Value& count, int width,
                     const std::function<Value(const Value&, const Value&)>& sums) const {
  std::vector<TilePosition> offsets(1);
  if (product.interleave.run != 0) offsets.push_back({0, static_cast<std::int16_t>(product.interleave.run)});
  k.loop(0, count, 1, [&](const Value& row) {
    k.loop(0, columns, width, [&](const Value& column) {
      std::vector<Value> runs(offsets.size());
      std::ranges::transform(offsets, runs.begin(), [&](TilePosition at) { return sums(row, column + at.column); });
      product.epilogue.begin(work, {zero, first_row, zero, row, column, offsets, width})(runs);
    });
  });
}

void for_each_run(Builder& k, const Value& length, int run, const std::function<void(const Value&, bool)>& body) {
  const Value whole = length & -run;
  k.loop(0, whole, run, [&](const Value& at) { body(at, true); });
  k.when(whole < length, [&] { body(whole, false); });
}

/// In each round, two lines that are `distance` apart trade half of their elements. Processors shuffle fastest inside
/// groups of four, so whole groups move first, and two rounds of interleaving then turn each 4 x 4 square round. As
/// variables, the rounds stay apart, and each is one shuffle of two vectors.
void transpose(const std::vector<Variable>& lines) {
  constexpr int group = 4;
  const int side = static_cast<int>(lines.size());
  for (int distance = side / 2; distance > 0; distance /= 2) {
    for (int upper = 0; upper < side; ++upper) {
      if ((upper & distance) != 0) continue;
      const Value pair[] = {lines[upper].get(), lines[upper + distance].get()};
      for (const int half : {0, 1}) {
        lines[upper + half * distance].set(vector_of(side, [&](int at) {
          return distance >= group ? extract(pair[at / distance % 2], (at & ~distance) + half * distance)
                                   : extract(pair[at % 2], at - at % group + 2 * half + at % group / 2);
        }));
      }
    }
  }
}

const Matrix* matrix_of(const Source& source) {
  const auto* const dense = dynamic_cast<const DenseSource*>(&source);
  return dense != nullptr ? &dense->matrix() : nullptr;
}

Value read_run(const Source& source, const Row& row, const Step& step, const Value& at, int count, bool is_inside,
               Lookahead ahead) {
  const Matrix* const matrix = matrix_of(source);
  if (!is_inside || matrix == nullptr) return source.load(row, step.begin + at, count);
  const Value index = step.index(*matrix, row, at);
  ahead.prefetch(matrix->memory, index);
  return matrix->memory.load_vector(index, count, Alignment::element);
}

}  // namespace simd
}  // namespace giz::tiles
