// Products on a processor: their tilings, and the parts that they are made of.
#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/product/family.hpp"
#include "tensor/src/product/parameters.hpp"
#include "tile/src/support/lookahead.hpp"

namespace giz::tensor::product {
namespace {

constexpr int skinny_rows = 16, few_cores = 4;
/// Where a quantized weight is read for a few rows, so much of each line at a time keeps up with memory.
constexpr int streaming_step = 2048;
/// In multiply-adds, as all costs here.
constexpr double reading = 24, waking_threads = 1 << 20;
static_assert(tiles::simd_chunk == k_chunk);

/// Three quarters of the registers hold sums, two to a row. The panels take up to all of the second-level cache.
std::vector<Tiling> packed_tilings(const Target& target, const KernelSpec& spec) {
  const int words = spec.dtype == DType::f64 ? 2 : 1;
  const int part_rows = target.vector_registers / 8 * 3, part_columns = std::max(target.vector_bytes / 2, 8) / words;
  const auto fitting = static_cast<unsigned>(target.l2_bytes / (k_chunk * size_of(DType::f32)));
  const int widest = std::clamp(static_cast<int>(std::bit_floor(fitting)), 256, 512) / words;
  // Two chunks at once halve the trips to the totals, where the caches have room for a strip and panels so long.
  const int stages = target.l1_bytes >= 48 << 10 && target.l2_bytes >= 2 << 20 ? 2 : 1;
  std::vector<Tiling> tilings;
  for (int rows = 1024; rows >= 64; rows /= 4)
    for (int columns = widest; columns >= 64; columns /= 2)
      tilings.push_back({rows, columns, k_chunk, part_rows, part_columns, stages});
  return tilings;
}

/// A tile is long in the direction of the right operand's lines, which lets them stream.
std::vector<Tiling> skinny_tilings(const Target& target, const KernelSpec& spec, std::int64_t m) {
  const int rows = m == 1 ? 1 : skinny_rows, step = spec.right.major == Major::k ? 16 * k_chunk : k_chunk;
  std::vector<Tiling> tilings;
  for (int columns = spec.right.major == Major::k ? 512 : 4096; columns >= 32; columns /= 2)
    tilings.push_back({rows, columns, step, std::min(rows, 4), tiles::simd_lanes(target, spec.dtype)});
  return tilings;
}

Trim untrimmed(const Tiling& tiling) { return {tiling.rows, tiling.columns}; }

/// A rough time for rounds of tiles. A unit multiplies so many times as fast as the vectors.
double simd_cost(const Trim& tile, const Target& target, const KernelSpec& spec, const Sizes& sizes,
                 double speedup = 1) {
  const std::int64_t workgroups = tile.count_tiles(spec, sizes);
  const auto rows = static_cast<double>(std::min(tile.rows, sizes.m));
  const auto columns = static_cast<double>(std::min(tile.columns, sizes.n * spec.epilogue.matrices));
  // With few rows nothing hides the wait at the start of each line.
  const bool streams_lines = sizes.m <= skinny_rows && spec.right.major == Major::mn;
  // Cores are shared, or of different kinds, so some of the last tile's time is spent waiting for the slowest. A few
  // cores lose more than that by shorter lines.
  const double on_few_cores = target.compute_units > 1 && !streams_lines ? 0.25 : 0;
  const double straggling = target.compute_units > few_cores ? 1 : on_few_cores;
  const double rounds = static_cast<double>(giz::ceil_div(workgroups, target.compute_units)) + straggling;
  const double starting = streams_lines ? 128 : 0;
  const double tile_cost =
      static_cast<double>(sizes.k) * (rows * columns / speedup + reading * (rows + columns + starting));
  return rounds * tile_cost + (workgroups > 1 ? waking_threads : 0);
}

/// The cheapest of the grids of equal tiles that fill whole rounds of the cores. The halves of a gated product lie at
/// fixed places in a tile, so its columns stay as they are.
Trim simd_trim(const Target& target, const KernelSpec& spec, const Tiling& tiling, const Sizes& sizes) {
  const std::int64_t n = sizes.n * spec.epilogue.matrices, cores = target.compute_units;
  const std::int64_t least_down = giz::ceil_div(sizes.m, tiling.rows), least_across = giz::ceil_div(n, tiling.columns);
  const auto share = [](std::int64_t size, std::int64_t tiles, int part, int most) {
    return std::min<std::int64_t>(round_up(giz::ceil_div(size, tiles), part), most);
  };
  Trim best;
  double least_cost = HUGE_VAL;
  const auto consider = [&](std::int64_t down, std::int64_t across) {
    if (down < least_down || across < least_across) return;
    const Trim trim = {
        share(sizes.m, down, tiling.rows <= skinny_rows ? tiling.rows : tiling.part_rows, tiling.rows),
        share(n, across, spec.epilogue.matrices > 1 ? tiling.columns : tiling.part_columns, tiling.columns)};
    if (const double cost = simd_cost(trim, target, spec, sizes); cost < least_cost) {
      best = trim;
      least_cost = cost;
    }
  };
  consider(least_down, least_across);
  const std::int64_t least_rounds = giz::ceil_div(sizes.batches * least_down * least_across, cores);
  for (int finer = 1; finer <= 4 && least_cost > waking_threads; finer *= 2) {
    const std::int64_t tiles = finer * least_rounds * cores / sizes.batches;
    for (std::int64_t more = 0; more * more < finer * cores; ++more) {
      consider(least_down + more, tiles / (least_down + more));
      consider(tiles / (least_across + more), least_across + more);
    }
  }
  return best;
}

Candidates simd_candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  const bool is_skinny = sizes.m <= skinny_rows;
  std::vector<Tiling> tilings = is_skinny ? skinny_tilings(target, spec, sizes.m) : packed_tilings(target, spec);
  const auto cost_for = [&](const Tiling& tiling, const Sizes& own) {
    return simd_cost(spec.trimmed ? simd_trim(target, spec, tiling, own) : untrimmed(tiling), target, spec, own);
  };
  // Where a launch can trim both sides, all sizes share the largest tile's kernel. Ties go to that too.
  if (!spec.trimmed || spec.epilogue.matrices > 1) {
    std::ranges::sort(tilings, {}, [&](const Tiling& tiling) {
      return std::tuple(cost_for(tiling, sizes), -tiling.rows, -tiling.columns);
    });
  }
  tilings.resize(3);
  // The last lets tests reach the stages that suit other processors.
  if (!is_skinny) tilings.back().stages = tilings.back().stages == 1 ? 2 : 1;

  // A small result with a long K would leave most cores idle. Each chunk's sums are written, and read by a second
  // launch.
  const Tiling& first = tilings.front();
  const std::int64_t chunks = giz::ceil_div(sizes.k, k_chunk);
  if (spec.grouped || first.k != k_chunk || chunks < 2 || chunks > sums_that_fit(target, spec, sizes))
    return {tilings, 1};
  const auto sums = static_cast<double>(chunks * bytes_of_sums(spec, sizes)) / sizeof(float);
  const double split = cost_for(first, {sizes.batches * chunks, sizes.m, sizes.n, k_chunk}) +
                       4 * reading * sums / target.compute_units + waking_threads;
  return {tilings, 1, split < 0.8 * cost_for(first, sizes)};
}

/// A step's panel stays in the first cache, and the left operand and the totals in half of the second.
Candidates simd_mma_candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  constexpr int most_totals = 256 * 256, most_left_words = 128 * 1024, page_words = 1024;
  const MatrixUnit& unit = *tiles::simd_unit(target, spec.dtype);
  const int in_word = unit.right.interleave, tallest_part = unit.memory_bytes / 4 / unit.max_columns;
  // Lines along K stream best a page at a time, which leaves room for fewer rows. Decoding is better shared by more.
  const bool is_along_k = spec.right.major == Major::k;
  const bool streams = spec.format.bits != 0 && sizes.m <= skinny_rows;
  const int step_words = streams ? streaming_step / in_word : is_along_k ? 256 : 128;
  const int most_rows = is_along_k && spec.format.bits == 0 ? 128 : 256;
  std::vector<Tiling> tilings;
  for (int rows = 16; rows <= most_rows && rows / 2 < std::max<std::int64_t>(sizes.m, 16); rows *= 2) {
    const int stages = is_along_k ? std::min(most_left_words / rows, page_words) / step_words : 1;
    for (int columns = 32 * spec.epilogue.matrices; columns <= 512 && rows * columns <= most_totals; columns *= 2)
      tilings.push_back({rows, columns, step_words * in_word,
                         sizes.m <= unit.rows ? unit.rows : std::min(rows, tallest_part), unit.max_columns, stages});
  }
  const auto cost = [&](const Tiling& tiling) {
    return simd_cost(untrimmed(tiling), target, spec, sizes, unit.rows / 2.0);
  };
  std::ranges::sort(tilings, {},
                    [&](const Tiling& tiling) { return std::tuple(cost(tiling), -tiling.rows, -tiling.columns); });
  tilings.resize(2);
  return {std::move(tilings), 1};
}

/// Enough tiles that the threads end together, and no more, since each tile copies the left operand.
Candidates simd_gemv_candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  constexpr int step = 8192, narrowest = 32, lines = 4;
  const int widest = spec.right.major == Major::k ? 512 : 1024, tiles_for_each = spec.right.major == Major::k ? 8 : 1;
  // Up to half of the registers hold sums. With more, the compiler spills.
  int part_rows = sizes.m > 1 ? 2 : 1;
  if (sizes.m % 4 == 0 && target.vector_registers >= 2 * 4 * lines) part_rows = 4;
  Tiling tiling = {most_simd_gemv_rows, widest, step, part_rows, lines};
  // Levels that must be picked out of their words are better shared by more rows, on fewer lines.
  if (part_rows == 2 && spec.format.bits != 0 && spec.format.bits < 8 && round_up(sizes.m, 2) % 4 == 0 &&
      tiles::simd_gemv_takes_levels(spec.format))
    std::swap(tiling.part_rows, tiling.part_columns);
  while (tiling.columns > narrowest && count_tiles(spec, tiling, sizes) < tiles_for_each * target.compute_units)
    tiling.columns /= 2;
  if (target.vector_bytes < 64 || part_rows > 1) return {{tiling}, 1};
  Tiling sparing = tiling;
  sparing.stages = 2;
  sparing.part_columns = 2 * lines;
  // A timing would find the weights in a cache, and so cannot choose between the two.
  return {crowds_first_cache(target) ? std::vector{sparing, tiling} : std::vector{tiling, sparing}, 1};
}

/// A step of the tile's rows fills about half of the first cache. A few rows take the weight's lines in longer runs.
Candidates simd_bytes_candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  constexpr int left_bytes = 16384, most_rows = 64, tiles_for_each = 8;
  int rows = 4;
  while (rows < std::min<std::int64_t>(sizes.m, most_rows)) rows *= 4;
  const int step = std::max(left_bytes / rows, rows <= skinny_rows ? streaming_step : 0);
  Tiling tiling = {rows, 512, step, 1, tiles::simd_lanes(target)};
  while (tiling.columns > 64 && count_tiles(spec, tiling, sizes) < tiles_for_each * target.compute_units)
    tiling.columns /= 2;
  return {{tiling}, 1};
}

void simd_in_order(Builder& k, const Target& target, const Tiling& tiling, const tiles::SimdProduct& product) {
  (tiling.rows <= skinny_rows ? tiles::simd_skinny : tiles::simd_packed)(k, target, tiling, product);
}

/// Where it would only read floats from a quantized weight, the mainloops for more rows decode faster.
bool suits_simd_gemv(const Target& target, const KernelSpec& spec) {
  const bool takes_levels = tiles::simd_gemv_takes_levels(spec.format);
  if (spec.dtype == DType::i8) return takes_levels && simd_bytes_family.suits(target, spec);
  return size_of(spec.dtype) == 2 && tiles::has_simd(target) && (takes_levels || !tiles::simd_bytes_takes(spec.format));
}

template <auto mainloop>
Program build_simd(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  const int run = tiling.columns / 2;
  Builder k(name, 1, target);
  const KernelParameters parameters(k, spec, tiling);
  const tiles::Source& left = parameters.left_source();
  const std::unique_ptr<tiles::Source> right = parameters.right_source(run);
  const std::unique_ptr<tiles::Epilogue> epilogue = parameters.direct_epilogue(run);
  const tiles::SimdProduct product = {parameters.scheduler(),
                                      left,
                                      *right,
                                      *epilogue,
                                      {parameters.m, parameters.n, parameters.k},
                                      parameters.interleave(run),
                                      parameters.promotion(run).value_or(tiles::Promotion()).left};
  mainloop(k, target, tiling, product);
  return k.finish();
}

}  // namespace

const Family simd_family = {.name = "simd",
                            .revision = 3,
                            .exact = true,
                            .suits = [](const Target& target, const KernelSpec&) { return tiles::has_simd(target); },
                            .build = build_simd<simd_in_order>,
                            .candidates = simd_candidates,
                            .trim = simd_trim};

const Family simd_gemv_family = {.name = "simd_gemv",
                                 .suits = suits_simd_gemv,
                                 .build = build_simd<tiles::simd_gemv>,
                                 .candidates = simd_gemv_candidates};

const Family simd_mma_family = {.name = "simd_mma",
                                .suits =
                                    [](const Target& target, const KernelSpec& spec) {
                                      return tiles::simd_unit(target, spec.dtype) != nullptr &&
                                             (spec.dtype != DType::i8 || spec.format.bits == 0);
                                    },
                                .build = build_simd<tiles::simd_mma>,
                                .candidates = simd_mma_candidates};

const Family simd_bytes_family = {.name = "simd_bytes",
                                  .suits =
                                      [](const Target& target, const KernelSpec& spec) {
                                        return spec.dtype == DType::i8 && tiles::simd_bytes_takes(spec.format) &&
                                               target.has_byte_dots && tiles::has_simd(target);
                                      },
                                  .build = build_simd<tiles::simd_bytes>,
                                  .candidates = simd_bytes_candidates};

}  // namespace giz::tensor::product
