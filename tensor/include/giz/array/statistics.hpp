// Counts, running totals and differences. `sum`, `var` and the other reductions are Array's methods.
#pragma once

#include <giz/array/array.hpp>

namespace giz {

/// An i64.
[[nodiscard]] Array count_nonzero(const Array& x, const Axes& axes = {}, bool keep = false);
void count_nonzero(const Array&, const Axes&, int) = delete;  // Several axes go in braces.

// As Array::cumsum. With `include_initial`, a 0 or a 1 comes first.
[[nodiscard]] Array cumulative_sum(const Array& x, Axis axis = {}, bool include_initial = false);
[[nodiscard]] Array cumulative_prod(const Array& x, Axis axis = {}, bool include_initial = false);

struct DiffOptions {
  Integer axis = -1;
  /// How many times over.
  Integer n = 1;
  /// Joined to `x` along the axis first.
  std::optional<Array> prepend = {}, append = {};
};

/// Each element less the one before it. For booleans, whether they differ.
[[nodiscard]] Array diff(const Array& x, const DiffOptions& options = {});

}  // namespace giz
