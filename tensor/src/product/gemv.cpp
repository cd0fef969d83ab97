// A weight times a few rows, as in generating text: the tilings of its three mainloops, and their parts.
#include <algorithm>
#include <bit>

#include "tensor/src/product/cost_model.hpp"
#include "tensor/src/product/parameters.hpp"

namespace giz::tensor::product {
namespace {

constexpr int lanes = 32, most_mma_rows = 8;

int power_of_two_above(std::int64_t number) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(number))); }

int power_of_two_within(std::int64_t wanted, int least, int most) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, least, most))));
}

/// The parts for `linear`, which has one batch unless it has experts. A kernel this short would notice the time of
/// finding its batch.
class WeightParts {
 public:
  WeightParts(Builder& k, const KernelSpec& spec, const Tiling& tiling)
      : is_gated_(spec.epilogue.matrices > 1),
        is_grouped_(spec.grouped),
        parameters_(k, spec, tiling, Reading::early),
        scheduler_(k, tiling, tiling.rows < most_mma_rows ? std::nullopt : std::optional(parameters_.m),
                   parameters_.n * spec.epilogue.matrices, parameters_.k),
        left_(k, unbatched(parameters_.left)),
        right_(parameters_.right_in_runs(tiling.columns / 2)),
        epilogue_(parameters_.direct_epilogue(tiling.columns / 2)) {
    if (!is_grouped_) right_ = unbatched(right_);
  }

  [[nodiscard]] const Matrix& right() const { return right_; }
  [[nodiscard]] const std::optional<BlockMatrix>& blocks() const { return parameters_.packed_weights(); }
  [[nodiscard]] std::unique_ptr<tiles::Source> right_source() const { return parameters_.source_of(right_); }
  template <class Right>
  [[nodiscard]] tiles::GemvProduct<Right> with(const Right& right) const {
    return {is_grouped_ ? parameters_.scheduler() : scheduler_, left_, right, *epilogue_, is_gated_};
  }

 private:
  [[nodiscard]] static Matrix unbatched(Matrix matrix) {
    if (matrix.interleave.matrices() == 1) matrix.batches.reset();
    return matrix;
  }

  bool is_gated_, is_grouped_;
  KernelParameters parameters_;
  tiles::ColumnScheduler scheduler_;
  tiles::DenseSource left_;
  Matrix right_;
  std::unique_ptr<tiles::Epilogue> epilogue_;
};

// Fused multiply-adds.

constexpr int least_gemv_threads = 128, most_gemv_threads = 256;

/// What a thread takes from a row in one step: a vector of 128 bits.
int terms_in_step(const KernelSpec& spec) { return 128 / (spec.format.bits != 0 ? spec.format.bits : 16); }

bool suits_gemv(const Target& target, const KernelSpec& spec) {
  return size_of(spec.dtype) == 2 && target.max_threads >= most_gemv_threads && target.shared_bytes >= 16384;
}

/// The size of a team decides the bits, so there is one candidate.
Candidates gemv_candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  constexpr int steps = 8, steps_in_flight = 4, most_subgroups = 32;
  const int terms = terms_in_step(spec), rows = power_of_two_above(sizes.m);
  const int largest_team = std::min(most_gemv_threads, most_subgroups * target.subgroup_size);
  const int team = std::max(power_of_two_within(sizes.k / terms / steps, lanes, largest_team), target.subgroup_size);
  const bool is_transposed = spec.right.major == Major::mn;
  const int columns = is_transposed ? terms * spec.epilogue.matrices : 4;
  const bool is_heavy = rows > 2 || size_of(spec.right_dtype) > 2;
  const int stages = is_transposed || spec.format.bits != 0 ? 1 : is_heavy ? steps_in_flight / 2 : steps_in_flight;
  const int teams = is_transposed ? 1 : std::max(least_gemv_threads / team, 1);
  return {{{rows, teams * columns, team * terms, rows, columns, stages}}, 1};
}

Program build_gemv(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  const int terms = terms_in_step(spec);
  Builder k(name, tiles::gemv_threads(tiling, terms), target);
  const WeightParts parts(k, spec, tiling);
  tiles::gemv(k, target, tiling, terms, parts.with(*parts.right_source()));
  return k.finish();
}

// A matrix unit, for a quantized weight.

constexpr int most_slices = 16;

bool suits_mma_gemv(const Target& target, const KernelSpec& spec) {
  constexpr int most_shared_bytes = 80 * 1024;
  const MatrixUnit* unit = spec.unit(target, tiles::Units::plain);
  return unit != nullptr && unit->chains && unit->layout == portable_matrix_unit(spec.dtype).layout &&
         target.subgroup_size == lanes && target.exact_f32 && target.max_threads >= most_slices * lanes &&
         target.shared_bytes >= most_shared_bytes;
}

/// The slices decide the bits, so there is one candidate. Each step waits for memory, so the best has the fewest steps
/// in all of its waves.
Candidates mma_gemv_candidates(const Target& target, const KernelSpec& spec, const Sizes& sizes) {
  constexpr int columns = 16, least_slices = 2;
  constexpr double steps_to_start = 1.5;
  const int rows = power_of_two_above(std::min<std::int64_t>(sizes.m, most_mma_rows));
  const bool is_light = spec.format.decodes_in(spec.dtype);
  const int slice = tiles::mma_gemv_slice(spec.format),
            resident_subgroups = is_light ? (rows <= 2 ? 22 : 16) : (rows <= 2 ? 16 : 12);
  const auto steps_with = [&](int slices) {
    const std::int64_t at_once = std::int64_t{resident_subgroups / slices} * target.compute_units;
    const auto waves = static_cast<double>(giz::ceil_div(count_tiles(spec, {rows, columns}, sizes), at_once));
    return waves * (static_cast<double>(giz::ceil_div(sizes.k, std::int64_t{slices} * slice)) + steps_to_start);
  };
  const int slices = std::ranges::min({least_slices, 4, 8, rows <= 4 && is_light ? most_slices : 8}, {}, steps_with);
  Tiling tiling = {rows, columns, slices * slice, rows, columns};
  // The plainest kernels have the registers for that many subgroups, but a compiler must be told. With the most
  // rows, those of chips before Hopper are a few short.
  if (rows >= 4 && (rows < 8 || target.has_tma) && is_light && spec.is_aligned() && spec.left.major == Major::k &&
      spec.format.aligned && !spec.grouped && spec.format.group >= 64)
    tiling.resident = resident_subgroups / slices;
  return {{tiling}, 1};
}

Program build_mma_gemv(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  Builder k(name, tiles::mma_gemv_threads(tiling, spec.format), target);
  const WeightParts parts(k, spec, tiling);
  if (const std::optional<BlockMatrix>& blocks = parts.blocks()) {
    tiles::mma_gemv(k, *spec.unit(target, tiles::Units::plain), tiling,
                    parts.with(tiles::BlockSource(parts.right(), *blocks)));
  }
  return k.finish();
}

// The reference order.

std::vector<Tiling> ordered_gemv_tilings(const Target& target, const KernelSpec& spec) {
  std::vector<Tiling> tilings;
  const auto add = [&](int rows, int columns, int chunks) {
    Tiling& tiling = tilings.emplace_back(Tiling{rows, columns, chunks * k_chunk, rows > 8 ? 4 : std::min(rows, 2), 1});
    // Narrow loads, decoding and expressions take more registers.
    const bool is_plain = spec.is_aligned() && !spec.computes_right() && spec.dtype == DType::f32 && rows <= 8 &&
                          spec.epilogue.then == nullptr && !spec.grouped;
    const int plain_threads = rows > 1 && columns == 8 ? 384 : 512;
    tiling.resident = (is_plain ? plain_threads : 256) / tiles::ordered_gemv_threads(tiling);
  };
  for (const int rows : {1, 4}) {
    add(rows, 8, 4);
    add(rows, 8, 1);
    add(rows, 16, 2);
    add(rows, 32, 1);
  }
  add(8, 16, 2);
  for (const int rows : {8, 16}) add(rows, 32, 1);
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return tiles::ordered_gemv_threads(tiling) > target.max_threads || (spec.splits_k() && tiling.k != k_chunk) ||
           tiles::ordered_gemv_shared_bytes(tiling, k_chunk) > target.shared_bytes;
  });
  return tilings;
}

TileCost ordered_gemv_cost(const Target& /*target*/, const KernelSpec& spec, const Tiling& tiling) {
  const int read = tiling.parts() * (tiling.part_rows + 1), moved = tiling.rows + tiling.columns;
  return {.per_k = read / 133.0 + moved / 16.4 + (spec.right.major == Major::mn ? 0.65 : 0),
          .latency_per_k = (425.0 + 440 * tiling.part_rows) / tiling.k,
          .per_tile = 600,
          .resident = tiling.resident};
}

Program build_ordered_gemv(const Target& target, const KernelSpec& spec, const Tiling& tiling,
                           const std::string& name) {
  const int run = tiling.columns / 2;
  Builder k(name, tiles::ordered_gemv_threads(tiling), target);
  const KernelParameters parameters(k, spec, tiling);
  const tiles::Source& left = parameters.left_source();
  const std::unique_ptr<tiles::Source> right = parameters.right_source(run);
  tiles::ordered_gemv(
      k, tiling, k_chunk,
      {parameters.scheduler(), left, *right, *parameters.direct_epilogue(run), spec.epilogue.matrices > 1});
  return k.finish();
}

}  // namespace

const Family gemv_family = {.name = "gemv",
                            .loading = Loading::threads,
                            .suits = suits_gemv,
                            .build = build_gemv,
                            .candidates = gemv_candidates};

const Family mma_gemv_family = {.name = "mma_gemv",
                                .loading = Loading::threads,
                                .suits = suits_mma_gemv,
                                .build = build_mma_gemv,
                                .candidates = mma_gemv_candidates};

const Family ordered_gemv_family = {
    .name = "ordered_gemv",
    .exact = true,
    .loading = Loading::threads,
    .suits = [](const Target&, const KernelSpec& spec) { return spec.dtype != DType::f64; },
    .build = build_ordered_gemv,
    .tilings = ordered_gemv_tilings,
    .cost = ordered_gemv_cost};

}  // namespace giz::tensor::product
