// Mainloops for processors. A workgroup is one thread that multiplies in SIMD registers, in the `sum_dtype`; run one
// for each piece of work. Each records the whole body of a kernel, for a tile whose columns and step are powers of two.
#pragma once

#include <giz/tile/block_format.hpp>
#include <giz/tile/epilogue.hpp>
#include <giz/tile/scales.hpp>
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
  /// Those of an i8 left operand that change along K.
  std::optional<Promotion::Scales> left_scales = {};
};

/// An i8 left operand is multiplied by `dot_bytes`. It is K-major, and K and its groups are multiples of this.
inline constexpr int simd_byte_span = 32;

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

/// For two operands of bf16 or of i8, by a unit of Target::memory_units, whose shape is the part's. `stages` steps of
/// the left operand are packed, and meet one step of the right one at a time. A sum is one chain through K, whatever
/// the tiling. Sums of i8 are i32 until they are stored, and take no `left_scales`.
void simd_mma(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product);
/// Its unit for that dtype, or null.
[[nodiscard]] const MatrixUnit* simd_unit(const Target& target, DType dtype);

/// For a few rows: the right operand is read once and never packed, and meets `part_rows` rows at a time.
void simd_skinny(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product);

/// For one row or very few, and no f64: `part_columns` dot products at a time, with K across the lanes. The lanes and
/// the step decide the order of additions. With two `stages`, weights that are far ahead wait in the second cache.
void simd_gemv(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product);
/// Whether it multiplies a right BlockSource's levels, and applies scales and biases to the sums. An i8 left operand
/// needs that.
[[nodiscard]] bool simd_gemv_takes_levels(const BlockFormat& format);

/// For more rows of i8 and a right BlockSource. A sum is one chain through the spans, whatever the tiling.
void simd_bytes(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product);
[[nodiscard]] bool simd_bytes_takes(const BlockFormat& format);

}  // namespace giz::tiles
