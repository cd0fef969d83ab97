// Views: other shapes and strides on the same memory.
#include "tensor/src/array/views.hpp"

#include <algorithm>
#include <bitset>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz {

using tensor::Argument;
using tensor::ArrayData;
using tensor::make_array;

ArrayData tensor::narrowed(ArrayData array, std::size_t axis, std::int64_t first, std::int64_t count) {
  array.shape[axis] = count;
  // With no elements, the offset could pass the end of the buffer.
  if (array.span() != 0) array.offset += first * array.strides[axis];
  return array;
}

ArrayData tensor::extended(ArrayData array, std::size_t rank) {
  while (array.shape.size() < rank) array.shape.push_back(1);
  return array;
}

ArrayData tensor::with_axis(ArrayData array, std::size_t axis, std::int64_t size, std::int64_t stride) {
  array.shape = chained({axes_between(array.shape, 0, axis), {size}, axes_between(array.shape, axis)});
  for (std::size_t later = array.shape.size() - 1; later > axis; --later)
    array.strides[later] = array.strides[later - 1];
  array.strides[axis] = stride;
  return array;
}

ArrayData tensor::broadcast(ArrayData array, const Shape& shape) {
  array.strides = broadcast_strides(array, shape);
  array.shape = shape;
  return array;
}

Array Array::reshape(Shape shape) const {
  const Argument x("reshape", "x", *this);
  shape = tensor::resolve_reshape(x->shape, shape);
  static_cast<void>(tensor::checked_bytes("reshape", x->dtype, shape));
  const std::optional<tensor::Strides> strides = tensor::reshaped_strides(*x, shape);
  ArrayData view = strides ? *x : tensor::data_of(contiguous());
  view.shape = shape;
  view.strides = strides ? *strides : tensor::dense_strides(shape);
  view.detached = x->detached || !strides;
  return make_array(std::move(view));
}

Array Array::transpose(List<int> order) const {
  const Argument x("transpose", "x", *this);
  const std::size_t rank = x->shape.size();
  const auto refuse = [&] {
    throw_usage("transpose: `order` is [{}], but must name each axis of the shape {} once.", joined(order),
                x->shape.to_string());
  };
  if (!order.empty() && order.size() != rank) refuse();
  ArrayData view = *x;
  std::bitset<Shape::max_rank> named;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t from = order.empty() ? rank - 1 - axis : x.axis(order[axis]);
    if (named[from]) refuse();
    named[from] = true;
    view.shape[axis] = x->shape[from];
    view.strides[axis] = x->strides[from];
  }
  return make_array(std::move(view));
}

Array Array::broadcast_to(Shape shape) const {
  const Argument x("broadcast_to", "x", *this);
  static_cast<void>(tensor::checked_bytes("broadcast_to", x->dtype, shape));
  x.expect_broadcasts_to(shape);
  return make_array(tensor::broadcast(*x, shape));
}

Array Array::slice(List<std::int64_t> begin, List<std::int64_t> end) const {
  const Argument x("slice", "x", *this);
  if (std::max(begin.size(), end.size()) > x->shape.size())
    throw_usage("slice: `begin` is [{}] and `end` is [{}], but the shape {} has only {} axes.", joined(begin),
                joined(end), x->shape.to_string(), x->shape.size());
  ArrayData view = *x;
  for (std::size_t axis = 0; axis < x->shape.size(); ++axis) {
    const std::int64_t size = x->shape[axis];
    const auto place = [&](std::int64_t bound) {
      return std::clamp<std::int64_t>(bound < 0 ? bound + size : bound, 0, size);
    };
    const std::int64_t first = axis < begin.size() ? place(begin[axis]) : 0;
    const std::int64_t last = axis < end.size() ? place(end[axis]) : size;
    view = tensor::narrowed(std::move(view), axis, first, std::max(last, first) - first);
  }
  return make_array(std::move(view));
}

const std::vector<Array> Array::split(Integer parts, Integer axis) const {
  const Argument x("split", "x", *this);
  const std::size_t along = x.axis(axis.value());
  const std::int64_t count = parts.value();
  if (count < 1 || count > INT32_MAX || x->shape[along] % count != 0)
    throw_usage(
        "split: `parts` is {}, but must be from 1 to 2^31 - 1 and divide {}, the size of axis {} of {}. Use slice for "
        "unequal parts.",
        count, x->shape[along], axis.value(), x->shape.to_string());
  const std::int64_t size = x->shape[along] / count;
  std::vector<Array> views;
  views.reserve(static_cast<std::size_t>(count));
  for (int part = 0; part < count; ++part) views.push_back(make_array(tensor::narrowed(*x, along, part * size, size)));
  return views;
}

}  // namespace giz
