// Views for the library's own use: the arguments are taken to be right.
#pragma once

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// `count` elements of one axis, from `first`.
[[nodiscard]] ArrayData narrowed(ArrayData array, std::size_t axis, std::int64_t first, std::int64_t count);

/// As `shape`, to which it broadcasts.
[[nodiscard]] ArrayData broadcast(ArrayData array, const Shape& shape);

}  // namespace giz::tensor
