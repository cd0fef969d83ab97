// One product of a sweep, ready for us and for the peer.
#pragma once

#include "bench/cuda/sweep/cublas.hpp"

namespace giz::bench {

struct Contest {
  /// The operands' values, as [batches, m, k] and [batches, k, n].
  Array left, right;
  std::function<Array()> ours;
  /// It fills `theirs`, unless that is empty because the peer multiplies other values.
  std::function<void()> peer;
  Array theirs = {};
  /// How far our sums may be off, as a share of their terms' magnitudes. With 0 they have the reference order's bits.
  double share = 0x1p-20;
  /// The bytes of our weight over those of the peer's, where speeds are compared for each byte.
  double relative_bytes = 1;
};

[[nodiscard]] Contest contest_for(const Gpu& gpu, const Cublas& cublas, const ProductShape& shape);

}  // namespace giz::bench
