// Searches and sets. Indices and counts are i32, so what is searched has under 2^31 elements.
#pragma once

#include <giz/array/array.hpp>

namespace giz {

/// Before the elements that equal a value, or after them.
enum class SearchSide : std::uint8_t { left, right };
/// Where each value would go in `sorted`, which has rank 1 and the order of `sort`.
[[nodiscard]] Array searchsorted(const Array& sorted, const Term& values, SearchSide side = SearchSide::left);
/// Whether each element equals one of `candidates`.
[[nodiscard]] Array isin(const Array& x, const Term& candidates);

// The size of what these give depends on the data. So they wait for it, and cannot be recorded.

/// For each axis, the coordinates of the elements that are not 0, in row-major order.
[[nodiscard]] std::vector<Array> nonzero(const Array& x);

struct UniqueElements {
  /// Ascending. Each NaN is a value of its own, and the two zeros are one.
  Array values;
  /// Where each value first stands, in row-major order.
  Array indices;
  /// In the shape of `x`: which of the values each element is.
  Array inverse_indices;
  Array counts;
};

[[nodiscard]] UniqueElements unique_all(const Array& x);
[[nodiscard]] Array unique_values(const Array& x);
// The values, and their `counts` or the `inverse_indices`.
[[nodiscard]] std::pair<Array, Array> unique_counts(const Array& x);
[[nodiscard]] std::pair<Array, Array> unique_inverse(const Array& x);

}  // namespace giz
