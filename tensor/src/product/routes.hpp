// Routing rows to their experts, wholly on the device.
#pragma once

#include "tensor/src/product/call.hpp"

namespace giz::tensor::product {

/// Their counts lie in workgroup memory.
inline constexpr std::int64_t most_experts = 2048;

/// With tiles of one row the picks stay as they are, and each is a slab.
[[nodiscard]] inline bool sorts_picks(const Tiling& tiling) { return tiling.rows > 1; }
/// However the picks fall.
[[nodiscard]] std::int64_t most_slabs(const Problem& problem, const Tiling& tiling);
/// Queues the sorting, if the tiling needs it. An expert's picks come in any order, which no sum depends on.
[[nodiscard]] Routes route(const Problem& problem, const Tiling& tiling);

/// The routes as a product kernel follows them. Its rows are the places of the picks.
struct KernelRoutes {
  /// Declares its parameters.
  KernelRoutes(Builder& k, ParameterList<Call>& list, const Tiling& tiling);

  /// To the rows of the left operand, and to those of the result.
  tiles::RowMap gather, scatter;
  tiles::GroupedScheduler::Slabs slabs;
};

}  // namespace giz::tensor::product
