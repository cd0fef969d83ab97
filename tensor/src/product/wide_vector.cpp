// Products for processors: workgroups of one thread that use wide vectors. This file sizes their tiles.
#include <algorithm>
#include <bit>
#include <tuple>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/kernels/processor.hpp"
#include "tensor/src/product/family.hpp"
#include "tensor/src/product/wide/kernels.hpp"
#include "tensor/src/product/wide/operands.hpp"

namespace giz::tensor::product {
namespace {

constexpr int few_rows = 16;
constexpr std::int64_t least_shared_bytes = std::int64_t{4} << 20;

/// Three quarters of the registers hold sums, two to a row. The panels take up to all of the second-level cache.
std::vector<Tiling> packed_tilings(const Target& target) {
  const int part_rows = target.vector_registers / 8 * 3, part_columns = std::max(target.vector_bytes / 2, 8);
  const auto fitting = static_cast<unsigned>(target.l2_bytes / (k_chunk * size_of(DType::f32)));
  const int widest = std::clamp(static_cast<int>(std::bit_floor(fitting)), 256, 512);
  // Two chunks in a pass halve the trips to the totals, where the caches have room for a strip and panels so deep.
  const int stages = target.l1_bytes >= 48 << 10 && target.l2_bytes >= 2 << 20 ? 2 : 1;
  std::vector<Tiling> tilings;
  for (const int rows : {1024, 256, 64})
    for (int columns = widest; columns >= 64; columns /= 2)
      tilings.push_back({rows, columns, k_chunk, part_rows, part_columns, stages});
  return tilings;
}

/// A tile is long in the direction of the right operand's lines, which lets them stream.
std::vector<Tiling> few_rows_tilings(const Target& target, const KernelSpec& spec, std::int64_t m) {
  const int rows = m == 1 ? 1 : few_rows, depth = spec.right.major == Major::k ? 16 * k_chunk : k_chunk;
  std::vector<Tiling> tilings;
  for (int columns = spec.right.major == Major::k ? 512 : 4096; columns >= 32; columns /= 2)
    tilings.push_back({rows, columns, depth, std::min(rows, 4), wide::block_side(target)});
  return tilings;
}

/// A rough time in multiply-adds, for rounds of tiles. Reading an element costs some tens of them.
double cost_of(const Tiling& tiling, const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  constexpr double reading = 24, waking_threads = 1 << 20;
  const std::int64_t workgroups = count_tiles(spec, tiling, sizes);
  const auto rows = static_cast<double>(std::min<std::int64_t>(tiling.rows, sizes.m));
  const auto columns = static_cast<double>(std::min<std::int64_t>(tiling.columns, sizes.n * spec.epilogue.matrices));
  // Cores are shared, or of different kinds, so some of the last tile's time is spent waiting for the slowest.
  const double straggling = target.compute_units > 1 ? 0.25 : 0;
  const double rounds = static_cast<double>(giz::ceil_div(workgroups, target.compute_units)) + straggling;
  // With few rows nothing hides the wait at the start of each line.
  const double starting = sizes.m <= few_rows && spec.right.major == Major::mn ? 512 : 0;
  const double tile_cost = static_cast<double>(sizes.k) * (rows * columns + reading * (rows + columns + starting));
  return rounds * tile_cost + (workgroups > 1 ? waking_threads : 0);
}

Candidates candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  std::vector<Tiling> tilings = sizes.m <= few_rows ? few_rows_tilings(target, spec, sizes.m) : packed_tilings(target);
  const auto cost = [&](const Tiling& tiling) { return cost_of(tiling, target, spec, sizes); };
  // Ties go to the largest tile, so that all small products share one kernel.
  std::ranges::sort(tilings, {},
                    [&](const Tiling& tiling) { return std::tuple(cost(tiling), -tiling.rows, -tiling.columns); });
  tilings.resize(3);
  // The last is never timed, and lets tests reach the passes that suit other processors.
  if (sizes.m > few_rows) tilings.back().stages = tilings.back().stages == 1 ? 2 : 1;
  // The runner-up is timed only where it may win, and where the product is long enough to repay a compilation.
  constexpr double long_enough = 1 << 27;
  const bool is_close = cost(tilings[0]) > long_enough && cost(tilings[1]) < 1.1 * cost(tilings[0]);
  return {std::move(tilings), is_close ? 2U : 1U};
}

bool suits(const Target& target, DType /*dtype*/) {
  return target.vector_bytes >= 16 && target.vector_bytes <= 64 && target.vector_registers >= 8 &&
         target.shared_bytes >= least_shared_bytes;
}

Program build(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  Builder k(name, 1, target);
  (tiling.rows <= few_rows ? wide::record_few_rows : wide::record_packed)(k, target, spec, tiling);
  return k.finish();
}

/// Enough tiles that the threads end together, and no more, since each tile copies the left operand.
Candidates dot_candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  constexpr int depth = 8192, narrowest = 32, lines = 4;
  const int widest = spec.right.major == Major::k ? 512 : 1024, tiles_for_each = spec.right.major == Major::k ? 8 : 1;
  Tiling tiling = {most_dot_rows, widest, depth, 1, lines};
  while (tiling.columns > narrowest && count_tiles(spec, tiling, sizes) < tiles_for_each * target.compute_units)
    tiling.columns /= 2;
  if (target.vector_bytes < 64) return {{tiling}, 1};
  Tiling sparing = tiling;
  sparing.stages = 2;
  sparing.part_columns = 2 * lines;
  // A timing would find the weights in a cache, and so cannot choose between the two.
  return {crowds_first_cache(target) ? std::vector{sparing, tiling} : std::vector{tiling, sparing}, 1};
}

bool suits_dots(const Target& target, DType dtype) { return dtype != DType::f32 && suits(target, dtype); }

Program build_dots(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  Builder k(name, 1, target);
  wide::record_dots(k, target, spec, tiling);
  return k.finish();
}

}  // namespace

const Family wide_vector_family = {.name = "wide",
                                   .revision = 3,
                                   .exact = true,
                                   .loading = Loading::in_place,
                                   .persistent = false,
                                   .suits = suits,
                                   .build = build,
                                   .candidates = candidates};

const Family wide_dot_family = {.name = "dots",
                                .revision = 2,
                                .exact = false,
                                .loading = Loading::in_place,
                                .persistent = false,
                                .suits = suits_dots,
                                .build = build_dots,
                                .candidates = dot_candidates};

}  // namespace giz::tensor::product
