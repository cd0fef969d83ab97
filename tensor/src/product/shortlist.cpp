#include "tensor/src/product/shortlist.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"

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
  Estimates(const Target& target, const KernelSpec& spec, const Sizes& sizes, Straddling straddling = {})
      : target_(target), spec_(spec), sizes_(sizes), straddling_(straddling) {}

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
    all_.push_back({weight * estimate_nanoseconds(target_, spec_, sizes_, schedule, straddling_), schedule});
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
  Straddling straddling_;
  std::vector<Estimate> all_;
};

/// The cuts decide the bits, so they are chosen for plain operands and a plain epilogue, whatever these are.
Schedule choose_cuts(const Target& target, const ProductClass& kind) {
  const KernelSpec& spec = kind.spec;
  // One workgroup can take the ranges of many rows in turn, unless its totals are taken.
  const bool may_serialize = kind.family->persistent && !spec.promoting;
  if (spec.grouped || (kind.batch_invariant && !may_serialize)) return {kind.family, {}};

  KernelSpec plain = spec;
  plain.left = plain.right = {};
  const DType result = size_of(spec.dtype) == 1 ? DType::bf16 : spec.dtype;
  plain.epilogue = {.result = result, .matrices = spec.epilogue.matrices, .aligned = true};
  // It is a few rows that need the cuts.
  constexpr int few_rows = 16;
  const Sizes sizes = kind.batch_invariant ? Sizes{1, few_rows, kind.by_shape.n, kind.by_shape.k} : kind.by_shape;
  const std::int64_t fitting = sums_that_fit(target, plain, sizes);
  Estimates estimates(target, plain, sizes);
  // A near tie goes to the whole K, which needs no workspace.
  constexpr double tie = 0.94;
  estimates.add_tilings_of({kind.family, {}}, tie);

  for (Schedule schedule : estimates.tilings_of({kind.family, {}, split_k})) {
    // As many ranges as fill one, two or three waves, or a few that even out the last of more.
    const std::int64_t tiles = count_tiles(plain, schedule.tiling, sizes), units = target.compute_units;
    for (const std::int64_t splits :
         {units / tiles, 2 * units / tiles, 3 * units / tiles, std::int64_t{2}, std::int64_t{3}}) {
      schedule.k_range = round_up(giz::ceil_div(sizes.k, std::max<std::int64_t>(splits, 1)), k_chunk);
      if (schedule.k_range < sizes.k && splits <= fitting) estimates.add(schedule);
    }
  }
  if (kind.batch_invariant) return std::move(estimates).ranked().front().schedule;
  // Very many rows pay for a copy that needs no decoding. Its weights are rounded twice, so the rule decides this too.
  // A named format is never copied.
  if (plain.format.aligned && !plain.format.is_named() &&
      sizes.n * plain.epilogue.matrices * sizes.k * size_of(plain.dtype) <= largest_workspace(target))
    estimates.add_tilings_of({.family = kind.family, .tiling = {}, .copies = {.right = Major::k}});
  if (kind.family->persistent && kind.may_stream) {
    // It leaves the tuner no choice, with which to make up for the model's errors.
    const double risk = plain.format.bits == 0 ? 1.05 : 1;
    for (const Schedule& schedule : estimates.tilings_of({kind.family, {}, stream_k})) {
      const Stream stream(target, plain, schedule.tiling, sizes);
      if (stream.most_splits() <= fitting && stream.steps <= largest_size / 2) estimates.add(schedule, risk);
    }
  }
  return std::move(estimates).ranked().front().schedule;
}

/// Each unaligned operand as it lies, and as a copy. The last has them all copied.
std::vector<Copies> choices_of_copies(const Target& target, const ProductClass& kind) {
  const bool prefers_k_major = kind.spec.unit(target)->left.is_k_major;
  const auto choices = [&](Side side, std::int64_t rows) -> std::vector<std::optional<Major>> {
    // Lines across a few rows would be shorter than a cache line.
    constexpr int few_rows = 48;
    const Layout& layout = kind.spec.layout(side);
    if (side == Side::left && kind.spec.window_rank != 0) return {std::nullopt};
    if (layout.suits_tma() && (layout.major == Major::k || !prefers_k_major)) return {std::nullopt};
    return {std::nullopt, rows <= few_rows || prefers_k_major ? Major::k : layout.major};
  };
  std::vector<Copies> all;
  for (const std::optional<Major> left : choices(Side::left, kind.sizes.m))
    for (const std::optional<Major> right : choices(Side::right, kind.sizes.n)) all.push_back({left, right});
  return all;
}

void estimate_inexact(const Target& target, const ProductClass& kind, Estimates& estimates) {
  Schedule chosen = choose_cuts(target, kind);
  const std::vector<Copies> choices = choices_of_copies(target, kind);
  for (const Copies& copies : choices) {
    chosen.copies = {copies.left, kind.spec.format.bits != 0 ? chosen.copies.right : copies.right};
    if (kind.batch_invariant && chosen.decomposition == split_k) {
      Schedule serial = chosen;
      serial.decomposition = serial_k;
      estimates.add_tilings_of(serial);
      if (giz::ceil_div(kind.sizes.k, chosen.k_range) > sums_that_fit(target, kind.spec, kind.sizes)) continue;
    }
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
  const bool may_split = !kind.spec.grouped && chunks > 1 && fitting >= std::min<std::int64_t>(chunks, least_in_pass);
  if (!kind.spec.grouped && kind.sizes.batches > 1 && chunks == 1)
    estimates.add_tilings_of({&small_batched_family, {}});
  for (const Family* family : {&simt_family, &ordered_gemv_family}) {
    if (!family->suits(target, kind.spec)) continue;
    if (family == &ordered_gemv_family && (kind.sizes.m > most_gemv_rows || chunks == 0)) continue;
    estimates.add_tilings_of({family, {}});
    if (may_split) estimates.add_tilings_of({family, {}, split_k, k_chunk, fitting});
  }
}

/// For a family that ranks its own candidates. On a GPU those are for a few rows, which every workgroup reads, so a
/// copy in whole vectors along K may pay.
Shortlist own_shortlist(const Target& target, const ProductClass& kind) {
  Shortlist list;
  const auto add = [&](Copies copies) {
    Schedule schedule = {.family = kind.family, .tiling = {}, .copies = copies};
    const Candidates candidates = kind.family->candidates(target, schedule.spec_for(kind.spec), kind.sizes);
    list.promising = list.schedules.size() + candidates.promising;
    if (candidates.splits_k)
      schedule = {kind.family, {}, split_k, k_chunk, sums_that_fit(target, kind.spec, kind.sizes), copies};
    for (const Tiling& tiling : candidates.tilings) {
      schedule.tiling = tiling;
      list.schedules.push_back(schedule);
    }
  };
  const bool may_copy = kind.family->loading != Loading::in_place && !kind.spec.grouped;
  const bool is_transposed = kind.spec.left.major == Major::mn;
  if (may_copy && is_transposed) add({.left = Major::k});
  add({});
  if (may_copy && !is_transposed && !kind.spec.left.is_aligned()) add({.left = Major::k});
  return list;
}

}  // namespace

Shortlist shortlist(const Target& target, const ProductClass& kind) {
  if (kind.family->candidates != nullptr) return own_shortlist(target, kind);

  Shortlist list;
  Estimates all(target, kind.spec, kind.sizes, kind.straddling);
  kind.family->exact ? estimate_exact(target, kind, all) : estimate_inexact(target, kind, all);
  std::vector<Estimate> estimates = std::move(all).ranked();

  // Each one that is timed costs a compilation, and the model is seldom further off than this.
  constexpr std::size_t most_offered = 4;
  constexpr double doubt = 1.2;
  // The tuner runs each four times, and a first call is not to be held up for long.
  double nanoseconds_left = 40e6;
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
