// Mainloops for processors. A workgroup is one thread that multiplies in SIMD registers, in the `sum_dtype`; run one
// for each piece of work. Each records the whole body of a kernel, for a tile whose columns and step are powers of two.
#pragma once

#include <giz/tile/epilogue.hpp>
#include <giz/tile/source.hpp>

namespace giz::tiles {

/// The parts of a product on a processor. Rows are located as they are needed, and the epilogue's `begin` is called for
/// each run of outputs.
struct SimdProduct {
  const Scheduler& scheduler;
  const Source &left, &right;
  const Epilogue& epilogue;
  /// Both sources cover them. `n` counts the columns of one interleaved matrix.
  Extents extents;
  /// That of the right source and the epilogue. Its run is half of the tile's columns.
  Interleave interleave = {};
};

/// Whether the target has the vector registers and the workgroup memory for these mainloops.
[[nodiscard]] bool has_simd(const Target& target);
/// The sums in the vectors that they work on, for operands of that dtype: one register, or two narrow ones.
[[nodiscard]] int simd_lanes(const Target& target, DType dtype = DType::f32);

/// In the next two, a sum is one chain for each so much of K, and those are added from +0 in turn. A step is whole
/// chunks.
inline constexpr int simd_chunk = 256;

/// For many rows, as in BLIS: `stages` steps of the right operand are packed into panels, and a micro-kernel keeps one
/// part's sums in registers. A part has a multiple of 3 rows, and is whole vectors wide.
void simd_packed(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product);

/// For a few rows: the right operand is read once and never packed, and meets `part_rows` rows at a time.
void simd_skinny(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product);

/// For one row or very few, and no f64: `part_columns` dot products at a time, with K across the lanes. The lanes and
/// the step decide the order of additions. With two `stages`, weights that are far ahead wait in the second cache. Of a
/// right BlockSource of 4-bit or 8-bit integers, whose groups are powers of two, it multiplies the levels, and applies
/// scales and biases to the sums.
void simd_gemv(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product);

}  // namespace giz::tiles
