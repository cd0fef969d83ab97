// What an attention kernel's code depends on, and the mainloops that can write it.
#pragma once

#include <giz/kernel.hpp>

#include <memory>
#include <optional>
#include <string>

namespace giz::tensor {
class Expression;
using SharedExpression = std::shared_ptr<const Expression>;
}  // namespace giz::tensor

namespace giz::tensor::attention {

/// Kernels read a head in runs of this many elements. Those of an 8-bit cache are whole pairs of runs.
inline constexpr int run_length = 8;
inline constexpr int most_key_columns = 576, most_value_columns = 512;
/// The most sums that a tile keeps for a row. Wider values are cut into parts, which each work out the same weights.
inline constexpr int most_sums = 256;
/// Batches, heads, rows and keys are counted in i32, with room to spare. Addresses are i64.
inline constexpr std::int64_t longest_axis = std::int64_t{1} << 30;

/// Where the keys are split, each row leaves a record of f32 for each split: its unscaled sums, then the peak and the
/// total weight, padded to a whole run.
inline constexpr int record_tail = run_length;

/// What tells where the batches' queries, or their keys, end.
enum class Extent : std::uint8_t { whole, lengths, offsets };

struct Variant {
  DType dtype = DType::f32, cache_dtype = dtype;
  /// The result ends in 16 bits, and may come from matrix units and the hardware's approximations.
  bool fast = false;

  Extent queries = Extent::whole, keys = Extent::whole;
  /// With pages: so many aligned keys always share one. Otherwise 0.
  int page_run = 0;

  bool has_window = false;
  /// The packed masks with bits, and whether the bias has one without.
  int bit_masks = 0;
  bool bias_has_cells = false;

  bool has_soft_cap = false, has_bias = false, has_key_scales = false, has_value_scales = false;
  SharedExpression score = {};
  /// The score function reads a table for each key.
  bool looks_up_keys = false;
  /// As tiles::ScoreMod::defers.
  bool defers_scale = false;
  /// That of the sinks, if there are any.
  std::optional<DType> sink_dtype = {};

  [[nodiscard]] bool is_ragged() const { return queries == Extent::offsets; }
  /// Whether scores need more than their range and arithmetic on constants, and so more registers.
  [[nodiscard]] bool has_score_inputs() const { return bit_masks > 0 || has_bias || score != nullptr; }
  auto operator<=>(const Variant&) const = default;
};

/// The queries of all the heads that share one head of keys are that head's rows, query by query. So a block of keys is
/// read once for the whole group, and a single query still fills several rows.
struct Sizes {
  std::int64_t batches = 0, heads = 0, key_heads = 0;
  /// The most that a batch can have.
  std::int64_t queries = 0, keys = 0;
  /// What a batch has on average, and of its keys the most that a window leaves.
  std::int64_t usual_queries = 0, usual_keys = 0;
  int depth = 0, value_depth = 0;
  /// Whatever decides a row's bits may depend on the depths and the dtypes alone.
  bool batch_invariant = false;

  [[nodiscard]] std::int64_t group() const { return heads / key_heads; }
  [[nodiscard]] std::int64_t rows() const { return usual_queries * group(); }
  [[nodiscard]] int column_parts() const { return value_depth > most_sums ? 2 : 1; }
  [[nodiscard]] int part_depth() const { return value_depth / column_parts(); }
};

/// Workgroups that fill a large GPU. It is fixed, since the size of the device must not decide the bits.
inline constexpr std::int64_t full_wave = 128;

[[nodiscard]] inline bool has_unequal_keys(const Variant& variant, const Sizes& sizes) {
  return variant.keys != Extent::whole && sizes.batches > 1;
}

/// A workgroup takes a tile of `rows` rows, and walks their keys `keys` at a time.
struct Tiling {
  int threads = 0, rows = 0, keys = 0;
  /// The most columns of a key, and of each of a value's parts.
  int width = 0, value_width = 0, column_parts = 1;
  /// The blocks that workgroup memory holds, where they pass through it.
  int stages = 1;
  /// Teams that each take a slice of every block, and join their sums at the end.
  int key_parts = 1;

  /// Above 0, workgroups are persistent and so many fit a compute unit. Tiles then have one head, and are never split.
  int resident = 0;
  /// For those: the tiles of queries that workgroup memory holds, and what TMA moves besides them.
  int query_stages = 1;
  bool tma_loads = false, tma_stores = false;

  [[nodiscard]] bool is_persistent() const { return resident > 0; }
  auto operator<=>(const Tiling&) const = default;
};

struct Parameters;

struct Mainloop {
  const char* name;
  /// Nothing if it does not suit. The answer decides the result's bits, so it ignores Target::compute_units.
  std::optional<Tiling> (*tiling)(const Target& target, const Variant& variant, const Sizes& sizes);
  void (*record)(const Parameters& p);
};

extern const Mainloop warp_specialized_mainloop, multistage_mainloop, simd_gemv_mainloop, simd_mainloop, simt_mainloop,
    gemv_mainloop;

}  // namespace giz::tensor::attention
