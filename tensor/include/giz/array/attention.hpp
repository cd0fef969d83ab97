// Attention, and the rotation that gives it positions.
#pragma once

#include <giz/array/array.hpp>

#include <optional>

namespace giz {

/// How the scores are scaled, and which keys a query sees.
struct Attention {
  /// 1 / sqrt(D) if left out.
  std::optional<float> scale = {};
  /// Boolean, where true attends, or in q's dtype and added to the scores. It broadcasts to [B, H, Lq, Lk].
  std::optional<Array> mask = {};
  /// The last query sees the last key, and each query before it one key fewer.
  bool causal = false;
  /// i32 [B]. Later keys and values cost no time and may hold anything, and `causal` ends there.
  std::optional<Array> key_lengths = {};
};

/// softmax(scale q k^T) v, with no array of scores. q is [B, H, Lq, D], and k and v are [B, Hkv, Lk, D], with Hkv
/// dividing H and D up to 256. A row that sees no key gives zeros. The result has q's shape and lies as [B, Lq, H, D].
[[nodiscard]] Array sdpa(const Array& q, const Array& k, const Array& v, const Attention& options = {});

/// Pair i of a head turns by the angle position * frequency[i], a product in f32.
struct Rope {
  /// frequency[i] is base^(-2i / D).
  float base = 10000;
  /// i32 [L] or [B, L]; 0 to L - 1 if left out.
  std::optional<Array> positions = {};
  /// f32 [D / 2], in place of `base`.
  std::optional<Array> frequencies = {};
  /// Pair i is elements 2i and 2i + 1, not i and i + D / 2.
  bool interleaved = false;
};

/// x is [B, H, L, D], with D even.
[[nodiscard]] Array rope(const Array& x, const Rope& options = {});

/// Prepares a step of generation in one kernel. `qkv` is [B, H + 2 Hkv, L, D]: the heads of q, of k and of v. It gives
/// rope(q), and writes rope(k) and v at their positions in `keys` and `values`, which are [B, Hkv, capacity, D]. A
/// batch's positions are distinct. One outside the capacity writes nothing, and the next sync is a `fault`.
[[nodiscard]] Array rope_into_cache(const Array& qkv, const Array& keys, const Array& values, const Rope& options = {});

}  // namespace giz
