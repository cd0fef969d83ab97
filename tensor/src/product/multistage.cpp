// Products on matrix units that the threads feed: their tilings, and the parts that they are made of.
#include <algorithm>

#include "tensor/src/product/cost_model.hpp"
#include "tensor/src/product/parameters.hpp"

namespace giz::tensor::product {
namespace {

std::int64_t multistage_bytes(const KernelSpec& spec, const Tiling& tiling) {
  return size_of(spec.dtype) * tiling.stages * tiling.k * (tiling.rows + tiling.columns);
}

/// In words of 32 bits.
int registers_for_sums(const KernelSpec& spec) { return spec.dtype == DType::f64 || spec.promoting ? 2 : 1; }

/// Their steps are those for 16 bits.
std::vector<Tiling> multistage_shapes(const Target& target, const KernelSpec& spec, const MatrixUnit& unit) {
  std::vector<Tiling> tilings = {{128, 128, 32, 64, 32, 4}, {64, 64, 64, 32, 32, 4}, {32, 64, 64, 16, 32, 4}};
  // Anything but an aligned async copy waits in registers, which larger parts have none left for.
  const bool copies = target.has_async_copy && !spec.computes_right();
  if (copies) tilings.push_back({16, 128, 64, 16, 32, 4});
  if (registers_for_sums(spec) > 1) {
    tilings.front() = {128, 64, 64, 32, 32, 4};
    return tilings;
  }
  if (copies && spec.is_aligned()) {
    tilings.insert(tilings.end(), {{64, 128, 64, 32, 64, 3},
                                   {128, 64, 64, 64, 32, 3},
                                   {128, 128, 64, 64, 64, 3},
                                   {128, 256, 64, 64, 64, 3},
                                   {256, 128, 64, 64, 64, 3}});
  }
  // A unit of 64 threads holds parts twice as large, which read workgroup memory less often.
  if (unit.threads >= 64) {
    tilings.front().part_columns = 64;
    tilings.push_back({128, 256, 32, 64, 64, 3});
  }
  return tilings;
}

std::vector<Tiling> multistage_tilings(const Target& target, const KernelSpec& spec) {
  const MatrixUnit* unit = spec.unit(target, tiles::Units::plain);
  if (unit == nullptr) return {};
  // Without async copies, narrow runs would take more registers than there are.
  if (!target.has_async_copy && !spec.is_aligned()) return {};
  std::vector<Tiling> tilings = multistage_shapes(target, spec, *unit);
  for (Tiling& tiling : tilings) {
    tiling.k = static_cast<int>(tiling.k / relative_width(spec));
    if (!target.has_async_copy) tiling.stages = 2;
    while (tiling.stages > 2 && multistage_bytes(spec, tiling) > target.shared_bytes) --tiling.stages;
  }
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return multistage_bytes(spec, tiling) > target.shared_bytes || tiling.parts() * unit->threads > target.max_threads;
  });
  return tilings;
}

bool suits_multistage(const Target& target, const KernelSpec& spec) {
  return !multistage_tilings(target, spec).empty();
}

TileCost multistage_cost(const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  constexpr std::int64_t sums_in_registers = 32768;
  const int sums = tiling.rows * tiling.columns, read = tiling.parts() * (tiling.part_rows + tiling.part_columns);
  const std::int64_t fitting = std::min(target.shared_bytes / multistage_bytes(spec, tiling),
                                        sums_in_registers / sums / registers_for_sums(spec));
  const double multiplying = sums / (spec.dtype == DType::f64 ? 900.0 : 1500);
  const TileCost cost = {.per_k = relative_width(spec) * std::max(multiplying, read / 79.0) +
                                  (spec.computes_right() ? tiling.columns / 15.0 : 0),
                         .latency_per_k = 790.0 / (tiling.k * (tiling.stages - 1)),
                         .per_tile = 370 + sums / (spec.splits_k() || spec.epilogue.aligned ? 57.0 : 4.3),
                         .resident = std::max(static_cast<int>(fitting), 1)};
  return with_narrow_loads(cost, spec, tiling);
}

Program build_multistage(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  const MatrixUnit& unit = *spec.unit(target, tiles::Units::plain);
  const int run = tiling.part_columns / 2;
  Builder k(name, tiles::multistage_threads(unit, tiling), target);
  // Left to itself, a compiler spills a few registers of these to fit one more workgroup.
  if (!target.has_async_copy || !spec.is_aligned() || spec.computes_right() || registers_for_sums(spec) > 1)
    k.set_resident_blocks(1);
  const KernelParameters parameters(k, spec, tiling);
  const std::unique_ptr<tiles::Loader> left = parameters.thread_loader(parameters.left_source(), Side::left);
  const auto multiply_by = [&](const tiles::Loader& right) {
    tiles::multistage(
        k, unit, tiling,
        {parameters.scheduler(), *left, right, *parameters.direct_epilogue(run), parameters.promotion(run)});
  };
  if (spec.computes_right()) {
    const std::unique_ptr<tiles::Source> columns = parameters.right_source(run);
    multiply_by(tiles::RegisterLoader(k, *columns, tiling, Side::right));
  } else {
    const tiles::DenseSource columns(k, parameters.right_in_runs(run));
    multiply_by(*parameters.thread_loader(columns, Side::right));
  }
  return k.finish();
}

}  // namespace

const Family multistage_family = {.name = "multistage",
                                  .loading = Loading::threads,
                                  .suits = suits_multistage,
                                  .build = build_multistage,
                                  .tilings = multistage_tilings,
                                  .cost = multistage_cost};

}  // namespace giz::tensor::product
