// resize. Pixel i of the result lies at (i * scale + shift) / unit in the input, all whole numbers, so that no rounding
// can choose another pixel.
#include <giz/array/resampling.hpp>

#include "tensor/src/elementwise/operations.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/resample/pixels.hpp"

namespace giz {
namespace tensor {
namespace {

struct ResizeKernel {
  bool is_linear;
  PixelLayout layout;

  auto operator<=>(const ResizeKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.resize.{}.{}", is_linear ? "linear" : "nearest", layout.key());
  }

  [[nodiscard]] Program build(const Target& target) const {
    struct Mapping {
      Value scale, shift;
      Divisor unit;
    };
    Builder k("resize", Items::threads(target), target);
    std::vector<Mapping> mappings;
    while (mappings.size() < layout.axes)
      mappings.push_back({k.scalar(layout.index), k.scalar(layout.index), {k, layout.index}});
    const PixelFrame frame(k, layout, target);
    const DType working = carried(layout.dtype);

    frame.for_each([&](List<Value> pixel, const Value& corner) {
      const std::function<Value(std::size_t, const Value&)> sample = [&](std::size_t axis, const Value& at) -> Value {
        if (axis == layout.axes) return frame.load(at);
        const auto& [scale, shift, unit] = mappings[axis];
        const Value place = max(pixel[axis] * scale + shift, 0), low = unit.quotient(place);
        Value nearer = sample(axis + 1, at + low * frame.stride(axis));
        if (!is_linear) return nearer;
        const Value further = sample(axis + 1, at + min(low + 1, frame.size(axis) - 1) * frame.stride(axis));
        const Value share = cast(place - low * unit.size(), working) / cast(unit.size(), working);
        // A pixel that is met exactly takes nothing from its neighbour, not even a NaN.
        return select(share == 0, nearer, fma(share, further, (1 - share) * nearer));
      };
      return sample(0, corner);
    });
    return k.finish();
  }
};

}  // namespace
}  // namespace tensor

Array resize(const Array& x, List<std::int64_t> sizes, const ResizeOptions& options) {
  constexpr std::int64_t largest = 1 << 30;
  const tensor::Argument images("resize", "x", x);
  const bool is_linear = options.mode == ResizeMode::linear;
  if (is_linear) images.expect_float();
  if (options.align_corners && !is_linear) throw_usage("resize: `align_corners` is set, but only `linear` takes it.");
  const std::size_t axes = spatial_axes_of(images);
  if (sizes.size() != axes || std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > largest)
    throw_usage("resize: `sizes` is [{}], but must have a size from 1 to 2^30 for each spatial axis of {}.",
                joined(sizes), images->shape.to_string());
  Shape shape = images->shape;
  std::int64_t reach = 0;
  for (std::size_t axis = 0; axis < axes; ++axis)
    reach = std::max(reach, 2 * std::exchange(shape[axis + 1], sizes[axis]) * sizes[axis]);
  Array result = tensor::new_array("resize", images->gpu, images->dtype, shape);
  if (shape.elements() == 0) return result;

  const tensor::ResizeKernel spec = {is_linear, {*images, tensor::data_of(result), reach}};
  std::vector<Scalar> scalars;
  const auto map = [&](std::int64_t scale, std::int64_t shift, std::int64_t unit) {
    scalars.insert(scalars.end(), {scale, shift});
    tensor::Divisor::append_arguments(scalars, spec.layout.index, unit);
  };
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const std::int64_t in = images->shape[axis + 1], out = sizes[axis];
    if (options.align_corners)
      map(in - 1, 0, std::max<std::int64_t>(out - 1, 1));
    else
      map(2 * in, is_linear ? in - out : options.mode == ResizeMode::nearest_exact ? in : 0, 2 * out);
  }
  tensor::PixelFrame::launch(tensor::find_kernel(images->gpu, spec), spec.layout, *images, tensor::data_of(result),
                             std::move(scalars));
  return result;
}

}  // namespace giz
