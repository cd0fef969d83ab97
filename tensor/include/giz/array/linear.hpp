// Products with weights.
#pragma once

#include <giz/array/array.hpp>
#include <giz/array/fused.hpp>

#include <optional>
#include <vector>

namespace giz {

/// What follows the product, in the product's own kernel: the result is then(x w^T + bias, with...).
struct Linear {
  /// One for each row of `w`.
  std::optional<Array> bias = {};
  /// Is traced with x's dtype but gets the unrounded sum. Its result's dtype is the output's.
  std::optional<Fused> then = {};
  /// The further inputs of `then`. They broadcast to the output.
  std::vector<Array> with = {};
  /// `w` is [2F, in], and then(first half, second half, with...) gives [..., F].
  bool gated = false;
};

/// x [..., in] and w [out, in] give [..., out].
[[nodiscard]] Array linear(const Array& x, const Array& w, const Linear& options = {});

/// For an f32 [m, k] x [k, n] whose operands start and end on the host: `gpu`, or the cpu device where that is faster
/// with the transfers counted. The costs are measured on this machine once, and kept with the tunings.
[[nodiscard]] Gpu choose_gemm_device(const Gpu& gpu, std::int64_t m, std::int64_t n, std::int64_t k);

}  // namespace giz
