// Arithmetic on shapes and strides. Where a function takes `operation`, that names its usage errors.
#pragma once

#include <optional>

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

[[nodiscard]] Strides dense_strides(const Shape& shape);

/// The bytes of a dense array; nothing if a size is negative or the product overflows.
[[nodiscard]] std::optional<std::int64_t> dense_bytes(DType dtype, const Shape& shape);
/// The same, with a usage error in place of nothing, and for a number that is no DType.
[[nodiscard]] std::int64_t checked_bytes(std::string_view operation, DType dtype, const Shape& shape);

/// What both broadcast to, by NumPy's rule, if there is such a shape.
[[nodiscard]] std::optional<Shape> broadcast_together(const Shape& a, const Shape& b);
/// The strides with which `array` reads as `shape`, to which it broadcasts.
[[nodiscard]] Strides broadcast_strides(const ArrayData& array, const Shape& shape);

/// The sizes of the axes from `first` up to `last`.
[[nodiscard]] Shape axes_between(const Shape& shape, std::size_t first, std::size_t last = Shape::max_rank);
/// The parts, one after another.
[[nodiscard]] Shape chained(List<Shape> parts);
/// Without `axes` or, with `keep`, with 1 for their sizes.
[[nodiscard]] Shape reduced_shape(const Shape& shape, AxisSet axes, bool keep);
/// The one stride with which the axes from `first` up to `last` step, if they do so evenly; 0 if they hold one element.
[[nodiscard]] std::optional<std::int64_t> merged_stride(const Shape& shape, const Strides& strides, std::size_t first,
                                                        std::size_t last);

/// `wanted` with its -1 worked out. It must have as many elements as `from`.
[[nodiscard]] Shape resolve_reshape(const Shape& from, Shape wanted);
/// The strides with which `array` reads as `shape`, of as many elements; nothing if that needs a copy.
[[nodiscard]] std::optional<Strides> reshaped_strides(const ArrayData& array, const Shape& shape);

}  // namespace giz::tensor
