#include <algorithm>
#include <giz/tile/loader.hpp>
#include <numeric>

#include "codegen/src/support/fail.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {

/// A box is one panel wide, and lies in one sharer's share and in one interleaved matrix.
TmaLoader::Box TmaLoader::box_for(DType dtype, Major major, Interleave interleave, const Tiling& tiling, Side side) {
  const int rows = std::gcd(tiling.extent(side) / tiling.sharers(side), interleave.run);
  if (major == Major::k) return {rows, SharedStages::panel_for(dtype, tiling.k)};
  return {SharedStages::panel_for(dtype, rows), tiling.k};
}

bool TmaLoader::fits(DType dtype, Major major, Interleave interleave, const Tiling& tiling, Side side) {
  constexpr int swizzled_rows = 8, longest_side = 256;
  const Box box = box_for(dtype, major, interleave, with_valid_tile("TmaLoader", tiling), side);
  const auto [shorter, longer] = std::minmax(box.rows, box.k);
  return shorter > 0 && longer <= longest_side && (major == Major::k ? box.rows : box.k) % swizzled_rows == 0 &&
         tiling.extent(side) % (box.rows * tiling.sharers(side)) == 0;
}

TmaLoader::Box TmaLoader::checked_box() const {
  const DType dtype = matrix_.memory.dtype();
  if (matrix_.alignment != widest_alignment || matrix_.gather)
    throw_usage("TmaLoader: the matrix is gathered, or not aligned to 16 bytes. Use a CopyLoader or a RegisterLoader.");
  expect_tiling("TmaLoader", tiling(), fits(dtype, matrix_.major, matrix_.interleave, tiling(), side()),
                "boxes of up to 256 elements a side, in multiples of 8 rows and 32 bytes");
  return box_for(dtype, matrix_.major, matrix_.interleave, tiling(), side());
}

TmaLoader::TmaLoader(Builder& k, Matrix matrix, const Tiling& tiling, Side side)
    : Loader(tiling, side),
      k_(k),
      matrix_(std::move(matrix)),
      box_(checked_box()),
      stages_(k, matrix_.memory.dtype(), matrix_.major, tiling, side, matrix_.major == Major::k ? box_.k : box_.rows) {
  std::vector<Operand> sizes, strides;
  std::vector<int> box;
  if (const std::optional<Batches>& batches = matrix_.batches) {
    sizes = {batches->outer.size, batches->inner.size};
    strides = {batches->outer.stride, batches->inner.stride};
    box = {1, 1};
  }
  const bool is_k_major = matrix_.major == Major::k;
  sizes.insert(sizes.end(), {is_k_major ? matrix_.rows : matrix_.k, is_k_major ? matrix_.k : matrix_.rows});
  box.insert(box.end(), {is_k_major ? box_.rows : box_.k, is_k_major ? box_.k : box_.rows});
  strides.emplace_back(matrix_.pitch);
  view_ = k.tiled_view(matrix_.memory, sizes, strides, box, stages_.swizzle());
}

std::int64_t TmaLoader::tma_bytes() const {
  return size_of(matrix_.memory.dtype()) * tiling().extent(side()) * tiling().k;
}

Loader::LoadStep TmaLoader::begin(const Work& work, const Producers& producers) const {
  /// A row of boxes that this workgroup loads.
  struct Strip {
    Value in_tile, in_matrix;
    std::vector<Operand> batch = {};
  };
  const int sharers = tiling().sharers(side());
  const Value own_start = (k_.block() & (sharers - 1)) * box_.rows;
  std::vector<Strip> strips;
  for (int first = 0; first < tiling().extent(side()); first += sharers * box_.rows) {
    const Value in_tile = own_start + first, row = work.start(side()) + in_tile;
    Strip& strip = strips.emplace_back(Strip{in_tile, matrix_.interleave.place(row)});
    if (!matrix_.batches && matrix_.interleave.matrices() == 1) continue;
    const auto [outer, inner] = matrix_.batch_place(work.batch, matrix_.interleave.matrix(row));
    strip.batch = {outer, inner};
  }

  return [this, strips, sharers, full = producers.full](const Value& k_index, const Value& stage) {
    const Tile to = tile(stage);
    const bool is_k_major = matrix_.major == Major::k;
    for (const Strip& strip : strips) {
      for (int along = 0; along < tiling().k; along += box_.k) {
        const Value k_start = k_index + along;
        std::vector<Operand> corner = strip.batch;
        corner.insert(corner.end(), {is_k_major ? strip.in_matrix : k_start, is_k_major ? k_start : strip.in_matrix});
        view_.tensor_load(to.memory(), to.index(strip.in_tile, along), corner, full, stage,
                          sharers > 1 ? Delivery::cluster : Delivery::workgroup);
      }
    }
  };
}

}  // namespace giz::tiles
