#include "tensor/src/product/schedule.hpp"

#include <algorithm>
#include <bit>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "tensor/src/product/cost_model.hpp"

namespace giz::tensor::product {
namespace {

using enum Decomposition;

struct Estimate {
  double nanoseconds;
  Schedule schedule;
};

/// The schedules of one product that have been tried on the cost model.
class Estimates {
 public:
  Estimates(const Target& target, const KernelSpec& spec, const Sizes& sizes)
      : target_(target), spec_(spec), sizes_(sizes) {}

  /// `pattern` with each tiling that its family offers for it.
  [[nodiscard]] std::vector<Schedule> tilings_of(Schedule pattern) const {
    std::vector<Schedule> schedules;
    for (const Tiling& tiling : pattern.family->tilings(target_, pattern.spec_for(spec_))) {
      pattern.tiling = tiling;
      schedules.push_back(pattern);
    }
    return schedules;
  }

  void add(const Schedule& schedule, double weight = 1) {
    all_.push_back({weight * estimate_nanoseconds(target_, spec_, sizes_, schedule), schedule});
  }
  void add_tilings_of(const Schedule& pattern, double weight = 1) {
    for (const Schedule& schedule : tilings_of(pattern)) add(schedule, weight);
  }

  /// The fastest first.
  [[nodiscard]] std::vector<Estimate> ranked() && {
    if (all_.empty())
      throw_unavailable("matmul: no kernel fits the {} threads and {} bytes of this device's workgroups",
                        target_.max_threads, target_.shared_bytes);
    std::ranges::sort(all_, {},
                      [](const Estimate& each) { return std::pair(each.nanoseconds, each.schedule.number()); });
    return std::move(all_);
  }

 private:
  const Target& target_;
  KernelSpec spec_;
  Sizes sizes_;
  std::vector<Estimate> all_;
};

/// The cuts decide the bits, so they are chosen for plain operands and a plain epilogue, whatever these are.
Schedule choose_cuts(const Target& target, const ProductClass& kind) {
  const KernelSpec plain = {.dtype = kind.spec.dtype,
                            .epilogue = {.matrices = kind.spec.epilogue.matrices, .aligned = true},
                            .format = kind.spec.format};
  const Sizes& sizes = kind.by_shape;
  const std::int64_t fitting = sums_that_fit(target, plain, sizes);
  Estimates estimates(target, plain, sizes);
  // A near tie goes to the whole K, which needs no workspace.
  constexpr double tie = 0.94;
  estimates.add_tilings_of({kind.family, {}}, tie);

  for (Schedule schedule : estimates.tilings_of({kind.family, {}, split_k})) {
    for (const std::int64_t waves : {1, 2, 3}) {
      const std::int64_t splits = waves * target.compute_units / count_tiles(plain, schedule.tiling, sizes);
      schedule.k_range = round_up(giz::ceil_div(sizes.k, std::max<std::int64_t>(splits, 1)), k_chunk);
      if (schedule.k_range < sizes.k && splits <= fitting) estimates.add(schedule);
    }
  }
  // Very many rows pay for a copy that needs no decoding. Its weights are rounded twice, so the rule decides this too.
  if (plain.format.aligned &&
      sizes.n * plain.epilogue.matrices * sizes.k * size_of(plain.dtype) <= largest_workspace(target))
    estimates.add_tilings_of({.family = kind.family, .tiling = {}, .copies = {.right = Major::k}});
  // The cuts of stream-K follow the tiles, which strides may change for `matmul`.
  if (kind.family->persistent && kind.right == RightKind::weight) {
    for (const Schedule& schedule : estimates.tilings_of({kind.family, {}, stream_k})) {
      const Stream stream(target, plain, schedule.tiling, sizes);
      if (stream.most_splits() <= fitting && stream.steps <= largest_size / 2) estimates.add(schedule);
    }
  }
  return std::move(estimates).ranked().front().schedule;
}

/// Each unaligned operand as it lies, and as a copy. The last has them all copied.
std::vector<Copies> choices_of_copies(const ProductClass& kind) {
  const auto choices = [&](Side side, std::int64_t rows) -> std::vector<std::optional<Major>> {
    // Lines across a few rows would be shorter than a cache line.
    constexpr int few_rows = 48;
    const Layout& layout = kind.spec.layout(side);
    if (layout.is_aligned()) return {std::nullopt};
    return {std::nullopt, rows <= few_rows ? Major::k : layout.major};
  };
  std::vector<Copies> all;
  for (const std::optional<Major> left : choices(Side::left, kind.sizes.m))
    for (const std::optional<Major> right : choices(Side::right, kind.sizes.n)) all.push_back({left, right});
  return all;
}

void estimate_inexact(const Target& target, const ProductClass& kind, Estimates& estimates) {
  Schedule chosen = choose_cuts(target, kind);
  const std::vector<Copies> choices = choices_of_copies(kind);
  for (const Copies& copies : choices) {
    chosen.copies = {copies.left, kind.spec.format.bits != 0 ? chosen.copies.right : copies.right};
    if (chosen.decomposition != stream_k) {
      estimates.add_tilings_of(chosen);
      continue;
    }
    const std::vector<Schedule> offered = estimates.tilings_of(chosen);
    if (copies == choices.back() || std::ranges::count(offered, chosen.tiling, &Schedule::tiling) > 0)
      estimates.add(chosen);
  }
}

/// The reference order's chunks are independent, so a split into them changes no bit, and is left to the tuner.
void estimate_exact(const Target& target, const ProductClass& kind, Estimates& estimates) {
  constexpr int least_in_pass = 8, most_gemv_rows = 32;
  const std::int64_t chunks = giz::ceil_div(kind.sizes.k, k_chunk);
  const std::int64_t fitting = sums_that_fit(target, kind.spec, kind.sizes);
  const bool may_split = chunks > 1 && fitting >= std::min<std::int64_t>(chunks, least_in_pass);
  if (kind.sizes.batches > 1 && chunks == 1) estimates.add_tilings_of({&small_batched_family, {}});
  for (const Family* family : {&simt_family, &ordered_gemv_family}) {
    if (family == &ordered_gemv_family && (kind.sizes.m > most_gemv_rows || chunks == 0)) continue;
    estimates.add_tilings_of({family, {}});
    if (may_split) estimates.add_tilings_of({family, {}, split_k, k_chunk, fitting});
  }
}

}  // namespace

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

/// It reads as rows, columns, stages, cluster and flags, such as 128'0256'04'2'1. Tilings for the cost model have their
/// copies, step and residents before that, and a K that is cut is negative.
std::int64_t Schedule::number() const {
  const std::int64_t copied = (copies.left ? 1 : 0) + (copies.right ? 2 : 0);
  const std::int64_t lead = family->cost != nullptr ? (copied * 10000 + tiling.k) * 10 + tiling.resident : 0;
  const std::int64_t tile = (lead * 10000 + tiling.rows) * 10000 + tiling.columns;
  const int flags =
      1 + (tiling.ping_pong ? 1 : 0) + (tiling.swapped ? 2 : 0) + (tiling.multicast == Side::left ? 4 : 0);
  const std::int64_t digits = ((tile * 100 + tiling.stages) * 10 + tiling.cluster) * 10 + flags;
  return decomposition != data_parallel ? -digits : digits;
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
  constexpr int smallest_unit_work = 16 * 16 * 16;
  const bool is_small =
      std::max({sizes.m, sizes.n, sizes.k}) <= k_chunk && sizes.m * sizes.n * sizes.k <= smallest_unit_work;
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

Shortlist shortlist(const Target& target, const ProductClass& kind) {
  Shortlist list;
  if (kind.family->candidates != nullptr) {
    const Candidates candidates = kind.family->candidates(target, kind.spec, kind.sizes);
    for (const Tiling& tiling : candidates.tilings) list.schedules.push_back({kind.family, tiling});
    list.promising = candidates.promising;
    return list;
  }

  Estimates all(target, kind.spec, kind.sizes);
  kind.family->exact ? estimate_exact(target, kind, all) : estimate_inexact(target, kind, all);
  std::vector<Estimate> estimates = std::move(all).ranked();

  // Each one that is timed costs a compilation, and the model is seldom further off than this.
  constexpr std::size_t most_offered = 4;
  constexpr double doubt = 1.2;
  // The tuner runs each four times, and a first call is not to be held up for long.
  double nanoseconds_left = 60e6;
  estimates.resize(std::min(estimates.size(), most_offered));
  for (const auto& [nanoseconds, schedule] : estimates) {
    list.schedules.push_back(schedule);
    nanoseconds_left -= nanoseconds;
    if (nanoseconds <= doubt * estimates.front().nanoseconds && nanoseconds_left > 0)
      list.promising = list.schedules.size();
  }
  return list;
}

}  // namespace giz::tensor::product
