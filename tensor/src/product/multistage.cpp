// Products on matrix units that the threads feed: their tilings, and the parts that they are made of.
#include <algorithm>

#include "tensor/src/product/cost_model.hpp"
#include "tensor/src/product/parameters.hpp"

namespace giz::tensor::product {
namespace {

std::int64_t multistage_bytes(const Tiling& tiling) {
  return std::int64_t{2} * tiling.stages * tiling.k * (tiling.rows + tiling.columns);
}

std::vector<Tiling> multistage_tilings(const Target& target, const KernelSpec& spec) {
  const MatrixUnit* unit = tiles::find_unit(target, spec.dtype, tiles::Units::plain);
  if (unit == nullptr) return {};
  // Without async copies, narrow runs would take more registers than there are.
  if (!target.has_async_copy && !spec.is_aligned()) return {};
  std::vector<Tiling> tilings = {{128, 128, 32, 64, 32, 4}, {64, 64, 64, 32, 32, 4}, {32, 64, 64, 16, 32, 4}};
  // Anything but an aligned async copy waits in registers, which larger parts have none left for.
  const bool copies = target.has_async_copy && spec.format.bits == 0;
  if (copies) tilings.push_back({16, 128, 64, 16, 32, 4});
  if (copies && spec.is_aligned()) {
    tilings.insert(tilings.end(), {{64, 128, 64, 32, 64, 3},
                                   {128, 64, 64, 64, 32, 3},
                                   {128, 128, 64, 64, 64, 3},
                                   {128, 256, 64, 64, 64, 3},
                                   {256, 128, 64, 64, 64, 3}});
  }
  // A unit of 64 threads holds parts twice as large, which read workgroup memory less often.
  if (unit->threads >= 64) {
    tilings.front().part_columns = 64;
    tilings.push_back({128, 256, 32, 64, 64, 3});
  }
  for (Tiling& tiling : tilings) {
    if (!target.has_async_copy) tiling.stages = 2;
    while (tiling.stages > 2 && multistage_bytes(tiling) > target.shared_bytes) --tiling.stages;
  }
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return multistage_bytes(tiling) > target.shared_bytes || tiling.parts() * unit->threads > target.max_threads;
  });
  return tilings;
}

bool suits_multistage(const Target& target, DType dtype) {
  return !multistage_tilings(target, {.dtype = dtype}).empty();
}

TileCost multistage_cost(const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  constexpr std::int64_t sums_in_registers = 32768;
  const int sums = tiling.rows * tiling.columns, read = tiling.parts() * (tiling.part_rows + tiling.part_columns);
  const std::int64_t fitting = std::min(target.shared_bytes / multistage_bytes(tiling), sums_in_registers / sums);
  const TileCost cost = {
      .per_k = std::max(sums / 1500.0, read / 79.0) + (spec.format.bits != 0 ? tiling.columns / 15.0 : 0),
      .latency_per_k = 790.0 / (tiling.k * (tiling.stages - 1)),
      .per_tile = 370 + sums / (spec.splits_k() || spec.epilogue.aligned ? 57.0 : 4.3),
      .resident = std::max(static_cast<int>(fitting), 1)};
  return with_narrow_loads(cost, spec, tiling);
}

Program build_multistage(const Target& target, const KernelSpec& spec, const Tiling& tiling, const std::string& name) {
  const MatrixUnit& unit = *tiles::find_unit(target, spec.dtype, tiles::Units::plain);
  const int run = tiling.part_columns / 2;
  Builder k(name, tiles::multistage_threads(unit, tiling), target);
  // Left to itself, a compiler spills a few registers of these to fit one more workgroup.
  if (target.has_async_copy && (!spec.is_aligned() || spec.format.bits != 0)) k.set_resident_blocks(1);
  const KernelParameters parameters(k, spec, tiling);
  const tiles::DenseSource rows(k, parameters.left);
  const std::unique_ptr<tiles::Loader> left = parameters.thread_loader(rows, Side::left);
  const auto multiply_by = [&](const tiles::Loader& right) {
    tiles::multistage(k, unit, tiling, {parameters.scheduler(), *left, right, *parameters.direct_epilogue(run)});
  };
  if (parameters.packed_weights()) {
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
