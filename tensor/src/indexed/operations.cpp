// The operations that take indices: their checks, and the views that make each one a move_indexed.
#include <giz/array/elementwise.hpp>
#include <giz/array/indexing.hpp>
#include <giz/array/layers.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/indexed/move.hpp"
#include "tensor/src/indexed/scatter.hpp"

namespace giz {

using tensor::apart_from;
using tensor::Argument;
using tensor::ArrayData;
using tensor::broadcast;
using tensor::data_of;
using tensor::extended;
using tensor::IndexedOperation;
using tensor::NegativeIndex;

namespace {

void expect_indices(const Argument& indices, const Argument& into) {
  indices.expect_same_device(into);
  indices.expect_integer();
}

Array pick_along(IndexedOperation operation, std::string_view name, const Array& array, const Array& indices,
                 Integer axis, NegativeIndex negative) {
  const Argument x(name, "x", array), chosen(name, "indices", indices);
  const std::size_t along = x.axis(axis.value());
  expect_indices(chosen, x);
  chosen.expect_rank(x->rank());
  Shape others = x->shape;
  others[along] = 1;
  const std::optional<Shape> shape = tensor::broadcast_together(others, chosen->shape);
  if (!shape)
    chosen.refuse("has the shape {} but `x` has {}. Except along axis {}, sizes must match or be 1.",
                  chosen->shape.to_string(), x->shape.to_string(), along);
  Array result = tensor::new_array(name, x->gpu, x->dtype, *shape);
  move_indexed(operation, data_of(result), *x, along, *chosen, negative);
  return result;
}

Array scatter_along(std::string_view name, const Array& array, Integer axis, const Array& indices, const Term& source,
                    void (Array::*write)(List<Subscript>, const Term&) const) {
  const Argument x(name, "x", array), chosen(name, "indices", indices);
  const std::size_t along = x.axis(axis.value()), rank = x->shape.size();
  expect_indices(chosen, x);
  chosen.expect_rank(x->rank());
  const Array values = array_like(name, "source", source, x);
  Argument(name, "source", values).expect_broadcasts_to(chosen->shape);
  std::vector<Subscript> subscripts;
  for (std::size_t other = 0; other < rank; ++other) {
    const std::int64_t size = chosen->shape[other];
    if (other != along && size > x->shape[other])
      chosen.refuse("has the shape {} but `x` has {}. Except along axis {}, it may be no longer.",
                    chosen->shape.to_string(), x->shape.to_string(), along);
    subscripts.emplace_back(
        other == along ? indices
                       : tensor::make_array(extended(data_of(Array::arange(x->gpu, DType::i64, size)), rank - other)));
  }
  Array result = tensor::make_array(tensor::dense_copy(name, *x));
  (result.*write)(subscripts, values);
  return result;
}

}  // namespace

Array tensor::narrow_indices(const Array& indices) {
  if (indices.dtype() == DType::i32) return indices;
  static const Fused narrow =
      fuse([](const Array& x) { return clip(x.cast(DType::i64), -1, INT32_MAX).cast(DType::i32); });
  return narrow(indices);
}

Array embedding(const Array& table, const Array& ids) {
  const Argument rows("embedding", "table", table), chosen("embedding", "ids", ids);
  rows.expect_rank(2);
  expect_indices(chosen, rows);
  const std::size_t rank = chosen->shape.size();
  if (rank == Shape::max_rank) chosen.refuse("has rank {}, so the result would have too many axes. Reshape it.", rank);

  // A single id counts as a list of one, so that the rows have an axis.
  const std::size_t axis = std::max<std::size_t>(rank, 1) - 1;
  Shape shape = chosen->shape, table_shape;
  shape.push_back(rows->size(1));
  while (table_shape.size() < axis) table_shape.push_back(1);
  for (const std::int64_t size : rows->shape) table_shape.push_back(size);
  Array result = tensor::new_array("embedding", rows->gpu, rows->dtype, shape);
  move_indexed(IndexedOperation::embedding, broadcast(data_of(result), rank == 0 ? Shape{1, shape[0]} : shape),
               broadcast(*rows, table_shape), axis, extended(*chosen, axis + 2));
  return result;
}

Array gather_rows(const Array& x, const Array& indices) {
  const Argument rows("gather_rows", "x", x), chosen("gather_rows", "indices", indices);
  rows.expect_rank(3);
  expect_indices(chosen, rows);
  chosen.expect_rank(2);
  chosen.expect_shape({rows->size(0), chosen->size(1)});
  Array result =
      tensor::new_array("gather_rows", rows->gpu, rows->dtype, {rows->size(0), chosen->size(1), rows->size(2)});
  move_indexed(IndexedOperation::gather_rows, data_of(result), *rows, 1, extended(*chosen, 3));
  return result;
}

Array Array::take_along(const Array& indices, Integer axis) const {
  return pick_along(IndexedOperation::take_along, "take_along", *this, indices, axis, NegativeIndex::faults);
}

Array take_along_axis(const Array& x, const Array& indices, Integer axis) {
  return pick_along(IndexedOperation::take_along_axis, "take_along_axis", x, indices, axis,
                    NegativeIndex::counts_from_end);
}

Array take(const Array& x, const Array& indices, Axis axis) {
  const Argument from("take", "x", x), chosen("take", "indices", indices);
  if (!axis.index()) return take(x.reshape({from->shape.elements()}), indices, 0);
  const std::size_t along = from.axis(*axis.index());
  expect_indices(chosen, from);
  Shape shape = from->shape;
  shape[along] = chosen->shape.elements();
  const Array result = tensor::new_array("take", from->gpu, from->dtype, shape);
  const ArrayData list = extended(data_of(indices.reshape({shape[along]})), shape.size() - along);
  move_indexed(IndexedOperation::take, data_of(result), *from, along, list, NegativeIndex::counts_from_end);
  return result.reshape(
      tensor::chained({tensor::axes_between(shape, 0, along), chosen->shape, tensor::axes_between(shape, along + 1)}));
}

Array scatter(const Array& x, Integer axis, const Array& indices, const Term& source) {
  return scatter_along("scatter", x, axis, indices, source, &Array::assign_at);
}

Array scatter_add(const Array& x, Integer axis, const Array& indices, const Term& source) {
  Argument("scatter_add", "x", x).expect_number();
  return scatter_along("scatter_add", x, axis, indices, source, &Array::add_at);
}

void Array::assign_at(Integer axis, const Array& indices, const Array& source) const {
  const Argument target("assign_at", "target", *this), chosen("assign_at", "indices", indices);
  const Argument from("assign_at", "source", source);
  const std::size_t along = target.axis(axis.value());
  expect_indices(chosen, target);
  chosen.expect_rank(1);
  from.expect_like(target);
  Shape shape = target->shape;
  shape[along] = chosen->size(0);
  from.expect_broadcasts_to(shape);
  target.expect_writable();
  const ArrayData slices = broadcast(apart_from("assign_at", *target, *from), shape);
  if (chosen->size(0) > 1) {
    const Array wide = indices.cast(DType::i64);
    const Array places = where((wide >= 0) & (wide < target->shape[along]), wide, -1).contiguous();
    return scatter_in_order(tensor::Scatter::assigns, *target, along, data_of(places), slices);
  }
  move_indexed(IndexedOperation::assign_at, slices, *target, along,
               extended(apart_from("assign_at", *target, *chosen), shape.size() - along));
}

}  // namespace giz
