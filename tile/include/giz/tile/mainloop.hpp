// Mainloops: how loads and multiplies overlap. Each records the whole body of a kernel, `await_grid` included, from
// parts that were made with the same Builder and Tiling.
#pragma once

#include <giz/tile/epilogue.hpp>
#include <giz/tile/loader.hpp>
#include <giz/tile/scales.hpp>

namespace giz::tiles {

/// Which matrix units will do. A `plain` one does not read workgroup memory by itself.
enum class Units : std::uint8_t { all, plain };
/// The target's fastest such unit for operands of those dtypes, or null. One for f32 may keep only tf32's bits.
[[nodiscard]] const MatrixUnit* find_unit(const Target& target, DType left, DType right, Units among = Units::all);
[[nodiscard]] const MatrixUnit* find_unit(const Target& target, DType dtype, Units among = Units::all);

/// The parts of a product on matrix units.
struct Product {
  const Scheduler& scheduler;
  const Loader &left, &right;
  const Epilogue& epilogue;
  /// With one, a step is whole spans, and there is no ping-pong.
  std::optional<Promotion> promotion = {};
};

/// Producers fill a pipeline while consumers multiply. Workgroups are persistent: run as many as fit the device at
/// once (Gpu::slots), or fewer, in whole clusters. Needs Target::has_roles.
void warp_specialized(Builder& k, const Target& target, const MatrixUnit& unit, const Tiling& tiling,
                      const Product& product);
[[nodiscard]] int warp_specialized_threads(const MatrixUnit& unit, const Tiling& tiling);

/// All threads load a later step, and then multiply the oldest. It takes a plain unit and loaders that do not use TMA.
/// Run a workgroup for each piece of work.
void multistage(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const Product& product);
[[nodiscard]] int multistage_threads(const MatrixUnit& unit, const Tiling& tiling);

/// The parts of a product by fused multiply-adds.
struct SimtProduct {
  const Scheduler& scheduler;
  const Source &left, &right;
  const Epilogue& epilogue;
  /// A sum is one chain for each so much of K, and those are added from +0 in turn. With 0 it is one chain.
  int chunk = 0;
};

/// Each thread multiplies its part in the `sum_dtype`, from two stages. Run a workgroup of Tiling::parts threads for
/// each piece of work. An interleave's run is half of the tile's columns.
void simt(Builder& k, const Tiling& tiling, const SimtProduct& product);
/// The workgroup memory that it takes, with chunks or without.
[[nodiscard]] std::int64_t simt_shared_bytes(const Tiling& tiling, bool has_chunks, DType dtype = DType::f32);

/// Each thread has a piece of work to itself, so that a workgroup takes many small products. Run a thread for each. A
/// sum is one chain, and there is no interleave.
void small_batched(Builder& k, const Tiling& tiling, const SimtProduct& product);

}  // namespace giz::tiles
