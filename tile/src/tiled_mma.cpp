#include "tile/src/tiled_mma.hpp"

#include <giz/tile/mainloop.hpp>

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/fragments.hpp"

namespace giz::tiles {
namespace {

/// Of the portable unit, in which a thread holds two pairs of each block.
constexpr int block_columns = 8, sums_in_block = 4;

}  // namespace

const MatrixUnit* find_unit(const Target& target, DType dtype, Units among) {
  for (const MatrixUnit& unit : target.matrix_units)
    if (unit.input == dtype && size_of(dtype) == 2 && (among == Units::all || !unit.reads_shared)) return &unit;
  return nullptr;
}

TiledMma::TiledMma(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const Value& consumer, Runs runs)
    : tiling_(tiling),
      sums_(tiling.swapped ? k.accumulator(unit, tiling.part_columns, tiling.part_rows)
                           : k.accumulator(unit, tiling.part_rows, tiling.part_columns)) {
  const auto [down, across] = divide(divide(consumer, tiling.parts()).second, tiling.columns / tiling.part_columns);
  const Value row = sums_.row(0), column = sums_.column(0);
  layout_ = {.consumer = consumer,
             .part_row = down * tiling.part_rows,
             .part_column = across * tiling.part_columns,
             .row = tiling.swapped ? column : row,
             .column = tiling.swapped ? row : column,
             .offsets = {},
             .run_length = tiling.swapped ? 1 : adjacent_sums(sums_)};
  for (int element = 0; element < sums_.elements(); element += layout_.run_length) {
    const TilePosition offset = sums_.offset(element);
    layout_.offsets.push_back(tiling.swapped ? TilePosition{offset.column, offset.row} : offset);
  }
  const bool is_portable = unit.layout == portable_matrix_unit(unit.input).layout && unit.columns == block_columns;
  if (runs == Runs::widened && is_portable && !tiling.swapped && tiling.part_columns >= 4 * block_columns) widen(k);
}

/// Of two blocks side by side, an even thread takes its own and its neighbour's pair in the first, and that neighbour
/// both in the second.
void TiledMma::widen(Builder& k) {
  const Value odd = k.thread() & 1;
  is_odd_ = odd == 1;
  layout_.column = layout_.column + odd * (block_columns - layout_.run_length);
  layout_.run_length *= 2;
  std::erase_if(layout_.offsets, [](TilePosition offset) { return offset.column % (2 * block_columns) != 0; });
}

Tile TiledMma::own_rows(const Tile& left) const {
  return left.slice(layout_.part_row, 0, tiling_.part_rows, left.columns());
}

void TiledMma::multiply(const Tile& left, const Tile& right, const Operand& keep) const {
  const Tile rows = own_rows(left),
             columns = right.slice(layout_.part_column, 0, tiling_.part_columns, right.columns());
  tiling_.swapped ? sums_.multiply(columns, rows.transposed(), keep) : sums_.multiply(rows, columns.transposed(), keep);
}

void TiledMma::multiply(const Tile& left, const Value& right, const Operand& keep) const {
  sums_.multiply(right, own_rows(left).transposed(), keep);
}

std::vector<Value> TiledMma::runs() const {
  const Value sums = sums_.get();
  std::vector<Value> runs;
  if (is_odd_) {
    for (int first = 0; first < sums_.elements(); first += 2 * sums_in_block) {
      for (const int pair : {first, first + 2}) {
        const Value near = extract(sums, pair, 2), far = extract(sums, pair + sums_in_block, 2);
        const Value traded = shuffle_xor(select(*is_odd_, near, far), 1), low = select(*is_odd_, traded, near);
        runs.push_back(pack({low, select(*is_odd_, far, traded)}));
      }
    }
    return runs;
  }
  for (int first = 0; first < sums_.elements(); first += layout_.run_length)
    runs.push_back(extract(sums, first, layout_.run_length));
  return runs;
}

}  // namespace giz::tiles
