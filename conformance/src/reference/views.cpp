// Following views element by element.
#include "conformance/src/reference/views.hpp"

#include <numeric>

namespace giz::conformance {

Array to_array(const Gpu& gpu, const Data& data, const Shape& shape) {
  return Tensor(data.dtype(), shape, data.bytes()).on(gpu);
}

Array to_array(const Gpu& gpu, const Data& data) { return to_array(gpu, data, {data.size()}); }

TrackedView::TrackedView(const Gpu& gpu, const Data& data, const Shape& shape)
    : whole_(to_array(gpu, data, shape)),
      array_(whole_),
      data_(data),
      shape_(shape),
      places_(static_cast<std::size_t>(data.size())) {
  std::iota(places_.begin(), places_.end(), 0);
}

template <class F>
TrackedView TrackedView::rearranged(Array array, const Shape& shape, F source) const {
  TrackedView view = *this;
  view.array_ = std::move(array);
  view.shape_ = shape;
  view.places_.clear();
  Coordinates at(shape.size());
  for (std::int64_t left = shape.elements(); left > 0; --left) {
    const Coordinates from = source(at);
    std::int64_t place = 0;
    for (std::size_t axis = 0; axis < from.size(); ++axis) place = place * shape_[axis] + from[axis];
    view.places_.push_back(places_.at(static_cast<std::size_t>(place)));
    for (std::size_t axis = at.size(); axis-- > 0;) {
      if (++at[axis] < shape[axis]) break;
      at[axis] = 0;
    }
  }
  return view;
}

TrackedView TrackedView::reshape(const Shape& shape) const {
  TrackedView view = *this;
  view.array_ = array_.reshape(shape);
  view.shape_ = shape;
  return view;
}

TrackedView TrackedView::transpose(List<int> order) const {
  Shape shape;
  for (const int axis : order) shape.push_back(shape_[static_cast<std::size_t>(axis)]);
  return rearranged(array_.transpose(order), shape, [&](const Coordinates& at) {
    Coordinates from(at.size());
    for (std::size_t axis = 0; axis < at.size(); ++axis) from[static_cast<std::size_t>(order[axis])] = at[axis];
    return from;
  });
}

TrackedView TrackedView::broadcast_to(const Shape& shape) const {
  return rearranged(array_.broadcast_to(shape), shape, [&](const Coordinates& at) {
    Coordinates from(at.end() - std::ssize(shape_), at.end());
    for (std::size_t axis = 0; axis < from.size(); ++axis) from[axis] %= shape_[axis];
    return from;
  });
}

TrackedView TrackedView::slice(List<std::int64_t> begin, List<std::int64_t> end) const {
  Shape shape;
  for (std::size_t axis = 0; axis < begin.size(); ++axis) shape.push_back(end[axis] - begin[axis]);
  return rearranged(array_.slice(begin, end), shape, [&](Coordinates at) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] += begin[axis];
    return at;
  });
}

Data TrackedView::elements() const {
  Data gathered(data_.dtype(), std::ssize(places_));
  for (std::int64_t at = 0; const std::int64_t place : places_) gathered.set_bits(at++, data_.bits(place));
  return gathered;
}

Data TrackedView::whole_with(const Data& elements) const {
  Data changed = data_;
  for (std::int64_t at = 0; const std::int64_t place : places_) changed.set_bits(place, elements.bits(at++));
  return changed;
}

TrackedView tracked_bits(Trial& trial, DType dtype, const Shape& shape) {
  return {trial.gpu(), trial.random().bits(dtype, shape.elements()), shape};
}

TrackedView tracked_uniform(Trial& trial, DType dtype, const Shape& shape, double largest) {
  return {trial.gpu(), trial.random().uniform(dtype, shape.elements(), -largest, largest), shape};
}

TrackedView tracked_integers(Trial& trial, DType dtype, const Shape& shape, std::int64_t low, std::int64_t high) {
  return {trial.gpu(), trial.random().integers(dtype, shape.elements(), low, high), shape};
}

}  // namespace giz::conformance
