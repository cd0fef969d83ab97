// Products by fused multiply-adds, in the reference order: their tilings, and the parts that they are made of.
#include <algorithm>

#include "tensor/src/product/family.hpp"
#include "tensor/src/product/parameters.hpp"

namespace giz::tensor::product {
namespace {

/// As many as leave each thread the registers for its part, and for the step that is on its way.
int fitting_workgroups(const KernelSpec& spec, const Tiling& tiling) {
  constexpr int most = 8;
  const int part = tiling.part_rows * tiling.part_columns;
  const bool is_heavy =
      part > 64 || spec.dtype == DType::f64 || spec.format.bits != 0 || (!spec.is_aligned() && tiling.k > 16);
  const bool is_light =
      part <= 32 && spec.splits_k() && spec.is_aligned() && spec.left.major == Major::k && spec.right.major == Major::k;
  return std::min((is_heavy ? 256 : is_light ? 512 : 384) / tiling.parts(), most);
}

std::vector<Tiling> simt_tilings(const Target& target, const KernelSpec& spec) {
  std::vector<Tiling> tilings = {{128, 128, 16, 8, 8, 2}, {64, 128, 16, 8, 8, 2}, {128, 64, 16, 8, 8, 2},
                                 {64, 64, 16, 4, 8, 2},   {32, 128, 16, 4, 8, 2}, {16, 128, 32, 4, 4, 2},
                                 {32, 32, 32, 4, 4, 2},   {16, 32, 32, 4, 4, 2}};
  if (spec.epilogue.matrices > 1) tilings.push_back({16, 64, 16, 4, 8, 2});
  // Where several workgroups' totals fit workgroup memory, they leave their registers to larger parts and more threads.
  if (target.shared_bytes >= std::int64_t{162} * 1024) {
    tilings.front() = {128, 128, 8, 8, 16, 2};
    for (Tiling& tiling : tilings) tiling.resident = fitting_workgroups(spec, tiling);
  } else {
    // Beside totals in registers, these have room for only a short step on its way.
    tilings[1].k = tilings[2].k = 8;
    if (spec.left.major == Major::mn && spec.right.major == Major::mn) tilings[6].k = 16;
    if (spec.dtype == DType::f64) tilings[7].k = 16;
  }
  std::erase_if(tilings, [&](const Tiling& tiling) {
    const bool has_long_fetches = !spec.is_aligned() && (tiling.rows + tiling.columns) * tiling.k > 40 * tiling.parts();
    const bool spills = spec.dtype == DType::f64 && (tiling.part_rows * tiling.part_columns > 32 || has_long_fetches);
    return spills || tiling.parts() > target.max_threads || tiling.part_columns < 4 * spec.epilogue.matrices ||
           tiles::simt_shared_bytes(tiling, !spec.splits_k(), spec.dtype) > target.shared_bytes;
  });
  return tilings;
}

TileCost simt_cost(const Target& /*target*/, const KernelSpec& spec, const Tiling& tiling) {
  const int sums = tiling.rows * tiling.columns, read = tiling.parts() * (tiling.part_rows + tiling.part_columns);
  const double adding_chunks = spec.splits_k() ? 1 : 1.29;
  return {.per_k = (sums / 436.0 + read / 156.0) * adding_chunks,
          .latency_per_k = 230.0 / tiling.k + 0.73 * tiling.part_rows * tiling.part_columns,
          .per_tile = 1480 + sums / 25.0,
          .resident = fitting_workgroups(spec, tiling)};
}

Program build_simt(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  const int run = tiling.columns / 2;
  Builder k(name, tiling.parts(), target);
  const KernelParameters parameters(k, spec, tiling);
  const tiles::Source& left = parameters.left_source();
  const std::unique_ptr<tiles::Source> right = parameters.right_source(run);
  // A range of a split K is one chunk.
  tiles::simt(k, tiling,
              {parameters.scheduler(), left, *right, *parameters.direct_epilogue(run), spec.splits_k() ? 0 : k_chunk});
  return k.finish();
}

constexpr int small_batched_threads = 128;

std::vector<Tiling> small_batched_tilings(const Target& target, const KernelSpec& spec) {
  if (spec.epilogue.matrices > 1 || target.max_threads < small_batched_threads) return {};
  return {{1, 4, 4, 1, 4}, {4, 4, 4, 4, 4}};
}

TileCost small_batched_cost(const Target& /*target*/, const KernelSpec& /*spec*/, const Tiling& tiling) {
  return {.per_k = (tiling.rows + tiling.columns) / 42.0, .latency_per_k = 110, .per_tile = 490, .resident = 1024};
}

Program build_small_batched(const Target& target, const KernelSpec& spec, const Tiling& tiling,
                            const std::string& name) {
  Builder k(name, small_batched_threads, target);
  const KernelParameters parameters(k, spec, tiling);
  const tiles::Source& left = parameters.left_source();
  const std::unique_ptr<tiles::Source> right = parameters.right_source(0);
  tiles::small_batched(k, tiling, {parameters.scheduler(), left, *right, *parameters.direct_epilogue(0)});
  return k.finish();
}

}  // namespace

const Family small_batched_family = {.name = "small_batched",
                                     .exact = true,
                                     .loading = Loading::threads,
                                     .tiles_in_workgroup = small_batched_threads,
                                     .suits = [](const Target&, const KernelSpec&) { return true; },
                                     .build = build_small_batched,
                                     .tilings = small_batched_tilings,
                                     .cost = small_batched_cost};

const Family simt_family = {.name = "simt",
                            .exact = true,
                            .loading = Loading::threads,
                            .suits = [](const Target&, const KernelSpec&) { return true; },
                            .build = build_simt,
                            .tilings = simt_tilings,
                            .cost = simt_cost};

}  // namespace giz::tensor::product
