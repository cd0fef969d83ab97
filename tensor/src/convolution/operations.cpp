// conv and conv_transpose: checking their arguments, and finding their windows.
#include <giz/array/convolution.hpp>
#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/per_axis.hpp"
#include "tensor/src/convolution/convolve.hpp"
#include "tensor/src/product/options.hpp"

namespace giz {
namespace tensor {
namespace {

/// Kernels add a few such numbers in 32 bits.
constexpr std::int64_t longest_image_axis = 1 << 29;

/// The windows of `conv` for those arguments, but for their number.
std::vector<WindowAxis> checked_windows(std::string_view operation, const Argument& x, const Argument& w,
                                        const Conv& options) {
  x.expect_float();
  w.expect_like(x);
  if (x->rank() < 3 || x->rank() > 5)
    x.refuse("has the shape {}, but must be [N, ..., C] with one to three spatial axes.", x->shape.to_string());
  w.expect_rank(x->rank());
  const std::int64_t groups = options.groups;
  if (groups < 1 || x->size(-1) % groups != 0 || w->size(0) % groups != 0) {
    throw_usage("{}: `groups` is {}, but must be positive and divide the {} channels of `x` and the {} of the result.",
                operation, groups, x->size(-1), w->size(0));
  }
  if (w->size(-1) != x->size(-1) / groups) {
    w.refuse("has the shape {}, but `x` has the shape {}: it must be [out, ..., {}]. Channels come last in both.",
             w->shape.to_string(), x->shape.to_string(), x->size(-1) / groups);
  }
  const auto rank = static_cast<std::size_t>(x->rank() - 2);
  const std::vector<std::int64_t> strides = for_each_axis(operation, "stride", options.stride, rank, 1);
  const std::vector<std::int64_t> paddings = for_each_axis(operation, "padding", options.padding, rank, 0);
  const std::vector<std::int64_t> dilations = for_each_axis(operation, "dilation", options.dilation, rank, 1);
  std::vector<WindowAxis> windows;
  for (std::size_t at = 0; at < rank; ++at) {
    const std::int64_t inputs = x->shape[at + 1], taps = w->shape[at + 1];
    if (taps < 1) w.refuse("has the shape {}, but needs a tap on each spatial axis.", w->shape.to_string());
    if (std::max({inputs, strides[at], paddings[at]}) > longest_image_axis || dilations[at] > longest_image_axis / taps)
      throw_usage("{}: a spatial axis, its stride, its padding and its dilated taps may each be at most 2^29.",
                  operation);
    windows.push_back({inputs, 0, taps, -paddings[at], strides[at], dilations[at]});
  }
  return windows;
}

/// Checks the rest, once the windows have their number.
std::pair<Shape, Linear> result_of(std::string_view operation, const Argument& x, const Argument& w,
                                   const std::vector<WindowAxis>& windows, const Conv& options) {
  Shape shape = {x->size(0)};
  for (const WindowAxis& axis : windows) {
    if (axis.outputs < 1 || axis.outputs > 2 * longest_image_axis) {
      throw_usage("{}: `x` {} and `w` {} give {} outputs on axis {} with these options, but must give from 1 to 2^30.",
                  operation, x->shape.to_string(), w->shape.to_string(), std::max<std::int64_t>(axis.outputs, 0),
                  shape.size());
    }
    shape.push_back(axis.outputs);
  }
  shape.push_back(w->size(0));
  const Linear epilogue = {.bias = options.bias, .then = options.then, .with = options.with};
  product::check_options(operation, x, {w->size(0)}, epilogue, shape);
  return {shape, epilogue};
}

/// `count` places of an axis, `step` apart.
Array spaced(const Array& array, std::size_t axis, std::int64_t first, std::int64_t step, std::int64_t count) {
  ArrayData view = data_of(array);
  if (count > 0 && view.shape.elements() > 0) view.offset += first * view.strides[axis];
  view.strides[axis] *= step;
  view.shape[axis] = count;
  return make_array(std::move(view));
}

/// The outputs of a transposed convolution that lie a stride apart all meet the same taps. So each such phase is a
/// plain convolution, and no zero is multiplied.
struct Phase {
  Array w, result;
  Linear epilogue;
  std::vector<WindowAxis> windows = {};

  /// Its part whose outputs on the next axis start at `first`.
  [[nodiscard]] Phase narrowed(const WindowAxis& whole, std::int64_t first) const {
    const std::int64_t reach = first - whole.origin, between = whole.stride / std::gcd(whole.stride, whole.step);
    std::int64_t tap = 0;
    while (tap < whole.taps && (reach - tap * whole.step) % whole.stride != 0) ++tap;
    const WindowAxis own = {.inputs = whole.inputs,
                            .outputs = ceil_div(whole.outputs - first, whole.stride),
                            .taps = ceil_div(whole.taps - tap, between),
                            .origin = (reach - tap * whole.step) / whole.stride,
                            .step = -between * whole.step / whole.stride};
    const std::size_t axis = windows.size() + 1;
    Phase part = {spaced(w, axis, tap, between, own.taps), spaced(result, axis, first, whole.stride, own.outputs),
                  epilogue, windows};
    for (Array& with : part.epilogue.with) with = spaced(with, axis, first, whole.stride, own.outputs);
    part.windows.push_back(own);
    return part;
  }

  void run(const Array& x, std::int64_t groups, const std::vector<WindowAxis>& whole) const {
    if (windows.size() == whole.size())
      return result.assign(convolve("conv_transpose", x, w, groups, windows, epilogue));
    const WindowAxis& next = whole[windows.size()];
    for (std::int64_t first = 0; first < std::min(next.stride, next.outputs); ++first)
      narrowed(next, first).run(x, groups, whole);
  }
};

}  // namespace
}  // namespace tensor

using namespace tensor;

Array conv(const Array& x, const Array& w, const Conv& options) {
  const Argument images("conv", "x", x), filters("conv", "w", w);
  std::vector<WindowAxis> windows = checked_windows("conv", images, filters, options);
  if (std::ranges::any_of(options.output_padding.numbers(), std::identity()))
    throw_usage("conv: `output_padding` is for conv_transpose alone.");
  for (WindowAxis& axis : windows) {
    const std::int64_t room = axis.inputs - 2 * axis.origin - (axis.taps - 1) * axis.step;
    axis.outputs = ceil_div(std::max<std::int64_t>(room, 0), axis.stride);
  }
  return convolve("conv", x, w, options.groups, windows, result_of("conv", images, filters, windows, options).second);
}

Array conv_transpose(const Array& x, const Array& w, const Conv& options) {
  constexpr std::string_view operation = "conv_transpose";
  const Argument images(operation, "x", x), filters(operation, "w", w);
  std::vector<WindowAxis> windows = checked_windows(operation, images, filters, options);
  const std::vector<std::int64_t> more =
      for_each_axis(operation, "output_padding", options.output_padding, windows.size(), 0);
  for (auto further = more.begin(); WindowAxis & axis : windows) {
    if (*further >= std::max(axis.stride, axis.step))
      throw_usage("{}: `output_padding` is {}, but must be less than the stride or the dilation.", operation, *further);
    axis.outputs = (axis.inputs - 1) * axis.stride + 2 * axis.origin + (axis.taps - 1) * axis.step + 1 + *further++;
  }
  auto [shape, epilogue] = result_of(operation, images, filters, windows, options);
  product::Problem described = {.gpu = images->gpu, .left = {.dtype = images->dtype}};
  product::set_epilogue(operation, described, epilogue);
  Array result = new_array(operation, images->gpu, described.epilogue.result, shape);
  for (Array& with : epilogue.with) with = with.broadcast_to(shape);
  if (shape.elements() == 0) return result;
  const auto [padded_x, padded_w] = with_padded_groups(operation, x, w, options.groups);
  Phase{padded_w, result, epilogue}.run(padded_x, options.groups, windows);
  return result;
}

}  // namespace giz
