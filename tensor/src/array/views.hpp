// Views for the library's own use: the arguments are taken to be right.
#pragma once

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// `count` elements of one axis, from `first`.
[[nodiscard]] ArrayData narrowed(ArrayData array, std::size_t axis, std::int64_t first, std::int64_t count);

/// With an axis of size 1 added at the end, as often as `rank` needs.
[[nodiscard]] ArrayData extended(ArrayData array, std::size_t rank);
/// With a new axis before the one that is now `axis`.
[[nodiscard]] ArrayData with_axis(ArrayData array, std::size_t axis, std::int64_t size, std::int64_t stride);

/// As `shape`, to which it broadcasts.
[[nodiscard]] ArrayData broadcast(ArrayData array, const Shape& shape);

}  // namespace giz::tensor
