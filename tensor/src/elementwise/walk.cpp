// Simplifying the axes of an elementwise operation.
#include "tensor/src/elementwise/walk.hpp"

#include <algorithm>
#include <cstdlib>

#include "tensor/src/array/shapes.hpp"

namespace giz::tensor {

Walk::Walk(const ArrayData& result, List<const ArrayData*> inputs)
    : result_(result), inputs_(inputs.data(), inputs.size()), rank_(result.shape.size()) {
  std::ranges::copy(result.shape, sizes_.begin());
  for (std::size_t which = 0; which < operands(); ++which)
    strides_[which] = broadcast_strides(operand(which), result.shape);
  drop_single_axes();
  for (std::size_t sorted = 1; sorted < rank_; ++sorted)
    for (std::size_t axis = sorted; axis > 0 && stride(0, axis - 1) < stride(0, axis); --axis)
      swap_axes(axis - 1, axis);
  merge_axes();
}

void Walk::drop_single_axes() {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < rank_; ++axis)
    if (sizes_[axis] != 1) move_axis(axis, kept++);
  rank_ = std::max<std::size_t>(kept, 1);
  if (kept != 0) return;
  // One element is walked as dense arrays are, and so needs no kernel of its own.
  sizes_[0] = 1;
  for (std::size_t which = 0; which < operands(); ++which) strides_[which][0] = 1;
}

void Walk::merge_axes() {
  std::size_t outer = 0;
  for (std::size_t axis = 1; axis < rank_; ++axis) {
    bool even = true;
    for (std::size_t which = 0; which < operands() && even; ++which)
      even = stride(which, outer) == stride(which, axis) * sizes_[axis];
    if (even)
      sizes_[axis] *= sizes_[outer];
    else
      ++outer;
    move_axis(axis, outer);
  }
  rank_ = outer + 1;
}

void Walk::move_axis(std::size_t from, std::size_t to) {
  if (from == to) return;
  sizes_[to] = sizes_[from];
  for (std::size_t which = 0; which < operands(); ++which) strides_[which][to] = strides_[which][from];
}

void Walk::swap_axes(std::size_t a, std::size_t b) {
  std::swap(sizes_[a], sizes_[b]);
  for (std::size_t which = 0; which < operands(); ++which) std::swap(strides_[which][a], strides_[which][b]);
}

std::int64_t Walk::reach() const {
  std::int64_t farthest = 0;
  for (std::size_t which = 0; which < operands(); ++which) {
    std::int64_t last = operand(which).offset;
    for (std::size_t axis = 0; axis < rank_; ++axis) last += (sizes_[axis] - 1) * std::abs(stride(which, axis));
    farthest = std::max(farthest, last + 1);
  }
  return farthest;
}

}  // namespace giz::tensor
