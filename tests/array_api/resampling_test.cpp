// Pooling and resizing, as PyTorch defines them.
#include "tests/array_api/properties.hpp"

namespace giz::test {
namespace {

using enum DType;
GIZ_PROPERTY_SUITE(Resampling);
using Images = OnCheckDevice;

TEST_P(Resampling, Pooling) {
  in_rounds(50, [&] {
    const bool ceil_mode = one_in(2), count_include_pad = one_in(2);
    Ints windows, strides, paddings, dilations;
    Shape shape = {one_in(12) ? 0 : between(1, 2)}, pooled = shape;
    for (std::int64_t axes = between(1, 3); axes > 0; --axes) {
      const std::int64_t window = between(1, 3), stride = between(1, 3), dilation = between(1, 2),
                         padding = between(0, window / 2);
      const std::int64_t span = (window - 1) * dilation + 1, size = span + between(0, 3);
      std::int64_t count = (size + 2 * padding - span + (ceil_mode ? stride - 1 : 0)) / stride + 1;
      if ((count - 1) * stride >= size + padding) --count;
      windows.push_back(window);
      strides.push_back(stride);
      dilations.push_back(dilation);
      paddings.push_back(padding);
      shape.push_back(size);
      pooled.push_back(count);
    }
    shape.push_back(one_of({1, 3, 8}));
    pooled.push_back(shape.back());
    const PoolOptions options = {windows, strides, paddings, dilations, ceil_mode, count_include_pad};
    const Array a = view(any_number(), shape);
    const Host x = a;
    const auto window_at = [&](Place p, bool with_padding) {
      Numbers values;
      for_each_place(windows, [&](Place within) {
        Ints q = p;
        bool inside = true, padded = with_padding;
        for (std::size_t i = 0; i < within.size(); ++i) {
          q[i + 1] = p[i + 1] * strides[i] - paddings[i] + within[i] * dilations[i];
          inside = inside && q[i + 1] >= 0 && q[i + 1] < shape[i + 1];
          padded = padded && q[i + 1] < shape[i + 1] + paddings[i];
        }
        if (inside || padded) values.push_back(inside ? x(q) : 0);
      });
      return values;
    };
    EXPECT_EACH(max_pool(a, options), pooled, 0, max_of(window_at(p, false)));
    if (!is_float(a.dtype())) return;
    EXPECT_EACH(avg_pool(a, options), pooled, 1, mean_of(window_at(p, count_include_pad)));
  });
}

TEST_P(Resampling, Resize) {
  in_rounds(40, [&] {
    using enum ResizeMode;
    const ResizeMode mode = one_of({nearest, nearest_exact, linear, linear});
    const bool corners = mode == linear && one_in(2);
    Shape shape = {one_in(12) ? 0 : 2};
    Ints sizes(static_cast<std::size_t>(between(1, 3)));
    for (std::int64_t& size : sizes) {
      shape.push_back(between(1, 5));
      size = between(1, 7);
    }
    shape.push_back(one_of({1, 3, 8}));
    const Array a = view(mode == linear ? any_float() : any_dtype(), shape);
    Host want = a;
    for (std::size_t axis = 1; axis <= sizes.size(); ++axis) {
      const auto in = static_cast<double>(shape[axis]), out = static_cast<double>(sizes[axis - 1]);
      want = Host(resized(want.shape, axis, sizes[axis - 1]), [&](Place p) {
        const auto at = [&](double i) { return want(with(p, axis, static_cast<std::int64_t>(std::min(i, in - 1)))); };
        const auto i = static_cast<double>(p[axis]);
        if (mode != linear) return at((i + (mode == nearest ? 0 : 0.5)) * in / out);
        const double place =
            corners ? i * (in - 1) / std::max(out - 1, 1.0) : std::max((i + 0.5) * in / out - 0.5, 0.0);
        const double share = place - std::floor(place);
        return share == 0 ? at(place) : (1 - share) * at(place) + share * at(place + 1);
      });
    }
    EXPECT_TRUE(matches(resize(a, sizes, {mode, corners}), want, 8));
  });
}

TEST_F(Images, TakeOneNumberForAllAxesAndRefuseWrongArguments) {
  const Array x = counting({1, 4, 4, 1}).on(gpu);
  EXPECT_EQ(floats(max_pool(x, {.window = 2})), Floats({5, 7, 13, 15}));
  EXPECT_USAGE(("max_pool", "`window` has 0 numbers"), max_pool(x, {}));
  EXPECT_USAGE(("max_pool", "`stride` has 3 numbers"), max_pool(x, {.window = 2, .stride = {1, 1, 1}}));
  EXPECT_USAGE(("max_pool", "`padding` is 2"), max_pool(x, {.window = 2, .padding = 2}));
  EXPECT_USAGE(("avg_pool", "spans 5", "Channels come last"), avg_pool(x, {.window = 5}));
  EXPECT_USAGE(("avg_pool", "float"), avg_pool(x.cast(i32), {.window = 2}));
  EXPECT_USAGE(("resize", "spatial axes"), resize(x[0][0], {2}));
  EXPECT_USAGE(("resize", "`sizes` is [2]"), resize(x, {2}));
  EXPECT_USAGE(("resize", "`align_corners`"), resize(x, {2, 2}, {.align_corners = true}));
}

}  // namespace
}  // namespace giz::test
