// What matmul and linear both do with their arguments.
#pragma once

#include <algorithm>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/product/problem.hpp"

namespace giz::tensor::product {

inline void check_sizes(std::string_view operation, const Sizes& sizes) {
  if (std::max({sizes.batches, sizes.m, sizes.n, sizes.k}) <= largest_size) return;
  throw_usage("{}: {} products of [{}, {}] x [{}, {}] have a size over {}. Split the operands.", operation,
              sizes.batches, sizes.m, sizes.k, sizes.k, sizes.n, largest_size);
}

[[nodiscard]] inline Shape leading(const Shape& shape, std::size_t dropped) {
  Shape axes;
  for (std::size_t axis = 0; axis + dropped < shape.size(); ++axis) axes.push_back(shape[axis]);
  return axes;
}

[[nodiscard]] inline Shape followed_by(Shape shape, std::initializer_list<std::int64_t> sizes) {
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

[[nodiscard]] inline Matrices matrices_of(const ArrayData& array, int row_axis, int k_axis) {
  return {.buffer = array.from_first(),
          .rows = array.size(row_axis),
          .k = array.size(k_axis),
          .row_stride = array.stride(row_axis),
          .k_stride = array.stride(k_axis),
          .dtype = array.dtype};
}

}  // namespace giz::tensor::product
