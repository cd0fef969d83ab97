// Arrays that are made after others.
#pragma once

#include <giz/array/array.hpp>

namespace giz {

// New arrays with the device, the dtype and the shape of `x`.
[[nodiscard]] Array empty_like(const Array& x);
[[nodiscard]] Array zeros_like(const Array& x);
[[nodiscard]] Array ones_like(const Array& x);
[[nodiscard]] Array full_like(const Array& x, Scalar value);

// The lower and the upper triangle of each matrix, with zeros elsewhere. A positive diagonal lies above the main one.
[[nodiscard]] Array tril(const Array& x, Integer diagonal = 0);
[[nodiscard]] Array triu(const Array& x, Integer diagonal = 0);

/// With `ij`, vector i runs along axis i of a grid. With `xy` the first two change places.
enum class GridIndexing : std::uint8_t { xy, ij };
/// Each vector, as a view that is broadcast over the grid of them all.
[[nodiscard]] std::vector<Array> meshgrid(List<Array> vectors, GridIndexing indexing = GridIndexing::xy);

}  // namespace giz
