// One run of one of a product's kernels.
#pragma once

#include "tensor/src/kernels/parameter_list.hpp"
#include "tensor/src/product/problem.hpp"
#include "tensor/src/product/trimmed_tiles.hpp"

namespace giz::tensor::product {

/// Where K is cut.
struct Cuts {
  /// The steps of a range of split-K, or of a workgroup's share of stream-K.
  std::int64_t steps = 0;
  /// What this pass of split-K covers, and how many ranges the workspace then holds.
  std::int64_t k_begin = 0, k_end = 0, splits = 0;
};

/// The picks of experts, sorted by expert and cut into slabs. Both are i32.
struct Routes {
  /// The pick at each place.
  Buffer order = {};
  /// Four numbers each: an expert, where its places begin and end, and one unused. The first four hold their count.
  Buffer slabs = {};
};

struct Call {
  const Problem& problem;
  const Buffer& result;
  /// For a product whose K is cut. Its first kernel has the workspace as its result.
  Tiling tiling = {};
  Cuts cuts = {};
  const Buffer* workspace = nullptr;
  Routes routes = {};
  Trim trim = {};
};

}  // namespace giz::tensor::product
