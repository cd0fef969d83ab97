// The grid and the parameters that pooling and resizing share.
#include "tensor/src/resample/pixels.hpp"

#include "tensor/src/elementwise/operations.hpp"

namespace giz::tensor {

std::size_t spatial_axes_of(const Argument& x) {
  if (x->rank() < 3 || x->rank() > 5)
    x.refuse("has the shape {}, but must be [N, ..., C] with one to three spatial axes.", x->shape.to_string());
  for (int axis = 1; axis + 1 < x->rank(); ++axis)
    if (x->size(axis) == 0 || x->size(axis) > INT32_MAX)
      x.refuse("has the shape {}, but a spatial size must be from 1 to 2^31 - 1.", x->shape.to_string());
  return x->shape.size() - 2;
}

PixelLayout::PixelLayout(const ArrayData& x, const ArrayData& result, std::int64_t reach)
    : dtype(x.dtype),
      index(index_dtype(std::max({x.span(), result.span(), reach}))),
      axes(x.shape.size() - 2),
      width(widest_access / static_cast<int>(size_of(x.dtype))) {
  if (!lies_in_vectors(x, width)) width = 1;
}

std::string PixelLayout::key() const { return formatted("{}d.{}x{}.{}", axes, name_of(dtype), width, name_of(index)); }

PixelFrame::PixelFrame(Builder& k, const PixelLayout& layout, const Target& target)
    : k_(k),
      layout_(layout),
      result_(k.output(layout.dtype)),
      x_(k.input(layout.dtype)),
      items_(k, target, layout.index, layout.axes + 2) {
  while (sizes_.size() < layout.axes) sizes_.push_back(k.scalar(layout.index));
  for (std::vector<Value>* strides : {&strides_, &result_strides_})
    while (strides->size() < layout.axes + 2) strides->push_back(k.scalar(layout.index));
}

void PixelFrame::launch(const Kernel& kernel, const PixelLayout& layout, const ArrayData& x, const ArrayData& result,
                        std::vector<Scalar> scalars) {
  const Target& target = x.gpu.target();
  Shape grid = result.shape;
  grid[layout.axes + 1] /= layout.width;
  const std::int64_t blocks = Items::append_arguments(scalars, target, layout.index, grid);
  for (std::size_t axis = 0; axis < layout.axes; ++axis) scalars.emplace_back(x.shape[axis + 1]);
  for (const ArrayData* array : {&x, &result})
    for (int axis = 0; axis < x.rank(); ++axis)
      scalars.emplace_back(array->size(axis) == 1 ? 0
                                                  : array->stride(axis) * (axis + 1 == x.rank() ? layout.width : 1));
  x.gpu.run(kernel, blocks, Items::threads(target), {result.buffer, x.from_first()}, scalars);
}

Value PixelFrame::load(const Value& at, Operand inside, Scalar fill) const {
  return cast(x_.load_vector(at, layout_.width, inside, k_.constant(layout_.dtype, fill)), carried(layout_.dtype));
}

void PixelFrame::for_each(const std::function<Value(List<Value>, const Value&)>& make) const {
  k_.await_grid();
  items_.for_each([&](const std::vector<Value>& place) {
    const Value corner = place.front() * strides_.front() + place.back() * strides_.back();
    const Value channels = make(std::span(place).subspan(1, layout_.axes), corner);
    result_.store_vector(offset_of(place, result_strides_), cast(channels, layout_.dtype));
  });
}

}  // namespace giz::tensor
