// Products with weights.
#pragma once

#include <giz/array/array.hpp>
#include <giz/array/fused.hpp>

#include <optional>
#include <vector>

namespace giz {

/// What follows the product, in the product's own kernel: the result is then(x w^T + bias, with...).
struct Linear {
  /// A float for each row of `w`.
  std::optional<Array> bias = {};
  /// Is traced with `dtype` but gets the unrounded sum. Its result's dtype is the output's.
  std::optional<Fused> then = {};
  /// The further inputs of `then`. They broadcast to the output.
  std::vector<Array> with = {};
  /// `w` is [2F, in], and then(first half, second half, with...) gives [..., F].
  bool gated = false;
  /// The float that the sums are rounded to. It is x's unless it is set, and bf16 for a Scaled x.
  std::optional<DType> dtype = {};
  /// i32 [..., P], which picks from a weight [E, out, in] and a bias [E, out], and gives [..., P, out]. x is
  /// [..., in], or [..., P, in] with a row for each pick. A number outside the E experts is a later `fault`.
  std::optional<Array> experts = {};
};

/// x [..., in] and w [out, in] give [..., out]. A weight of another float dtype is rounded to x's as it is read, but
/// f64 mixes with no other.
[[nodiscard]] Array linear(const Array& x, const Array& w, const Linear& options = {});

/// For an f32 [m, k] x [k, n] whose operands start and end on the host: `gpu`, or the cpu device where that is faster
/// with the transfers counted. The costs are measured on this machine once, and kept with the tunings.
[[nodiscard]] Gpu choose_gemm_device(const Gpu& gpu, std::int64_t m, std::int64_t n, std::int64_t k);

}  // namespace giz
