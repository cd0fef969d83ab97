// One call of attention, as the host knows it.
#pragma once

#include <vector>

#include "tensor/src/array/data.hpp"
#include "tensor/src/attention/block_mask.hpp"
#include "tensor/src/attention/index_function.hpp"
#include "tensor/src/attention/spec.hpp"

namespace giz::tensor::attention {

/// Checked arguments. Every head of q, k, v and the output is whole, aligned runs.
struct Problem {
  Variant variant;
  Sizes sizes;
  /// The output is [B, H, Lq, Dv], and lies densely as [B, Lq, H, Dv].
  Array q, k, v, output;
  float scale = 1, soft_cap = 1;
  bool causal = false;
  std::int64_t window = 0;
  /// Those that the variant has. The bias is [B, H, Lq, Lk], the scales are [Hkv], and the others are dense.
  Array query_extents, key_extents, pages, bias, sinks, key_scales, value_scales;
  /// Those with bits come first.
  std::vector<PackedArray> masks;
  IndexFunction score;
};

/// One run of a mainloop's kernel.
struct Call {
  const Problem& problem;
  /// It is written in place of the output if `splits` is above 1.
  Buffer records;
  std::int64_t splits = 1, blocks = 0;
  /// The tiles that earlier runs have taken.
  std::int64_t first_tile = 0;
};

/// Queues the kernels that fill the output, which has elements.
void run(Problem problem);

/// Queues the kernel that makes each row of `output` from its `splits` records.
void merge_splits(const ArrayData& output, const Buffer& records, std::int64_t splits);

}  // namespace giz::tensor::attention
