// max_pool and avg_pool.
#include <giz/array/resampling.hpp>

#include "tensor/src/array/per_axis.hpp"
#include "tensor/src/elementwise/operations.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/lines/frame.hpp"
#include "tensor/src/resample/pixels.hpp"

namespace giz {
namespace tensor {
namespace {

/// An average is a sum, over the number of places that lie within `counted` of the image.
struct PoolKernel {
  Fold fold;
  PixelLayout layout;

  auto operator<=>(const PoolKernel&) const = default;
  [[nodiscard]] std::string name() const { return fold == Fold::sum ? "avg_pool" : "max_pool"; }
  [[nodiscard]] std::string key() const { return formatted("giz.{}.{}", name(), layout.key()); }

  [[nodiscard]] Program build(const Target& target) const {
    struct Window {
      Value span, stride, padding, dilation, counted;
    };
    Builder k(name(), Items::threads(target), target);
    const auto number = [&] { return k.scalar(layout.index); };
    std::vector<Window> windows;
    while (windows.size() < layout.axes) windows.push_back({number(), number(), number(), number(), number()});
    const PixelFrame frame(k, layout, target);
    const Scalar neutral = neutral_of(fold, layout.dtype);

    frame.for_each([&](List<Value> pixel, const Value& corner) {
      const Variable total = k.variable(splat(k.constant(carried(layout.dtype), neutral), layout.width));
      const Variable count = k.variable(k.constant(layout.index, 0));
      using Visit = std::function<void(std::size_t, const Value&, const Value&, const Value&)>;
      const Visit visit = [&](std::size_t axis, const Value& at, const Value& inside, const Value& counts) {
        if (axis == layout.axes) {
          total.set(folded(fold, total.get(), frame.load(at, inside, neutral)));
          count.set(count + cast(counts, layout.index));
          return;
        }
        const Window& window = windows[axis];
        const Value first = pixel[axis] * window.stride - window.padding;
        k.loop(first, first + window.span, window.dilation, [&](const Value& i) {
          const auto is_within = [&](Operand margin) { return (i + margin >= 0) & (i < frame.size(axis) + margin); };
          visit(axis + 1, at + i * frame.stride(axis), inside & is_within(0), counts & is_within(window.counted));
        });
      };
      const Value always = k.constant(DType::boolean, true);
      visit(0, corner, always, always);
      return fold == Fold::sum ? total / cast(count, carried(layout.dtype)) : total.get();
    });
    return k.finish();
  }
};

Array pool_images(std::string_view operation, Fold fold, const Argument& x, const PoolOptions& options) {
  const std::size_t axes = spatial_axes_of(x);
  Shape shape = x->shape;
  std::vector<Scalar> scalars;
  std::int64_t reach = 0, places = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const auto option = [&](std::string_view name, const PerAxis& given, std::int64_t least) {
      const std::int64_t value = for_each_axis(operation, name, given, axes, least)[axis];
      if (value > INT32_MAX) throw_usage("{}: `{}` has {}, but must be under 2^31.", operation, name, value);
      return value;
    };
    const std::int64_t window = option("window", options.window, 1), padding = option("padding", options.padding, 0);
    const std::int64_t stride = options.stride.numbers().empty() ? window : option("stride", options.stride, 1);
    const std::int64_t dilation = option("dilation", options.dilation, 1), span = (window - 1) * dilation + 1;
    const std::int64_t size = x->shape[axis + 1], room = size + 2 * padding - span;
    if (padding >= span)
      throw_usage("{}: `padding` is {}, but must be less than the {} that a window spans.", operation, padding, span);
    std::int64_t count = room < 0 ? 0 : room / stride + 1;
    if (options.ceil_mode && (count - 1) * stride < room && count * stride < size + padding) ++count;
    if (count == 0)
      x.refuse("has the shape {}, so no window that spans {} fits axis {}. Channels come last.", x->shape.to_string(),
               span, axis + 1);
    shape[axis + 1] = count;
    scalars.insert(scalars.end(), {span, stride, padding, dilation, options.count_include_pad ? padding : 0});
    places = std::min<std::int64_t>(places * window, INT32_MAX);
    reach = std::max({reach, places, size + 3 * padding + stride + dilation});
  }
  Array result = new_array(operation, x->gpu, x->dtype, shape);
  if (shape.elements() == 0) return result;
  const PoolKernel spec = {fold, {*x, data_of(result), reach}};
  PixelFrame::launch(find_kernel(x->gpu, spec), spec.layout, *x, data_of(result), std::move(scalars));
  return result;
}

}  // namespace
}  // namespace tensor

Array max_pool(const Array& x, const PoolOptions& options) {
  const tensor::Argument images("max_pool", "x", x);
  images.expect_number();
  return tensor::pool_images("max_pool", tensor::Fold::max, images, options);
}

Array avg_pool(const Array& x, const PoolOptions& options) {
  const tensor::Argument images("avg_pool", "x", x);
  images.expect_float();
  return tensor::pool_images("avg_pool", tensor::Fold::sum, images, options);
}

}  // namespace giz
