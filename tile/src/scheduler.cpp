#include <algorithm>
#include <giz/tile/scheduler.hpp>

#include "tile/src/support/coordinates.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

/// With tiles of 128 rows, a band is about as tall as the tiles of one wave are wide.
constexpr int band_rows = 2048;

/// Tiles that share their right operand lie one below another, and those that share the left side by side.
int cluster_rows(const Tiling& tiling) { return tiling.rows * tiling.sharers(Side::right); }
int cluster_columns(const Tiling& tiling) { return tiling.columns * tiling.sharers(Side::left); }

}  // namespace

TileScheduler::TileScheduler(Builder& k, const Tiling& tiling, Extents extents)
    : k_(k), tiling_(with_valid_tile("TileScheduler", tiling)), extents_(std::move(extents)) {}

std::int64_t TileScheduler::count_for(const Tiling& tiling, std::int64_t m, std::int64_t n, std::int64_t batches) {
  static_cast<void>(with_valid_tile("TileScheduler", tiling));
  return batches * ceil_div(m, cluster_rows(tiling)) * ceil_div(n, cluster_columns(tiling)) * tiling.cluster;
}

Value TileScheduler::count() const {
  const Value down = ceil_div(extents_.m, cluster_rows(tiling_));
  const Value in_batch = down * ceil_div(extents_.n, cluster_columns(tiling_)) * tiling_.cluster;
  return extents_.batches ? in_batch * *extents_.batches : in_batch;
}

Work TileScheduler::work(const Value& index) const {
  const int rows = cluster_rows(tiling_), columns = cluster_columns(tiling_);
  const int band_height = std::max(band_rows / rows, 1);
  const auto [cluster, rank] = divide(index, tiling_.cluster);
  const Value down = ceil_div(extents_.m, rows), across = ceil_div(extents_.n, columns);
  const Value in_batch = down * across, batch = quotient(cluster, in_batch), place = cluster - batch * in_batch;
  const Value band_top = quotient(place, across * band_height) * band_height;
  const Value height = min(down - band_top, band_height), in_band = place - band_top * across;
  const Value column = quotient(in_band, height), row = band_top + (in_band - column * height);

  const bool is_stacked = tiling_.multicast == Side::right;
  const Value zero = k_.constant(DType::i32, 0);
  return {.batch = batch,
          .row = is_stacked ? row * rows + rank * tiling_.rows : row * rows,
          .column = is_stacked ? column * columns : column * columns + rank * tiling_.columns,
          .k_begin = zero,
          .k_end = extents_.k,
          .split = zero};
}

SplitKScheduler::SplitKScheduler(std::reference_wrapper<const Scheduler> tiles, Value k_begin, Value k_end,
                                 const Value& steps)
    : tiles_(tiles), k_begin_(std::move(k_begin)), k_end_(std::move(k_end)), range_(steps * tiles_.tiling().k) {}

Value SplitKScheduler::count() const {
  const Value splits = quotient(k_end_ - k_begin_ - 1, range_) + 1;
  return tiles_.count() * splits;
}

/// The tiles of one range are neighbours, since those are what share operands.
Work SplitKScheduler::work(const Value& index) const {
  const Value tiles = tiles_.count(), split = quotient(index, tiles), begin = k_begin_ + split * range_;
  const Work whole = tiles_.work(index - split * tiles);
  const Value end = begin + min(range_, k_end_ - begin);
  return {whole.batch, whole.row, whole.column, begin, end, split, whole.row_end, whole.column_end};
}

SerialKScheduler::SerialKScheduler(Builder& k, std::reference_wrapper<const Scheduler> tiles, Value k_size,
                                   const Value& steps)
    : k_(k),
      tiles_(tiles),
      k_size_(std::move(k_size)),
      range_(steps * tiles_.tiling().k),
      splits_(quotient(k_size_ - 1, range_) + 1) {
  expect_tiling("SerialKScheduler", tiles_.tiling(), !tiles_.tiling().ping_pong, "no ping-pong");
}

Value SerialKScheduler::count() const {
  const Value from_own = tiles_.count() - k_.block(), own_tiles = quotient(from_own + k_.blocks() - 1, k_.blocks());
  return own_tiles * splits_ * k_.blocks();
}

Work SerialKScheduler::work(const Value& index) const {
  const Value turn = quotient(index, k_.blocks()), own_tile = quotient(turn, splits_);
  const Value split = turn - own_tile * splits_, begin = split * range_;
  const Work whole = tiles_.work(own_tile * k_.blocks() + k_.block());
  return {whole.batch, whole.row, whole.column, begin, begin + min(range_, k_size_ - begin), split};
}

StreamKScheduler::StreamKScheduler(Builder& k, const Tiling& tiling, Extents extents, const Value& steps_in_share)
    : k_(k),
      tiling_(with_valid_parts("StreamKScheduler", tiling)),
      extents_(std::move(extents)),
      steps_{ceil_div(extents_.k, tiling.k), steps_in_share},
      down_(ceil_div(extents_.m, tiling.rows)),
      first_step_(k.block() * steps_in_share) {
  expect_tiling("StreamKScheduler", tiling, tiling.cluster == 1 && !extents_.batches, "no clusters and no batches");
  const Value steps = down_ * ceil_div(extents_.n, tiling.columns) * steps_.in_tile;
  end_step_ = min(first_step_ + steps_in_share, steps);
}

Value StreamKScheduler::splits(const Steps& steps, const Value& row, const Value& column, const Value& down) {
  const Value first = (column * down + row) * steps.in_tile, first_owner = quotient(first, steps.in_share);
  return quotient(first + steps.in_tile - 1, steps.in_share) - first_owner + 1;
}

Value StreamKScheduler::count() const {
  const Value first_tile = quotient(first_step_, steps_.in_tile), last_tile = quotient(end_step_ - 1, steps_.in_tile);
  const Value tiles = select(first_step_ < end_step_, last_tile - first_tile + 1, 0);
  return tiles * k_.blocks();
}

Work StreamKScheduler::work(const Value& index) const {
  const Value turn = quotient(index, k_.blocks()), tile = quotient(first_step_, steps_.in_tile) + turn;
  const Value column = quotient(tile, down_), tile_start = tile * steps_.in_tile;
  const Value first_owner = quotient(tile_start, steps_.in_share);
  return {.batch = k_.constant(DType::i32, 0),
          .row = (tile - column * down_) * tiling_.rows,
          .column = column * tiling_.columns,
          .k_begin = max(first_step_ - tile_start, 0) * tiling_.k,
          .k_end = min(min(end_step_ - tile_start, steps_.in_tile) * tiling_.k, extents_.k),
          .split = k_.block() - first_owner};
}

GroupedScheduler::GroupedScheduler(Builder& k, const Tiling& tiling, Slabs slabs, Value n, Value k_size)
    : k_(k),
      tiling_(with_valid_tile("GroupedScheduler", tiling)),
      slabs_(std::move(slabs)),
      n_(std::move(n)),
      k_size_(std::move(k_size)) {}

/// Those of a product in which every slab is full.
TileScheduler GroupedScheduler::tiles() const {
  return {k_, tiling_, {slabs_.count() * slab_rows(tiling_), n_, k_size_}};
}

Work GroupedScheduler::work(const Value& index) const {
  const Work tile = tiles().work(index);
  const Value number = quotient(tile.row, k_.constant(DType::i32, slab_rows(tiling_))), exists = tile.batch == 0;
  const Slab slab = slabs_.at(number);
  const Value row = slab.row + (tile.row - number * slab_rows(tiling_)), k_end = select(exists, tile.k_end, 0);
  // Past the last column, nothing is read ahead either.
  const Value column = select(exists, tile.column, ceil_div(n_, tiling_.columns) * tiling_.columns);
  return {slab.batch, row, column, tile.k_begin, k_end, tile.split, select(exists, max(slab.row_end, row), row)};
}

ColumnScheduler::ColumnScheduler(Builder& k, const Tiling& tiling, std::optional<Value> m, Value n, Value k_size)
    : k_(k), tiling_(with_valid_tile("ColumnScheduler", tiling)), n_(std::move(n)), k_size_(std::move(k_size)) {
  expect_tiling("ColumnScheduler", tiling, tiling.cluster == 1, "no clusters");
  if (m) down_ = ceil_div(*m, tiling.rows);
}

Value ColumnScheduler::count() const {
  const Value across = ceil_div(n_, tiling_.columns);
  return down_ ? across * *down_ : across;
}

Work ColumnScheduler::work(const Value& index) const {
  const Value zero = k_.constant(DType::i32, 0), column = down_ ? quotient(index, *down_) : index;
  const Value row = down_ ? (index - column * *down_) * tiling_.rows : zero;
  return {zero, row, column * tiling_.columns, zero, k_size_, zero};
}

}  // namespace giz::tiles
