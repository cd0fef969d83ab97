// New arrays that are copies of views.
#include <giz/array/elementwise.hpp>
#include <giz/array/indexing.hpp>
#include <giz/array/manipulation.hpp>
#include <giz/array/searching.hpp>

#include "codegen/src/support/overflow.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/indexed/move.hpp"

namespace giz {

using tensor::Argument;
using tensor::ArrayData;
using tensor::axes_between;
using tensor::data_of;
using tensor::make_array;
using tensor::narrowed;

namespace {

Array flattened(const Array& x) { return x.reshape({x.shape().elements()}); }

Array copy_of(std::string_view operation, const Array& x) {
  return make_array(tensor::dense_copy(operation, data_of(x)));
}

/// `x` with `axis` `count` times as long: what follows the first `outer_axes` comes that often in a row.
Array repeated(std::string_view operation, const Array& x, std::size_t axis, std::size_t outer_axes,
               std::int64_t count) {
  if (count < 0) throw_usage("{}: a count is {}, but must not be negative.", operation, count);
  Shape shape = x.shape();
  const Array runs =
      x.reshape({axes_between(shape, 0, outer_axes).elements(), axes_between(shape, outer_axes).elements()});
  if (multiply_overflows(shape[axis], count, shape[axis]))
    throw_usage("{}: a count of {} makes axis {} too long to count in 63 bits.", operation, count, axis);
  return make_array(tensor::dense_copy(operation, tensor::with_axis(data_of(runs), 1, count, 0))).reshape(shape);
}

/// Which of `size` elements stands at `place`, which lies outside them.
std::int64_t padding_source(PadMode mode, std::int64_t place, std::int64_t size) {
  if (mode == PadMode::edge || size == 1) return std::clamp<std::int64_t>(place, 0, size - 1);
  const std::int64_t period = mode == PadMode::wrap ? size : mode == PadMode::reflect ? 2 * size - 2 : 2 * size;
  const std::int64_t phase = (place % period + period) % period;
  return phase < size ? phase : period - phase - (mode == PadMode::symmetric ? 1 : 0);
}

/// Fills both ends of one axis of `padded` from the elements between them.
void extend_axis(const ArrayData& padded, std::size_t axis, PadWidth width, PadMode mode) {
  const std::int64_t size = padded.shape[axis] - width.before - width.after;
  for (const auto& [first, count] : {std::pair(-width.before, width.before), std::pair(size, width.after)}) {
    if (count == 0) continue;
    std::vector<std::int64_t> sources(static_cast<std::size_t>(count));
    for (std::int64_t place = first; std::int64_t& source : sources) source = padding_source(mode, place++, size);
    const ArrayData indices =
        tensor::extended(data_of(Tensor::from(sources).on(padded.gpu)), padded.shape.size() - axis);
    move_indexed(tensor::IndexedOperation::take, narrowed(padded, axis, width.before + first, count),
                 narrowed(padded, axis, width.before, size), axis, indices);
  }
}

}  // namespace

Array stack(List<Array> parts, Integer axis) {
  if (parts.empty()) throw_usage("stack: `parts` is empty, but must hold at least one array.");
  const Argument first("stack", "parts", parts[0], 0);
  const std::size_t place = tensor::resolve_axes("stack", axis, first->shape.size() + 1)[0];
  std::vector<Array> slices;
  slices.reserve(parts.size());
  for (const Array& array : parts) {
    const Argument part("stack", "parts", array, static_cast<int>(slices.size()));
    part.expect_like(first);
    part.expect_shape(first->shape);
    slices.push_back(make_array(tensor::with_axis(*part, place, 1, 0)));
  }
  return concat(slices, place);
}

Array flip(const Array& x, const Axes& axes) {
  const Argument array("flip", "x", x);
  ArrayData flipped = tensor::reversed_copy("flip", *array, array.axes(axes));
  flipped.detached = true;
  return make_array(flipped);
}

Array roll(const Array& x, List<std::int64_t> shifts, const Axes& axes) {
  const Argument array("roll", "x", x);
  if (!axes.indices()) return roll(flattened(x), shifts, 0).reshape(array->shape);
  const std::vector<std::int64_t>& along = *axes.indices();
  if (shifts.size() != 1 && shifts.size() != along.size())
    throw_usage("roll: `shifts` is [{}], but must have one number, or one for each of {} axes.", joined(shifts),
                along.size());
  Array result = along.empty() ? copy_of("roll", x) : x;
  for (std::size_t i = 0; i < along.size(); ++i) {
    const std::size_t axis = array.axis(along[i]);
    const std::int64_t size = array->shape[axis], turns = size == 0 ? 0 : shifts[shifts.size() == 1 ? 0 : i] % size;
    const std::int64_t cut = turns > 0 ? size - turns : -turns;
    result = concat({make_array(narrowed(data_of(result), axis, cut, size - cut)),
                     make_array(narrowed(data_of(result), axis, 0, cut))},
                    axis);
  }
  return result;
}

Array roll(const Array& x, Integer shift, const Axes& axes) { return roll(x, {shift.value()}, axes); }

Array roll(const Array& x, std::initializer_list<std::int64_t> shifts, const Axes& axes) {
  return roll(x, List<std::int64_t>(shifts), axes);
}

Array repeat(const Array& x, Integer count, Axis axis) {
  const Argument array("repeat", "x", x);
  if (!axis.index()) return repeat(flattened(x), count, 0);
  const std::size_t along = array.axis(*axis.index());
  return repeated("repeat", x, along, along + 1, count.value());
}

Array repeat(const Array& x, const Array& counts, Axis axis) {
  const Argument array("repeat", "x", x), given("repeat", "counts", counts);
  if (!axis.index()) return repeat(flattened(x), counts, 0);
  const std::int64_t size = array->shape[array.axis(*axis.index())];
  given.expect_same_device(array);
  given.expect_integer();
  given.expect_broadcasts_to({size});
  tensor::expect_may_wait("repeat", array->gpu);
  if (size == 0) return copy_of("repeat", x);
  const Array each = counts.cast(DType::i64).broadcast_to({size}), ends = each.cumsum();
  // A sum that passes 63 bits turns negative too.
  if (minimum(each, ends).min().item<std::int64_t>() < 0) given.refuse("has a count that is negative or too large.");
  const Array places = Array::arange(array->gpu, DType::i64, ends[-1].item<std::int64_t>());
  return take(x, searchsorted(ends, places, SearchSide::right), axis);
}

Array tile(const Array& x, List<std::int64_t> counts) {
  ArrayData view = *Argument("tile", "x", x);
  while (view.shape.size() < counts.size()) view = tensor::with_axis(view, 0, 1, 0);
  Array result = make_array(view);
  bool is_copy = false;
  for (std::size_t i = counts.size(), axis = view.shape.size(); i-- > 0 && axis-- > 0;) {
    if (counts[i] == 1) continue;
    result = repeated("tile", result, axis, axis, counts[i]);
    is_copy = true;
  }
  return is_copy ? result : copy_of("tile", result);
}

Array pad(const Array& x, List<PadWidth> widths, const PadOptions& options) {
  const Argument array("pad", "x", x);
  const bool is_constant = options.mode == PadMode::constant;
  if (widths.size() != array->shape.size())
    array.refuse("has the shape {}, but `widths` is for {} axes. Give one for each, outermost first.",
                 array->shape.to_string(), widths.size());
  Shape shape = array->shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [before, after] = widths[axis];
    if (before < 0 || after < 0 || add_overflows(shape[axis], before, shape[axis]) ||
        add_overflows(shape[axis], after, shape[axis]))
      throw_usage("pad: `widths[{}]` is {} and {}, which is negative or too large. To cut an array, slice it.", axis,
                  before, after);
    if (!is_constant && array->shape[axis] == 0 && shape[axis] > 0)
      array.refuse("has the shape {}, and so nothing to extend axis {} with. Pad it with a constant.",
                   array->shape.to_string(), axis);
  }
  tensor::expect_fits("pad", "value", options.value, array->dtype);
  Array result = is_constant ? Array::full(array->gpu, array->dtype, shape, options.value)
                             : tensor::new_array("pad", array->gpu, array->dtype, shape);
  if (array->span() == 0) return result;
  const auto padded_before = [&](std::size_t first_unpadded) {
    ArrayData view = data_of(result);
    for (std::size_t axis = first_unpadded; axis < shape.size(); ++axis)
      view = narrowed(view, axis, widths[axis].before, array->shape[axis]);
    return view;
  };
  tensor::copy_elements(padded_before(0), *array);
  for (std::size_t axis = 0; axis < shape.size() && !is_constant; ++axis)
    extend_axis(padded_before(axis + 1), axis, widths[axis], options.mode);
  return result;
}

}  // namespace giz
