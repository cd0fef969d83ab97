// Small layers of neural networks.
#pragma once

#include <giz/array/array.hpp>

namespace giz {

// An index that is negative or too large reads zeros, and the next sync is a `fault`.

/// `table` [V, D] and integer `ids` [...] give [..., D].
[[nodiscard]] Array embedding(const Array& table, const Array& ids);
/// x [B, L, D] and integer `indices` [B, M] give [B, M, D].
[[nodiscard]] Array gather_rows(const Array& x, const Array& indices);

/// Floats [N, ..., C], with channels last: as layer_norm, over each sample's `groups` runs of adjacent channels.
/// `weight` and `bias` are [C].
[[nodiscard]] Array group_norm(const Array& x, Integer groups, const std::optional<Array>& weight = {},
                               const std::optional<Array>& bias = {}, double eps = 1e-5);

/// [..., 2F] gives [..., F]: gelu of the first half times the second half.
[[nodiscard]] Array geglu(const Array& x);
/// x [B, L, D] and boolean `mask` [B, L] give [B, D], in f32 unless x is f64: the mean of the rows marked true, or
/// zeros if there are none.
[[nodiscard]] Array mean_pool(const Array& x, const Array& mask);

}  // namespace giz
