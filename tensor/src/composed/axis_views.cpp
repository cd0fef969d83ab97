// Views that add, drop, move or spread axes.
#include <giz/array/indexing.hpp>
#include <giz/array/manipulation.hpp>

#include <algorithm>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"

namespace giz {

using tensor::Argument;
using tensor::ArrayData;

Array expand_dims(const Array& x, const Axes& axes) {
  ArrayData view = *Argument("expand_dims", "x", x);
  if (!axes.indices()) throw_usage("expand_dims: `axes` is {{}}, but must name the places of the new axes.");
  std::vector<std::size_t> places =
      tensor::resolve_axes("expand_dims", axes, view.shape.size() + axes.indices()->size());
  std::ranges::sort(places);
  for (const std::size_t place : places) view = tensor::with_axis(view, place, 1, 0);
  return tensor::make_array(view);
}

Array squeeze(const Array& x, const Axes& axes) {
  const Argument array("squeeze", "x", x);
  tensor::AxisSet dropped = array.axes(axes);
  for (std::size_t axis = 0; axis < array->shape.size(); ++axis) {
    if (!dropped[axis] || array->shape[axis] == 1) continue;
    if (axes.indices()) array.refuse("has the shape {}, but axis {} must have size 1.", array->shape.to_string(), axis);
    dropped[axis] = false;
  }
  return x.reshape(tensor::reduced_shape(array->shape, dropped, false));
}

Array permute_dims(const Array& x, List<int> order) {
  const Argument array("permute_dims", "x", x);
  if (order.size() != array->shape.size())
    array.refuse("has the shape {}, but `order` is [{}]. Name each axis once.", array->shape.to_string(),
                 joined(order));
  return x.transpose(order);
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const std::size_t rank = Argument("moveaxis", "x", x)->shape.size();
  const std::vector<std::size_t> from = tensor::resolve_axes("moveaxis", source, rank);
  const std::vector<std::size_t> to = tensor::resolve_axes("moveaxis", destination, rank);
  if (from.size() != to.size())
    throw_usage("moveaxis: `source` has {} axes, but `destination` has {}.", from.size(), to.size());
  std::vector<int> order(rank, -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = static_cast<int>(from[i]);
  for (std::size_t axis = 0; axis < rank; ++axis)
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = static_cast<int>(axis);
  return x.transpose(order);
}

Array matrix_transpose(const Array& x) {
  Argument("matrix_transpose", "x", x).expect_rank_at_least(2);
  return moveaxis(x, -1, -2);
}

const std::vector<Array> unstack(const Array& x, Integer axis) {
  const Argument array("unstack", "x", x);
  const std::int64_t count = array->shape[array.axis(axis.value())];
  if (count > INT32_MAX) array.refuse("has {} slices along axis {}, too many for a list.", count, axis.value());
  const Array rows = moveaxis(x, axis, 0);
  std::vector<Array> slices;
  slices.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) slices.push_back(rows[i]);
  return slices;
}

Shape broadcast_shapes(List<Shape> shapes) {
  Shape all;
  for (const Shape& shape : shapes) {
    static_cast<void>(tensor::checked_bytes("broadcast_shapes", DType::u8, shape));
    const std::optional<Shape> together = tensor::broadcast_together(all, shape);
    if (!together)
      throw_usage("broadcast_shapes: {} does not broadcast with {}. From the last axis, sizes must match or be 1.",
                  shape.to_string(), all.to_string());
    all = *together;
  }
  return all;
}

std::vector<Array> broadcast_arrays(List<Array> arrays) {
  Shape shape;
  for (int position = 0; const Array& array : arrays)
    shape = Argument("broadcast_arrays", "arrays", array, position++).broadcast_with(shape);
  std::vector<Array> views;
  views.reserve(arrays.size());
  for (const Array& array : arrays) views.push_back(array.broadcast_to(shape));
  return views;
}

Array sliding_window_view(const Array& x, List<std::int64_t> window, const Axes& axes) {
  const Argument array("sliding_window_view", "x", x);
  const std::vector<std::size_t> along = tensor::resolve_axes("sliding_window_view", axes, array->shape.size());
  if (window.size() != along.size())
    throw_usage("sliding_window_view: `window` is [{}], but must have a size for each of {} axes.", joined(window),
                along.size());
  ArrayData view = *array;
  for (std::size_t i = 0; i < along.size(); ++i) {
    const std::size_t axis = along[i];
    if (window[i] < 1 || window[i] > view.shape[axis])
      array.refuse("has the shape {}, so no window of {} fits axis {}.", array->shape.to_string(), window[i], axis);
    view.shape[axis] -= window[i] - 1;
    view = tensor::with_axis(view, view.shape.size(), window[i], view.strides[axis]);
  }
  static_cast<void>(tensor::checked_bytes("sliding_window_view", view.dtype, view.shape));
  return tensor::make_array(view);
}

}  // namespace giz
