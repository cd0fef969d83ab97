#include "tensor/src/product/schedule.hpp"

#include <algorithm>
#include <bit>

namespace giz::tensor::product {

KernelSpec Schedule::spec_for(const KernelSpec& whole) const {
  KernelSpec spec = whole;
  if (copies.left) spec.left = {*copies.left};
  if (copies.right) {
    spec.right = {*copies.right};
    spec.format = {};
  }
  spec.decomposition = decomposition;
  spec.trimmed = family->trim != nullptr && !spec.grouped;
  if (spec.splits_k()) spec.epilogue = {.result = tiles::sum_dtype(spec.dtype), .matrices = whole.epilogue.matrices};
  return spec;
}

/// It reads as rows, columns, stages, cluster and flags, such as 128'0256'04'2'1. Before that stand the copies and, for
/// the cost model's tilings, the step and residents; and a K that goes to a workspace is negative.
std::int64_t Schedule::number() const {
  const std::int64_t copied = (copies.left ? 1 : 0) + (copies.right ? 2 : 0);
  const std::int64_t lead = copied * 100000 + (family->cost != nullptr ? tiling.k * 10 + tiling.resident : 0);
  const std::int64_t tile = (lead * 10000 + tiling.rows) * 10000 + tiling.columns;
  const int flags =
      1 + (tiling.ping_pong ? 1 : 0) + (tiling.swapped ? 2 : 0) + (tiling.multicast == Side::left ? 4 : 0);
  const std::int64_t digits = ((tile * 100 + tiling.stages) * 10 + tiling.cluster) * 10 + flags;
  return decomposition == Decomposition::split_k || decomposition == Decomposition::stream_k ? -digits : digits;
}

namespace {

/// From there on a processor's other mainloops are faster, though they transpose a K-major operand, as weights are.
int most_dot_rows(const Target& target, const KernelSpec& spec, RightKind right) {
  if (spec.dtype == DType::i8) return 1;
  if (right != RightKind::weight) return 4;
  const int without_tiles = spec.format.bits != 0 ? 12 : most_simd_gemv_rows;
  return has_simd_tiles(target) && simd_mma_family.suits(target, spec) ? without_tiles / 2 : without_tiles;
}

/// TMA cannot read a dense right operand along such an N, and a few rows do not pay for a copy. Over a long K, one
/// producer's narrow loads then lose to those of all threads.
constexpr int most_ragged_rows = 32;
bool is_long_and_ragged(const KernelSpec& spec, const Sizes& sizes) {
  constexpr int least_bytes_along_k = 4096;
  const std::int64_t size = size_of(spec.dtype);
  return size > 1 && sizes.n * size % tiles::widest_alignment != 0 && sizes.k * size >= least_bytes_along_k;
}

}  // namespace

const Family& choose_family(const Target& target, const KernelSpec& spec, Modes modes, RightKind right,
                            const Sizes& sizes) {
  constexpr int most_gemv_rows = 4, columns_in_workgroup = 4, longest_k = 32768, least_mma_group = 16;
  // The families for a few rows have bits of their own.
  const auto has_up_to = [&](int rows) { return sizes.m <= rows && !modes.batch_invariant; };
  const bool takes_tf32 = modes.tf32 && !spec.computes_right() && !has_up_to(most_gemv_rows);
  const bool in_order = modes.exact || (spec.dtype == DType::f32 && !takes_tf32);
  const auto takes = [&](const Family& family) { return (family.exact || !in_order) && family.suits(target, spec); };
  if (sizes.k == 0) return takes(simd_family) ? simd_family : simt_family;
  if (has_up_to(most_dot_rows(target, spec, right)) && takes(simd_gemv_family)) return simd_gemv_family;
  if (takes(simd_mma_family)) return simd_mma_family;
  if (takes(simd_bytes_family)) return simd_bytes_family;
  if (takes(simd_family)) return simd_family;
  const bool specializes = takes(warp_specialized_family);
  // They do not split K between workgroups, and so need enough columns or a short K.
  const bool fills_device = sizes.batches * sizes.n >= std::int64_t{columns_in_workgroup} * target.compute_units;
  if (right == RightKind::weight && sizes.k >= k_chunk && (fills_device || sizes.k <= longest_k)) {
    const bool has_mma_groups = spec.format.bits != 0 && spec.format.group % least_mma_group == 0;
    if (has_mma_groups && has_up_to(specializes ? 8 : 64) && takes(mma_gemv_family)) return mma_gemv_family;
    if (has_up_to(most_gemv_rows) && takes(gemv_family)) return gemv_family;
  }
  // A matrix unit's smallest tile would be mostly empty.
  constexpr int smallest_unit_work = 16 * 16 * 16, longest_small_side = 32;
  const bool is_small =
      std::max({sizes.m, sizes.n, sizes.k}) <= longest_small_side && sizes.m * sizes.n * sizes.k <= smallest_unit_work;
  if (right == RightKind::matrix && sizes.batches > 1 && is_small && !modes.batch_invariant) return simt_family;
  if (right == RightKind::matrix && has_up_to(most_ragged_rows) && is_long_and_ragged(spec, sizes) &&
      takes(multistage_family))
    return multistage_family;
  if (specializes) return warp_specialized_family;
  return takes(multistage_family) ? multistage_family : simt_family;
}

Sizes buckets_of(const Sizes& sizes) {
  const auto bucket_of = [](std::int64_t size) {
    const auto power = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
    return size <= power / 4 * 3 ? power / 4 * 3 : power;
  };
  return {bucket_of(sizes.batches), bucket_of(sizes.m), bucket_of(sizes.n), bucket_of(sizes.k)};
}

Sizes rounded_for(const Target& target, const Sizes& sizes) {
  if (target.is_processor()) return buckets_of(sizes);
  constexpr int finest_side = 8, finest_step = 64;
  const auto rounded = [](std::int64_t size, int multiple) {
    return size < multiple ? size : round_up(size, multiple);
  };
  return {sizes.batches, rounded(sizes.m, finest_side), rounded(sizes.n, finest_side), rounded(sizes.k, finest_step)};
}

}  // namespace giz::tensor::product
