// Mainloops for a few rows, which take as long as reading the right operand does. A workgroup's threads share out K
// (sliced-K), and their sums meet in workgroup memory. Run a workgroup for each piece of work.
#pragma once

#include <giz/target.hpp>
#include <giz/tile/block_format.hpp>
#include <giz/tile/epilogue.hpp>

namespace giz::tiles {

template <std::derived_from<Source> Right = Source>
struct GemvProduct {
  const Scheduler& scheduler;
  const Source& left;
  const Right& right;
  const Epilogue& epilogue;
  /// Whether the right operand has an interleave, whose run is then half of the tile's columns.
  bool is_interleaved = false;
};

/// A team of threads takes each part, and each member so many `terms` of a step. The size of a team decides the bits.
/// Unless the scheduler reads buffers, the first stages are read before `await_grid`, from early inputs.
void gemv(Builder& k, const Target& target, const Tiling& tiling, int terms, const GemvProduct<>& product);
[[nodiscard]] int gemv_threads(const Tiling& tiling, int terms);

/// Each subgroup takes a slice of a step, and decodes it into the registers of a unit that `chains` and has the
/// portable layout. Tiles have up to 8 rows, and groups are multiples of 16. The number of slices decides the bits. It
/// reads early as `gemv` does.
void mma_gemv(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const GemvProduct<BlockSource>& product);
/// The length of a slice, and the threads for a step of whole ones.
[[nodiscard]] int mma_gemv_slice(const BlockFormat& format);
[[nodiscard]] int mma_gemv_threads(const Tiling& tiling, const BlockFormat& format);

/// It has the bits of `simt` with the same `chunk`, of which a step is whole ones. A thread takes one chunk of a part,
/// and parts have one column.
void ordered_gemv(Builder& k, const Tiling& tiling, int chunk, const GemvProduct<>& product);
[[nodiscard]] int ordered_gemv_threads(const Tiling& tiling);
[[nodiscard]] std::int64_t ordered_gemv_shared_bytes(const Tiling& tiling, int chunk);

}  // namespace giz::tiles
