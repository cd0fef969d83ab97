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
  if (spec.splits_k()) spec.epilogue = {.matrices = whole.epilogue.matrices};
  return spec;
}

/// It reads as rows, columns, stages, cluster and flags, such as 128'0256'04'2'1. Before that stand the copies and, for
/// the cost model's tilings, the step and residents; and a K that is cut is negative.
std::int64_t Schedule::number() const {
  const std::int64_t copied = (copies.left ? 1 : 0) + (copies.right ? 2 : 0);
  const std::int64_t lead = copied * 100000 + (family->cost != nullptr ? tiling.k * 10 + tiling.resident : 0);
  const std::int64_t tile = (lead * 10000 + tiling.rows) * 10000 + tiling.columns;
  const int flags =
      1 + (tiling.ping_pong ? 1 : 0) + (tiling.swapped ? 2 : 0) + (tiling.multicast == Side::left ? 4 : 0);
  const std::int64_t digits = ((tile * 100 + tiling.stages) * 10 + tiling.cluster) * 10 + flags;
  return decomposition != Decomposition::data_parallel ? -digits : digits;
}

const Family& choose_family(const Target& target, DType dtype, bool exact, RightKind right, const BlockFormat& format,
                            const Sizes& sizes) {
  const auto takes = [&](const Family& family) { return (family.exact || !exact) && family.suits(target, dtype); };
  if (sizes.k == 0) return simt_family;
  if (sizes.m <= most_simd_gemv_rows && takes(simd_gemv_family)) return simd_gemv_family;
  if (takes(simd_family)) return simd_family;
  const bool is_packed = format.bits != 0;
  const bool specializes =
      takes(warp_specialized_family) && (!is_packed || decodes_in_registers(target, dtype, format));
  // The families for a few rows do not split K between workgroups, and so need enough columns or a short K.
  constexpr int most_gemv_rows = 4, columns_in_workgroup = 4, longest_k = 32768, least_mma_group = 16;
  const bool fills_device = sizes.n >= std::int64_t{columns_in_workgroup} * target.compute_units;
  if (right == RightKind::weight && sizes.k >= k_chunk && (fills_device || sizes.k <= longest_k)) {
    const int most_mma_rows = specializes ? 8 : 64;
    if (is_packed && format.group % least_mma_group == 0 && sizes.m <= most_mma_rows && takes(mma_gemv_family))
      return mma_gemv_family;
    if (sizes.m <= most_gemv_rows && takes(gemv_family)) return gemv_family;
  }
  // A matrix unit's smallest tile would be mostly empty.
  constexpr int smallest_unit_work = 16 * 16 * 16, longest_small_side = 32;
  const bool is_small =
      std::max({sizes.m, sizes.n, sizes.k}) <= longest_small_side && sizes.m * sizes.n * sizes.k <= smallest_unit_work;
  if (sizes.batches > 1 && is_small) return simt_family;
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
  if (target.vector_bytes != 0) return buckets_of(sizes);
  constexpr int finest_side = 8, finest_step = 64;
  const auto rounded = [](std::int64_t size, int multiple) {
    return size < multiple ? size : round_up(size, multiple);
  };
  return {sizes.batches, rounded(sizes.m, finest_side), rounded(sizes.n, finest_side), rounded(sizes.k, finest_step)};
}

}  // namespace giz::tensor::product
