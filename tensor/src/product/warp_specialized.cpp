// Products on matrix units where there is TMA: their tilings, and the parts that they are made of.
#include <algorithm>
#include <cmath>

#include "tensor/src/product/cost_model.hpp"
#include "tensor/src/product/parameters.hpp"
#include "tile/src/support/fragments.hpp"

namespace giz::tensor::product {
namespace {

constexpr int step = 64, unit_rows = 64;

bool lies_along_k(const KernelSpec& spec) { return spec.left.major == Major::k && spec.right.major == Major::k; }

/// Whether the larger unit takes such operands.
bool has_large_unit(const Target& target, const KernelSpec& spec) {
  const MatrixUnit& fastest = *spec.unit(target);
  return fastest.reads_shared && (!fastest.left.is_k_major || lies_along_k(spec));
}

/// A subgroup's own unit, if there is one, takes the parts that are too short for the larger. Both give the same sums.
const MatrixUnit* unit_for(const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  if (tiling.swapped) return tiles::find_unit(target, spec.right_dtype, spec.dtype);
  const bool is_short = tiling.part_rows < unit_rows;
  return spec.unit(target, is_short || !has_large_unit(target, spec) ? tiles::Units::plain : tiles::Units::all);
}

int interleaved_run(const KernelSpec& spec, const Tiling& tiling) {
  return spec.format.bits != 0 ? tiles::DecodingLoader::row_step : tiling.part_columns / 2;
}

tiles::Interleave interleave_of(const KernelSpec& spec, const Tiling& tiling) {
  return {spec.epilogue.matrices > 1 ? interleaved_run(spec, tiling) : 0};
}

/// 0 if threads store their own outputs.
std::int64_t epilogue_bytes(const MatrixUnit& unit, const KernelSpec& spec, const Tiling& tiling) {
  constexpr int few_rows = 16;
  const std::int64_t size = size_of(spec.epilogue.result);
  const bool pays = size == 2 || (size == 4 && !spec.splits_k());
  if (!unit.reads_shared || !pays || tiling.rows <= few_rows) return 0;
  return tiles::StagedEpilogue::shared_bytes(unit, tiling, spec.epilogue.result, interleave_of(spec, tiling));
}

Tiling plain(int rows, int columns, int part_rows = unit_rows) { return {rows, columns, step, part_rows, columns}; }

Tiling swapped(int rows, int columns, int k = step, int part_columns = unit_rows) {
  return {.rows = rows, .columns = columns, .k = k, .part_rows = rows, .part_columns = part_columns, .swapped = true};
}

Tiling sharing(Side multicast, Tiling tiling) {
  tiling.cluster = 2;
  tiling.multicast = multicast;
  return tiling;
}

Tiling with_long_steps(Tiling tiling) {
  tiling.k *= 2;
  return tiling;
}

Tiling twice_resident(Tiling tiling) {
  tiling.resident = 2;
  return tiling;
}

std::vector<Tiling> for_subgroup_units(const KernelSpec& spec) {
  std::vector<Tiling> tilings = {
      {128, 128, step, 64, 32}, {128, 64, step, 32, 32}, {64, 64, step, 32, 32}, {32, 64, step, 16, 32}};
  for (const int rows : {16, 32}) {
    // The totals of two matrices leave no registers for a long step's fragments.
    const int k = rows == 32 && spec.promoting && spec.epilogue.matrices > 1 ? step : 2 * step;
    tilings.insert(tilings.end(), {{rows, 128, k, rows, 32}, {rows, 64, 256, rows, 16}, {rows, 32, 256, rows, 8}});
  }
  if (spec.dtype != DType::f64) return tilings;
  tilings.front() = twice_resident({64, 64, step, 32, 32});
  tilings.insert(tilings.end(), {twice_resident({32, 64, step, 16, 32}), {32, 32, 2 * step, 16, 16}});
  return tilings;
}

/// Sides in fine steps let a product fill whole waves. A gated product's halves each need a block of the unit's rows.
std::vector<Tiling> for_dense_weights(const KernelSpec& spec) {
  using enum Side;
  const int matrices = spec.epilogue.matrices;
  Tiling ping_pong = plain(128, 128, 128);
  ping_pong.ping_pong = true;
  std::vector<Tiling> tilings = {plain(128, 256),
                                 sharing(right, plain(128, 256)),
                                 plain(128, 192),
                                 sharing(left, plain(128, 192)),
                                 sharing(right, plain(128, 192)),
                                 sharing(left, plain(128, 160)),
                                 sharing(left, plain(128, 64)),
                                 ping_pong,
                                 sharing(left, ping_pong),
                                 sharing(right, ping_pong),
                                 sharing(left, plain(256, 160, 128)),
                                 sharing(left, plain(256, 192, 128)),
                                 swapped(192, 256, step, 128),
                                 sharing(right, plain(64, 128)),
                                 twice_resident(plain(64, 128)),
                                 twice_resident(plain(64, 64))};
  for (const int columns : {256, 192, 128, 96, 64}) tilings.push_back(plain(64, columns));
  for (const int rows : {16, 32, 48}) {
    const Tiling narrow = swapped(rows, unit_rows * matrices, 2 * step, unit_rows * matrices);
    tilings.push_back(narrow);
    if (rows < 48) tilings.push_back(twice_resident(narrow));
    // A cluster keeps in step, so the sectors that its tiles share are read once.
    if (rows < 48 && spec.right.major == Major::mn) tilings.push_back(sharing(left, narrow));
  }
  tilings.insert(tilings.end(), {plain(128, 128), plain(128, 64), with_long_steps(plain(64, 64)),
                                 with_long_steps(plain(64, 128)), with_long_steps(plain(128, 64))});
  // Promotion takes a part in strips, so these need no more registers than those of half their size.
  if (spec.promoting) {
    const Tiling tall = plain(256, 128, 128), wide = {128, 256, step, 128, 128};
    tilings.insert(tilings.end(), {tall, sharing(left, tall), sharing(right, wide), sharing(left, plain(128, 128))});
  }
  // Gathering takes no clusters, and for narrow tiles it needs a second producer.
  if (spec.left.gathered) tilings.insert(tilings.end(), {plain(128, 160), twice_resident(plain(128, 64))});
  if (spec.window_rank != 0)
    tilings.insert(tilings.end(), {sharing(right, plain(128, 160)), sharing(right, plain(128, 128))});
  if (matrices > 1) return tilings;
  for (const int rows : {16, 32}) tilings.push_back({rows, 32, 256, rows, 8});
  tilings.insert(tilings.end(),
                 {swapped(80, 128), swapped(96, 128), swapped(144, 128), sharing(right, swapped(192, 128))});
  return tilings;
}

/// Decoding is most of the work for few rows, so those take long steps and many consumers.
std::vector<Tiling> for_packed_weights(const BlockFormat& format, DType dtype) {
  std::vector<Tiling> tilings = {swapped(16, 256, 256), swapped(80, 256, 128, 128)};
  // Four consumers lack the registers for more words and more sums at once.
  if (format.bits == 4) tilings.insert(tilings.end(), {swapped(32, 256, 256), swapped(48, 256, 128)});
  for (const int rows : {16, 32, 48, 64, 80, 96}) tilings.push_back(swapped(rows, 128, 256));
  for (const int rows : {80, 96, 112, 128, 160, 192}) tilings.push_back(swapped(rows, 128, 128));
  for (const int rows : {64, 160, 192, 224, 256}) tilings.push_back(swapped(rows, 128));
  // Decoding through f32 leaves wide tiles fewer registers.
  if (format.decodes_in(dtype)) return tilings;
  std::erase_if(tilings, [](const Tiling& tiling) { return tiling.columns > 128; });
  tilings.push_back(swapped(16, 256, 128));
  return tilings;
}

/// Whether a thread has the registers for its sums and for their totals.
bool has_room_for_totals(const MatrixUnit& unit, const KernelSpec& spec, const Tiling& tiling) {
  const int totals = tiling.part_rows * tiling.part_columns / unit.threads;
  const int strips =
      spec.promoting && unit.reads_shared ? (tiling.swapped ? tiling.part_columns : tiling.part_rows) / unit_rows : 1;
  // A scale for each column takes as many as half of a strip, and the same again for the next span.
  const bool scales_columns = spec.promoting && spec.promoting->right_group != 0 && spec.promoting->right_rows == 1;
  const bool scales_rows = spec.promoting && spec.promoting->left_group != 0;
  const int scales = (tiling.swapped ? scales_rows : scales_columns) ? 3 * totals / strips / 2 * (tiling.k / step) : 0;
  const bool is_crowded = tiling.resident > 1 || tiling.consumers() > 2;
  const int most = spec.format.bits == 0 ? (is_crowded ? 64 : spec.promoting ? 192 : 160) : (is_crowded ? 16 : 112);
  return !tiling.ping_pong && totals + totals / strips + scales <= most;
}

/// A producer has the registers for a few dozen narrow runs, and fewer if large parts take the rest.
bool threads_can_load(const KernelSpec& spec, const Tiling& tiling, Side side) {
  constexpr int most_bytes = 16384, most_sums = 64 * 128, least_stages = 3;
  const auto bytes = [&](Side each) { return size_of(spec.dtype) * tiling.extent(each) * tiling.k; };
  const auto in_registers = [&](Side each) { return spec.layout(each).alignment < least_copy_bytes ? bytes(each) : 0; };
  const int sums = tiling.part_rows * tiling.part_columns * (spec.keeps_totals() ? 2 : 1);
  const bool has_registers = spec.is_aligned() ? sums <= 2 * most_sums : sums <= most_sums && spec.format.bits == 0;
  return in_registers(Side::left) + in_registers(Side::right) <= most_bytes &&
         (tiling.swapped || tiling.part_rows >= unit_rows) &&
         (tiling.cluster == 1 || (spec.window_rank != 0 && tiling.sharers(side) == 1)) && tiling.consumers() <= 2 &&
         has_registers && tiling.stages >= least_stages && is_power_of_two(tiling.extent(side)) &&
         bytes(side) <= most_bytes;
}

/// A narrow panel takes many boxes, each of which uses a part of its cache lines.
bool loads_well(const KernelSpec& spec, const Tiling& tiling, Side side) {
  const Major major = spec.layout(side).major;
  const tiles::Interleave interleave = side == Side::left ? tiles::Interleave() : interleave_of(spec, tiling);
  if (interleave.run != 0 && (interleave.run < 16 || !is_power_of_two(interleave.run))) return false;
  if (!spec.layout(side).suits_tma()) return threads_can_load(spec, tiling, side);
  const int share = tiling.extent(side) / tiling.sharers(side);
  return tiles::TmaLoader::fits(spec.dtype, major, interleave, tiling, side) &&
         (major == Major::k || share % panel_width == 0 || share <= panel_width / 2);
}

std::vector<Tiling> warp_specialized_tilings(const Target& target, const KernelSpec& spec) {
  constexpr int most_stages = 16, least_stages = 2, reserved_bytes = 1024;
  const bool is_packed = spec.format.bits != 0, is_large = has_large_unit(target, spec);
  std::vector<Tiling> tilings = is_packed  ? for_packed_weights(spec.format, spec.dtype)
                                : is_large ? for_dense_weights(spec)
                                           : for_subgroup_units(spec);
  std::erase_if(tilings, [&](const Tiling& tiling) {
    const MatrixUnit* unit = unit_for(target, spec, tiling);
    // Scales, and results of 32 bits, take more registers on their way out.
    constexpr int most_sums = 128 * 160;
    if (size_of(spec.dtype) != 2 && tiling.part_rows * tiling.part_columns > most_sums) return true;
    return unit == nullptr || (spec.keeps_totals() && !has_room_for_totals(*unit, spec, tiling));
  });
  for (Tiling& tiling : tilings) {
    tiling.k = static_cast<int>(tiling.k / relative_width(spec));
    tiling.stages = least_stages;
    const std::int64_t room = target.shared_bytes / tiling.resident - std::int64_t{reserved_bytes} * tiling.resident -
                              epilogue_bytes(*unit_for(target, spec, tiling), spec, tiling);
    const double stage = is_packed ? tiling.k * bytes_per_k(spec, tiling.rows, 0) +
                                         static_cast<double>(tiles::DecodingLoader::stage_bytes(tiling, spec.format))
                                   : tiling.k * bytes_per_k(spec, tiling.rows, tiling.columns);
    const double fitting = static_cast<double>(room) / stage;
    // What stages leave is the first cache, where a decoder's scales should stay from one step to the next.
    tiling.stages = std::min(static_cast<int>(fitting), is_packed ? std::max(512 / tiling.k, 4) : most_stages);
  }
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return tiling.stages < (is_packed ? 3 : least_stages) || tiling.cluster > target.max_cluster ||
           (tiling.cluster > 1 && spec.decomposition == Decomposition::stream_k) ||
           (tiling.k > k_chunk && spec.decomposition != Decomposition::data_parallel) ||
           (!is_large && (!spec.left.suits_tma() || !spec.right.suits_tma())) ||
           !loads_well(spec, tiling, Side::left) ||
           !(is_packed ? tiles::DecodingLoader::fits(tiling, spec.format, interleave_of(spec, tiling))
                       : loads_well(spec, tiling, Side::right));
  });
  return tilings;
}

TileCost warp_specialized_cost(const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  const MatrixUnit& unit = *unit_for(target, spec, tiling);
  const bool is_packed = spec.format.bits != 0;
  const double sums = tiling.rows * tiling.columns;
  // A unit reads its second operand from workgroup memory for each block of its first, and that too unless decoded.
  const int first = tiling.swapped ? tiling.columns : tiling.rows;
  const double read = sums / unit_rows + (is_packed ? 0 : first);
  const double multiplying =
      relative_width(spec) * (unit.reads_shared
                                  ? std::max(sums / 3170, read / 76)
                                  : std::max(sums / (spec.dtype == DType::f64 ? 950 : 1200),
                                             tiling.parts() * (tiling.part_rows + tiling.part_columns) / 78.0));
  const double decoding = spec.format.decodes_in(spec.dtype) ? 1 : 1.5;
  // A consumer that promotes waits for its own multiplies, and then for its additions.
  const double promoting = spec.promoting ? (0.6 + 1.3 * multiplying) / tiling.parts() : 0;
  const double sums_stored = spec.splits_k() ? 18 : spec.epilogue.aligned ? 33 : 10;
  const double storing =
      (is_packed ? 490 : 340) + sums / sums_stored * (spec.splits_k() ? 1 : std::max(relative_width(spec), 1.0));
  const TileCost cost = {
      .per_k = is_packed ? std::hypot(multiplying, decoding * tiling.columns / 41) : multiplying,
      .latency_per_k = 127.0 / tiling.k + promoting + (is_packed ? decoding * tiling.part_columns / 53 : 0),
      .per_tile = tiling.ping_pong ? 0.75 * storing : storing,
      .once = (tiling.ping_pong ? 0.25 * storing : 0) + (tiling.cluster > 1 ? 720 : 0),
      .resident = tiling.resident};
  return with_narrow_loads(cost, spec, tiling);
}

Program build_warp_specialized(const Target& target, const KernelSpec& spec, const Tiling& tiling,
                               const std::string& name) {
  const MatrixUnit& unit = *unit_for(target, spec, tiling);
  const int run = interleaved_run(spec, tiling);
  Builder k(name, tiles::warp_specialized_threads(unit, tiling), target);
  const KernelParameters parameters(k, spec, tiling);

  std::optional<tiles::DenseSource> columns;
  const auto dense = [&](const Matrix& matrix, Side side) -> std::unique_ptr<tiles::Loader> {
    if (spec.layout(side).suits_tma()) return std::make_unique<tiles::TmaLoader>(k, matrix, tiling, side);
    return parameters.thread_loader(side == Side::left ? parameters.left_source() : columns.emplace(k, matrix), side);
  };
  const std::optional<BlockMatrix>& blocks = parameters.packed_weights();
  const Matrix weights = parameters.right_in_runs(run);
  const std::unique_ptr<tiles::Loader> left = dense(parameters.left, Side::left);
  const std::unique_ptr<tiles::Loader> right =
      blocks ? std::make_unique<tiles::DecodingLoader>(k, unit, tiling, tiles::BlockSource(weights, *blocks),
                                                       parameters.packed_words())
             : dense(weights, Side::right);

  const auto make_epilogue = [&]() -> std::unique_ptr<tiles::Epilogue> {
    if (epilogue_bytes(unit, spec, tiling) == 0) return parameters.direct_epilogue(run);
    const tiles::Output output = parameters.output_in_runs(run);
    if (spec.epilogue.aligned && !spec.grouped)
      return std::make_unique<tiles::TmaEpilogue>(k, output, unit, tiling, parameters.output);
    return std::make_unique<tiles::StagedEpilogue>(k, output, unit, tiling, parameters.output);
  };
  const std::unique_ptr<tiles::Epilogue> epilogue = make_epilogue();
  std::optional<tiles::RunningTotals> totals;
  if (spec.decomposition == Decomposition::serial_k) totals.emplace(k, unit, tiling, *epilogue, parameters.k);
  tiles::warp_specialized(
      k, target, unit, tiling,
      {parameters.scheduler(), *left, *right, totals ? *totals : *epilogue, parameters.promotion(run)});
  return k.finish();
}

bool suits_warp_specialized(const Target& target, const KernelSpec& spec) {
  const MatrixUnit* unit = spec.unit(target);
  if (!target.has_tma || !target.has_roles || unit == nullptr || spec.converts()) return false;
  if (spec.window_rank != 0) return unit->reads_shared;
  return spec.format.bits == 0 ||
         (unit->reads_shared && unit->chains && tiles::DecodingLoader::fits(swapped(64, 128), spec.format));
}

}  // namespace

const Family warp_specialized_family = {.name = "warp_specialized",
                                        .loading = Loading::tma,
                                        .persistent = true,
                                        .suits = suits_warp_specialized,
                                        .build = build_warp_specialized,
                                        .tilings = warp_specialized_tilings,
                                        .cost = warp_specialized_cost};

}  // namespace giz::tensor::product
