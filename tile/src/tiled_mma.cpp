#include "tile/src/tiled_mma.hpp"

#include <memory>

#include "tile/src/span_scales.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/fragments.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

/// Of the portable unit, in which a thread holds two pairs of each block.
constexpr int block_columns = 8, sums_in_block = 4;

/// A part as the unit sees it.
int unit_side_rows(const Tiling& tiling) { return tiling.swapped ? tiling.part_columns : tiling.part_rows; }
int unit_side_columns(const Tiling& tiling) { return tiling.swapped ? tiling.part_rows : tiling.part_columns; }

}  // namespace

const MatrixUnit* find_unit(const Target& target, DType left, DType right, Units among) {
  for (const MatrixUnit& unit : target.matrix_units)
    if (unit.input == left && unit.right_input == right && (among == Units::all || !unit.reads_shared)) return &unit;
  return nullptr;
}

const MatrixUnit* find_unit(const Target& target, DType dtype, Units among) {
  return find_unit(target, dtype, dtype, among);
}

TiledMma::TiledMma(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const Value& consumer,
                   std::optional<Promotion> promotion, Runs runs)
    : k_(k),
      tiling_(tiling),
      promotion_(std::move(promotion)),
      strip_rows_(promotion_ && unit.reads_shared ? unit.rows : unit_side_rows(tiling)),
      sums_(k.accumulator(unit, strip_rows_, unit_side_columns(tiling))) {
  const int strips = unit_side_rows(tiling) / strip_rows_;
  if (promotion_) {
    expect_tiling("Promotion", tiling,
                  tiling.k % Promotion::span == 0 && !tiling.ping_pong && unit_side_rows(tiling) % strip_rows_ == 0,
                  "a step of whole spans, parts of whole blocks, and no ping-pong");
    totals_ = variables(k, strips, splat(k.constant(DType::f32, 0), sums_.elements()));
  }
  const auto [down, across] = divide(divide(consumer, tiling.parts()).second, tiling.columns / tiling.part_columns);
  const Value row = sums_.row(0), column = sums_.column(0);
  held_ = {.consumer = consumer,
           .part_row = down * tiling.part_rows,
           .part_column = across * tiling.part_columns,
           .row = tiling.swapped ? column : row,
           .column = tiling.swapped ? row : column,
           .offsets = {}};
  layout_ = held_;
  layout_.run_length = tiling.swapped ? 1 : adjacent_sums(sums_);
  for (int element = 0; element < strips * sums_.elements(); ++element) {
    const TilePosition offset = unit.position(0, element, unit_side_columns(tiling));
    held_.offsets.push_back(tiling.swapped ? TilePosition{offset.column, offset.row} : offset);
    if (element % layout_.run_length == 0) layout_.offsets.push_back(held_.offsets.back());
  }
  const bool is_portable = unit.layout == portable_matrix_unit(unit.input).layout && unit.columns == block_columns;
  const bool has_short_pairs = is_portable && unit.sum != DType::f64 && !tiling.swapped;
  if (runs == Runs::widened && has_short_pairs && tiling.part_columns >= 4 * block_columns) widen();
}

/// Of two blocks side by side, an even thread takes its own and its neighbour's pair in the first, and that neighbour
/// both in the second.
void TiledMma::widen() {
  const Value odd = k_.thread() & 1;
  is_odd_ = odd == 1;
  layout_.column = layout_.column + odd * (block_columns - layout_.run_length);
  layout_.run_length *= 2;
  std::erase_if(layout_.offsets, [](TilePosition offset) { return offset.column % (2 * block_columns) != 0; });
}

Tile TiledMma::own_rows(const Tile& left) const {
  return left.slice(layout_.part_row, 0, tiling_.part_rows, left.columns());
}

Tile TiledMma::own_columns(const Tile& right) const {
  return right.slice(layout_.part_column, 0, tiling_.part_columns, right.columns());
}

void TiledMma::multiply(const Tile& left, const Tile& right, const Operand& keep) const {
  const Tile rows = own_rows(left), columns = own_columns(right);
  tiling_.swapped ? sums_.multiply(columns, rows.transposed(), keep) : sums_.multiply(rows, columns.transposed(), keep);
}

void TiledMma::multiply(const Tile& left, const Value& right, const Operand& keep) const {
  sums_.multiply(right, own_rows(left).transposed(), keep);
}

TiledMma::PromoteStep TiledMma::begin_totals(const Work& work) const {
  for (const Variable& total : totals_) total.set(0);
  const auto scales = std::make_shared<const SpanScales>(k_, promotion_.value_or(Promotion()), tiling_, work, held_);
  return [this, scales](const Value& k_index) -> AddStep {
    return
        [this, factors = scales->take(k_index)](const Tile& left, const Tile& right) { promote(left, right, factors); };
  };
}

void TiledMma::promote(const Tile& left, const Tile& right, const std::vector<Value>& factors) const {
  constexpr int span = Promotion::span;
  const Tile first = tiling_.swapped ? own_columns(right) : own_rows(left);
  const Tile second = tiling_.swapped ? own_rows(left) : own_columns(right);
  for (int along = 0; along < tiling_.k; along += span) {
    for (int strip = 0; const Variable& total : totals_) {
      sums_.multiply(first.slice(strip * strip_rows_, along, strip_rows_, span),
                     second.slice(0, along, second.rows(), span).transposed(), false);
      k_.await_multiplies();
      const Value sums = cast(sums_.get(), DType::f32);
      const int count = sums.elements(), before = strip++ * count;
      total.set(factors.empty() ? total + sums : fma(sums, extract(factors[along / span], before, count), total));
    }
  }
}

std::vector<Value> TiledMma::runs() const {
  const Value held = promotion_ ? pack(values_of(totals_)) : sums_.get(), sums = cast(held, sum_dtype(held.dtype()));
  std::vector<Value> runs;
  if (is_odd_) {
    for (int first = 0; first < sums.elements(); first += 2 * sums_in_block) {
      for (const int pair : {first, first + 2}) {
        const Value near = extract(sums, pair, 2), far = extract(sums, pair + sums_in_block, 2);
        const Value traded = shuffle_xor(select(*is_odd_, near, far), 1), low = select(*is_odd_, traded, near);
        runs.push_back(pack({low, select(*is_odd_, far, traded)}));
      }
    }
    return runs;
  }
  for (int first = 0; first < sums.elements(); first += layout_.run_length)
    runs.push_back(extract(sums, first, layout_.run_length));
  return runs;
}

}  // namespace giz::tiles
