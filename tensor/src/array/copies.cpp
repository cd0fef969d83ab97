// Operations that move elements without changing them.
#include "tensor/src/array/copies.hpp"

#include "codegen/src/support/overflow.hpp"
#include "core/src/library.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/join.hpp"
#include "tensor/src/array/overlap.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/elementwise/run.hpp"

namespace giz {

using tensor::Argument;
using tensor::ArrayData;
using tensor::data_of;

ArrayData tensor::dense_copy(std::string_view operation, const ArrayData& source) {
  ArrayData copy = data_of(new_array(operation, source.gpu, source.dtype, source.shape));
  copy_elements(copy, source);
  return copy;
}

ArrayData tensor::reversed_copy(std::string_view operation, ArrayData source, AxisSet axes) {
  for (std::size_t axis = 0; axis < source.shape.size(); ++axis) {
    if (!axes[axis]) continue;
    source.offset += (source.shape[axis] - 1) * source.strides[axis];
    source.strides[axis] = -source.strides[axis];
  }
  return dense_copy(operation, source);
}

ArrayData tensor::apart_from(std::string_view operation, const ArrayData& target, const ArrayData& source) {
  return may_overlap(target, source) ? dense_copy(operation, source) : source;
}

namespace {

/// The shape of `parts` joined along `axis`.
Shape joined_shape(List<Array> parts, const Argument& first, std::size_t axis) {
  Shape shape = first->shape;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Argument part("concat", "parts", parts[i], static_cast<int>(i));
    part.expect_like(first);
    Shape expected = first->shape;
    if (part->rank() == first->rank()) expected[axis] = part->shape[axis];
    if (part->shape != expected)
      part.refuse("has the shape {} but {} has {}. They may differ only along axis {}.", part->shape.to_string(),
                  first.label(), first->shape.to_string(), axis);
    if (add_overflows(shape[axis], expected[axis], shape[axis]))
      part.refuse("makes axis {} too long to count in 63 bits.", axis);
  }
  return shape;
}

}  // namespace

Array Array::contiguous() const {
  const Argument x("contiguous", "x", *this);
  if (!x->dense()) return tensor::make_array(tensor::dense_copy("contiguous", *x));
  if (!x->detached) return *this;
  ArrayData own = *x;
  own.detached = false;
  return tensor::make_array(own);
}

void Array::assign(const Array& source) const {
  const Argument target("assign", "target", *this), from("assign", "source", source);
  from.expect_like(target);
  from.expect_broadcasts_to(target->shape);
  target.expect_writable();
  const ArrayData values = tensor::apart_from("assign", *target, *from);
  if (target->dense()) library::note_overwritten(target->from_first());
  tensor::copy_elements(*target, values);
}

Array concat(List<Array> parts, Integer axis) {
  if (parts.empty()) throw_usage("concat: `parts` is empty, but must hold at least one array.");
  const Argument first("concat", "parts", parts[0], 0);
  const std::size_t along = first.axis(axis.value());
  Array result = tensor::new_array("concat", first->gpu, first->dtype, joined_shape(parts, first, along));
  tensor::join_parts(data_of(result), parts, along);
  return result;
}

}  // namespace giz
