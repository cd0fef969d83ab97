#include "tensor/src/product/cost_model.hpp"

#include <cmath>

#include "codegen/src/support/integers.hpp"

namespace giz::tensor::product {
namespace {

/// In bytes a nanosecond, for each compute unit. Partial sums go to the workspace and back at the last.
constexpr double memory_rate = 27, cache_rate = 147, workspace_rate = 19, copy_rate = 28;
/// In nanoseconds.
constexpr double any_kernel = 4000, second_kernel = 2300, each_split = 25;
/// What the cache keeps of an operand that workgroups read at different times, for each compute unit.
constexpr double cached_bytes = 100'000;

double real(std::int64_t number) { return static_cast<double>(number); }

/// What a schedule gives the busiest compute unit.
struct Load {
  /// The length of K that it multiplies in all, and that one workgroup does.
  double k = 0, k_in_turn = 0;
  /// How many tiles it stores, one after another.
  double tiles_in_turn = 0;
  /// How many ranges of K an output has.
  double splits = 1;
};

Load load_of(const Target& target, const KernelSpec& spec, const Sizes& sizes, const Schedule& schedule, int resident) {
  const Tiling& tiling = schedule.tiling;
  if (schedule.decomposition == Decomposition::stream_k) {
    const Stream stream(target, spec, tiling, sizes);
    const double k = real(stream.steps_in_share * tiling.k),
                 tiles = real(stream.steps_in_share) / real(stream.steps_in_tile);
    return {k * tiling.resident, k, tiles + 1, 1 / tiles + 1};
  }
  const bool is_split = schedule.decomposition == Decomposition::split_k;
  const double splits = is_split ? real(ceil_div(sizes.k, schedule.k_range)) : 1;
  const double k = real(round_up(is_split ? schedule.k_range : sizes.k, tiling.k));
  const double tiles = std::ceil(real(count_tiles(spec, tiling, sizes)) * splits / target.compute_units);
  const double waves = std::ceil(tiles / resident);
  return {tiles * k, waves * k, waves, splits};
}

}  // namespace

double bytes_per_k(const KernelSpec& spec, double rows, double columns) {
  const double right =
      spec.format.bits != 0 ? (spec.format.bits + spec.format.high_bits) / 8.0 : real(size_of(spec.right_dtype));
  return rows * real(size_of(spec.dtype)) + columns * right;
}

TileCost with_narrow_loads(TileCost cost, const KernelSpec& spec, const Tiling& tiling) {
  double loading = 0;
  for (const Side side : {Side::left, Side::right}) {
    const Layout& layout = spec.layout(side);
    if (layout.gathered) cost.latency_per_k += (spec.window_rank != 0 ? 100 + 2.0 * tiling.rows : 60) / tiling.k;
    if (layout.is_aligned()) continue;
    loading += relative_width(spec) * tiling.extent(side) / (10.5 * std::sqrt(layout.alignment));
    // Registers hold one step, so each waits for memory.
    if (layout.alignment < least_copy_bytes) cost.latency_per_k += 350.0 / tiling.k;
  }
  cost.per_k = std::max(cost.per_k, loading);
  cost.latency_per_k += loading;
  return cost;
}

double estimate_nanoseconds(const Target& target, const KernelSpec& spec, const Sizes& sizes, const Schedule& schedule,
                            Straddling straddling) {
  const Tiling& tiling = schedule.tiling;
  const KernelSpec own = schedule.spec_for(spec);
  const TileCost cost = schedule.family->cost(target, own, tiling);
  const Load load = load_of(target, spec, sizes, schedule, cost.resident);
  const double units = target.compute_units, all_of_k = real(sizes.batches) * real(sizes.k);
  const double m = real(sizes.m), n = real(sizes.n) * spec.epilogue.matrices, outputs = real(sizes.batches) * m * n;
  const double left = all_of_k * bytes_per_k(spec, m, 0), right = all_of_k * bytes_per_k(own, 0, n);

  // Each cluster reads its operands from the cache, and the first to need them from memory.
  const double down = std::ceil(m / (tiling.rows * tiling.sharers(Side::right)));
  const double across = std::ceil(n / (tiling.columns * tiling.sharers(Side::left)));
  const auto fetched = [&](double bytes, double readers) {
    const bool is_out_of_step = schedule.decomposition == Decomposition::stream_k && bytes > cached_bytes * units;
    return is_out_of_step ? bytes * readers : bytes;
  };
  const auto effort = [](bool straddles, std::optional<Major> copy) { return straddles && !copy ? 2.8 : 1; };
  const double from_cache = left * across * effort(straddling.left, schedule.copies.left) +
                            right * down * effort(straddling.right, schedule.copies.right);
  // Across K, a straddling line shares its ends with other workgroups, which come for them at other times.
  const bool shares_ends = straddling.right && own.right.major == Major::mn && !schedule.copies.right;
  const double overlap = shares_ends ? 1 + 48 / bytes_per_k(own, 0, tiling.columns * tiling.sharers(Side::left)) : 1;
  const double from_memory = fetched(left, across) / (1 << spec.window_rank) + overlap * fetched(right, down) +
                             outputs * real(size_of(spec.epilogue.result));

  // The four limits overlap, but not wholly.
  const double computing = std::hypot(load.k * cost.per_k, load.k_in_turn * cost.latency_per_k);
  const double moving = std::hypot(from_cache / cache_rate, from_memory / memory_rate) / units;
  double nanoseconds = any_kernel + cost.once + std::hypot(computing, moving) + load.tiles_in_turn * cost.per_tile;

  const double adding_one = each_split + outputs * real(size_of(own.epilogue.result)) / (units * workspace_rate);
  if (own.splits_k()) nanoseconds += second_kernel + load.splits * adding_one;
  if (schedule.copies.left) nanoseconds += second_kernel + 2 * left / (units * copy_rate);
  if (schedule.copies.right)
    nanoseconds += second_kernel + (right + all_of_k * bytes_per_k(spec, 0, n)) / (units * copy_rate);
  return nanoseconds;
}

}  // namespace giz::tensor::product
