// Shape, and arithmetic on shapes and strides.
#include "tensor/src/array/shapes.hpp"

#include <algorithm>
#include <ostream>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/overflow.hpp"

namespace giz {

Shape::Shape(std::initializer_list<Integer> sizes) : rank_(sizes.size()) {
  if (rank_ > max_rank) refuse_rank(rank_);
  std::ranges::transform(sizes, sizes_.begin(), &Integer::value);
}

Shape::Shape(const std::vector<std::int64_t>& sizes) : rank_(sizes.size()) {
  if (rank_ > max_rank) refuse_rank(rank_);
  std::ranges::copy(sizes, sizes_.begin());
}

std::int64_t Shape::elements() const { return tensor::checked_bytes("Shape::elements", DType::u8, *this); }

std::string Shape::to_string() const { return formatted("[{}]", joined(*this)); }

void Shape::refuse_rank(std::size_t rank) {
  throw_usage("Shape: {} sizes were given, but the most is {}. Merge some axes.", rank, max_rank);
}

void Shape::refuse_axis(std::size_t axis) const {
  throw_usage("Shape: {} has no axis {}.", to_string(), static_cast<std::ptrdiff_t>(axis));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << shape.to_string(); }

namespace tensor {

Strides dense_strides(const Shape& shape) {
  Strides strides = {};
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::optional<std::int64_t> dense_bytes(DType dtype, const Shape& shape) {
  // A size of 0 does not excuse the others: they still make up the strides.
  std::int64_t bytes = size_of(dtype);
  bool has_elements = true;
  for (const std::int64_t size : shape) {
    if (size == 0)
      has_elements = false;
    else if (size < 0 || multiply_overflows(bytes, size, bytes))
      return std::nullopt;
  }
  return has_elements ? bytes : 0;
}

std::int64_t checked_bytes(std::string_view operation, DType dtype, const Shape& shape) {
  if (size_of(dtype) == 0) throw_usage("{}: `dtype` is {}, which is no DType.", operation, static_cast<int>(dtype));
  if (const std::optional<std::int64_t> bytes = dense_bytes(dtype, shape)) return *bytes;
  if (std::ranges::min(shape) < 0)
    throw_usage("{}: the shape is {}, but no size may be negative.", operation, shape.to_string());
  throw_usage("{}: the shape {} is too large: its bytes cannot be counted in 63 bits.", operation, shape.to_string());
}

std::optional<Shape> broadcast_together(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const std::size_t added = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = result[added + axis];
    if (size == 1)
      size = shorter[axis];
    else if (shorter[axis] != 1 && shorter[axis] != size)
      return std::nullopt;
  }
  return result;
}

Strides broadcast_strides(const ArrayData& array, const Shape& shape) {
  Strides strides = {};
  const std::size_t added = shape.size() - array.shape.size();
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis)
    if (array.shape[axis] != 1) strides[added + axis] = array.strides[axis];
  return strides;
}

Shape axes_between(const Shape& shape, std::size_t first, std::size_t last) {
  Shape sizes;
  for (std::size_t axis = first; axis < std::min(last, shape.size()); ++axis) sizes.push_back(shape[axis]);
  return sizes;
}

Shape chained(List<Shape> parts) {
  Shape sizes;
  for (const Shape& part : parts)
    for (const std::int64_t size : part) sizes.push_back(size);
  return sizes;
}

Shape reduced_shape(const Shape& shape, AxisSet axes, bool keep) {
  Shape sizes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (keep || !axes[axis]) sizes.push_back(axes[axis] ? 1 : shape[axis]);
  return sizes;
}

std::optional<std::int64_t> merged_stride(const Shape& shape, const Strides& strides, std::size_t first,
                                          std::size_t last) {
  std::int64_t stride = 0, elements = 1;
  for (std::size_t axis = last; axis-- > first;) {
    if (shape[axis] == 1) continue;
    if (elements == 1) stride = strides[axis];
    if (strides[axis] != stride * elements) return std::nullopt;
    elements *= shape[axis];
  }
  return stride;
}

Shape resolve_reshape(const Shape& from, Shape wanted) {
  const Shape given = wanted;
  const auto refuse = [&](std::string_view reason) {
    throw_usage("reshape: {} cannot become {}: {}.", from.to_string(), given.to_string(), reason);
  };
  const auto unknown = static_cast<std::size_t>(std::ranges::find(given, -1) - given.begin());
  const bool has_unknown = unknown < given.size();
  if (has_unknown) wanted[unknown] = 1;
  if (std::ranges::any_of(wanted, [](std::int64_t size) { return size < 0; }))
    refuse("one size may be -1, and no other negative");

  const std::int64_t elements = from.elements(), known = checked_bytes("reshape", DType::u8, wanted);
  if (has_unknown) {
    if (known == 0) refuse("beside a size of 0, the -1 could be anything");
    if (elements % known != 0) refuse(formatted("{} does not divide its {} elements", known, elements));
    wanted[unknown] = elements / known;
  } else if (known != elements) {
    refuse(formatted("it has {} elements, not {}", elements, known));
  }
  return wanted;
}

std::optional<Strides> reshaped_strides(const ArrayData& array, const Shape& shape) {
  if (array.dense()) return dense_strides(shape);
  // From the innermost axis out, each new axis is cut from a run of old axes that step evenly.
  Strides strides = {};
  std::size_t old_axis = array.shape.size();
  std::int64_t run = 1, stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      --old_axis;
      if (array.shape[old_axis] == 1) continue;
      if (run == 1)
        stride = array.strides[old_axis];
      else if (array.strides[old_axis] != stride * run)
        return std::nullopt;
      run *= array.shape[old_axis];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return strides;
}

}  // namespace tensor
}  // namespace giz
