// Index arithmetic whose sizes are parameters of the kernel.
#pragma once

#include <giz/tile/divisor.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace giz::tensor {

using tiles::Divisor;

/// i32 if it can count to `reach` and a generous tile beyond, else i64.
[[nodiscard]] constexpr DType index_dtype(std::int64_t reach) {
  return reach <= INT32_MAX - (1 << 20) ? DType::i32 : DType::i64;
}

/// The coordinates of a place in a row-major grid, from the sizes of every axis but the first.
[[nodiscard]] inline std::vector<Value> coordinates_of(const Value& place, const std::vector<Divisor>& sizes) {
  std::vector<Value> coordinates(sizes.size() + 1, place);
  for (std::size_t axis = sizes.size(); axis > 0; --axis) {
    coordinates[axis - 1] = sizes[axis - 1].quotient(coordinates[axis]);
    coordinates[axis] = coordinates[axis] - coordinates[axis - 1] * sizes[axis - 1].size();
  }
  return coordinates;
}

/// The workgroups to run for `tiles` pieces of work. Where a device has fewer, for_each_tile gives each several.
[[nodiscard]] inline std::int64_t blocks_for(const Target& target, std::int64_t tiles) {
  return std::min({tiles, target.max_blocks, std::int64_t{1} << 30});
}

/// Runs `body(tile)` for this workgroup's share of the tiles, which are counted in the dtype of `tiles`.
template <class F>
void for_each_tile(Builder& k, const Value& tiles, F body) {
  const Value first = cast(k.block(), tiles.dtype());
  k.loop(first, tiles, cast(k.blocks(), tiles.dtype()), body);
}

}  // namespace giz::tensor
