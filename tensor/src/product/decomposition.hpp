// The host's side of cutting K: the workspace, and the shares of stream-K.
#pragma once

#include <giz/target.hpp>

#include <algorithm>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/product/spec.hpp"

namespace giz::tensor::product {

/// The workgroups that cover the output once.
[[nodiscard]] inline std::int64_t count_tiles(const KernelSpec& spec, const Tiling& tiling, const Sizes& sizes) {
  return tiles::TileScheduler::count_for(tiling, sizes.m, sizes.n * spec.epilogue.matrices, sizes.batches);
}

[[nodiscard]] inline std::int64_t largest_workspace(const Target& target) {
  return std::min<std::int64_t>(256 << 20, target.max_buffer_bytes);
}

/// What the sums of one range of K take, and how many of those a workspace may hold.
[[nodiscard]] inline std::int64_t bytes_of_sums(const KernelSpec& spec, const Sizes& sizes) {
  return tiles::PartialSums::elements_for(1, sizes.m, sizes.n, sizes.batches, spec.epilogue.matrices) *
         size_of(tiles::sum_dtype(spec.dtype));
}
[[nodiscard]] inline std::int64_t sums_that_fit(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  return largest_workspace(target) / bytes_of_sums(spec, sizes);
}

/// Equal shares for one wave of workgroups.
struct Stream {
  Stream(const Target& target, const KernelSpec& spec, const Tiling& tiling, const Sizes& sizes)
      : steps_in_tile(ceil_div(sizes.k, tiling.k)),
        steps(count_tiles(spec, tiling, sizes) * steps_in_tile),
        steps_in_share(ceil_div(steps, std::int64_t{target.compute_units} * tiling.resident)) {}

  [[nodiscard]] std::int64_t workgroups() const { return ceil_div(steps, steps_in_share); }
  [[nodiscard]] std::int64_t most_splits() const { return ceil_div(steps_in_tile - 1, steps_in_share) + 1; }

  std::int64_t steps_in_tile, steps, steps_in_share;
};

}  // namespace giz::tensor::product
