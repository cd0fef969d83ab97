#include "tile/src/simd/gemv.hpp"

#include "codegen/src/support/fail.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles::simd {

Gemv::Gemv(const WorkTile& tile)
    : tile_(tile),
      k_(tile.k),
      tiling_(tile.tiling),
      lanes_(tile.lanes),
      pitch_(tiling_.k + 8 * tile.in_cache_line()),
      left_(k_.shared(DType::f32, tiling_.rows * pitch_)),
      totals_(k_.shared(DType::f32, tiling_.rows * tiling_.columns)) {}

void Gemv::record() const {
  const Value rows = ceil_div(tile_.rows, tiling_.part_rows) * tiling_.part_rows;
  k_.loop(0, rows * tiling_.columns, lanes_, [&](const Value& index) { totals_.store(index, tile_.zeros); });
  tile_.for_each_step(tiling_.k, [&](const Step& step) {
    k_.loop(0, rows, 1, [&](const Value& row) { pack_left(step, row); });
    tile_.for_each_matrix([&](const Value& first) { multiply(step, first); });
  });
  if (scales_late()) redo_totals_out_of_range();
  tile_.store(tile_.zero, tile_.rows, lanes_, [&](const Value& row, const Value& column) {
    return totals_.load_vector(row * tiling_.columns + column, lanes_);
  });
  tile_.product.epilogue.end();
}

void Gemv::redo_totals_out_of_range() const {
  const Variable zeros_or_nans = k_.variable(tile_.zeros);
  k_.loop(0, tile_.rows * tiling_.columns, lanes_, [&](const Value& index) {
    zeros_or_nans.set(fma(totals_.load_vector(index, lanes_), tile_.zeros, zeros_or_nans));
  });
  k_.when(folded(zeros_or_nans.get(), operator+) != 0, [&] {
    tile_.for_each_matrix([&](const Value& first) {
      k_.loop(0, tile_.rows * tile_.columns, 1, [&](const Value& at) {
        const Value row = at / tile_.columns, column = first + at % tile_.columns;
        const Value index = row * tiling_.columns + column;
        k_.when(totals_.load(index) * 0 != 0,
                [&] { totals_.store(index, plain_dot(tile_.left_row(row), tile_.right_row(first, column))); });
      });
    });
  });
}

Value Gemv::plain_dot(const Row& left, const Row& right) const {
  const int piece = tile_.product.left.major() == Major::k ? lanes_ : 1;
  const Variable sums = k_.variable(tile_.zeros);
  tile_.for_each_step(tiling_.k, [&](const Step& step) {
    k_.loop(0, step.length, lanes_, [&](const Value& at) {
      const Value elements = vector_of(lanes_ / piece, [&](int next) {
        return cast(read_run(tile_.product.left, left, step, at + next, piece, false), DType::f32);
      });
      sums.set(fma(elements, cast(read_run(tile_.product.right, right, step, at, lanes_, false), DType::f32), sums));
    });
  });
  return folded(sums.get(), operator+);
}

void Gemv::read_left(const Step& step, const Value& row,
                     const std::function<void(const Value&, const Value&)>& take) const {
  const Source& source = tile_.product.left;
  const int piece = source.major() == Major::k ? lanes_ : 1;
  const Row from = tile_.left_row(min(row, tile_.rows - 1));
  for_each_run(k_, step.length, run(), [&](const Value& at, bool is_whole) {
    const auto read = [&](Operand next) {
      return cast(read_run(source, from, step, at + next, piece, is_whole), DType::f32);
    };
    if (is_whole && piece > 1) return take(at, vector_of(run() / piece, [&](int next) { return read(next * piece); }));
    // A loop through workgroup memory keeps the code of the other cases small.
    const Value place = row * pitch_ + at;
    k_.loop(0, run(), piece, [&](const Value& next) { left_.store(place + next, read(next)); });
    take(at, left_.load_vector(place, run()));
  });
}

/// The lines lie far apart, so that each goes on in memory where it stopped. Any past the edge repeat the first.
void Gemv::multiply(const Step& step, const Value& first) const {
  const Value apart = ceil_div(tile_.columns, tiling_.part_columns);
  k_.loop(0, apart, 1, [&](const Value& column) {
    std::vector<Row> lines(tiling_.part_columns);
    for (int line = 0; line < tiling_.part_columns; ++line) {
      const Value own = column + apart * line;
      lines[line] = tile_.right_row(first, first + select(own < tile_.columns, own, column));
    }
    k_.loop(0, tile_.rows, tiling_.part_rows, [&](const Value& row) {
      for (int at = 0; const Value& sums : dot(step, row, lines)) {
        add_to_totals(row + at % tiling_.part_rows, first + column + apart * (at / tiling_.part_rows),
                      folded(sums, operator+));
        ++at;
      }
    });
  });
}

void Gemv::add_to_totals(const Value& row, const Value& column, const Value& sums) const {
  const Value index = row * tiling_.columns + column;
  totals_.store(index, totals_.load_vector(index, sums.elements()) + sums);
}

}  // namespace giz::tiles::simd

void giz::tiles::simd_gemv(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product) {
  const simd::WorkTile tile = simd::WorkTile::begin("simd_gemv", k, target, tiling, product);
  expect_tiling("simd_gemv", tiling,
                tiling.part_columns > 0 && tiling.columns / 2 % tiling.part_columns == 0 && tiling.part_rows > 0 &&
                    tiling.rows % tiling.part_rows == 0,
                "parts that divide the rows, and half of the columns");
  if (tile.dtype != DType::f32) throw_usage("simd_gemv takes no f64. Use simd_skinny.");
  const auto* const source = dynamic_cast<const BlockSource*>(&product.right);
  if (source != nullptr && simd_gemv_takes_levels(source->blocks().format()) &&
      source->blocks().format().group <= tiling.k)
    return simd::multiply_levels(tile, target, *source);
  if (product.left.dtype() == DType::i8) throw_usage("simd_gemv takes i8 only with levels. Use simd_bytes.");
  simd::multiply_floats(tile);
}

bool giz::tiles::simd_gemv_takes_levels(const BlockFormat& format) {
  return format.bits != 0 && format.scaling != Scaling::blocks && is_power_of_two(format.group) &&
         format.group >= format.in_word() && format.group <= 32 * simd_chunk;
}
