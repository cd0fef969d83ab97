// Making arrays, and rearranging them.
#include "tests/array_api/properties.hpp"

namespace giz::test {
namespace {

using enum DType;
GIZ_PROPERTY_SUITE(Manipulation);
using Rearranging = OnCheckDevice;

std::int64_t wrapped(std::int64_t index, std::int64_t size) { return (index % size + size) % size; }

TEST_P(Manipulation, Creation) {
  in_rounds(24, [&] {
    const std::int64_t start = between(-9, 9), stop = between(-9, 9), step = one_of({-3, -1, 1, 2});
    const std::int64_t rows = between(0, 4), columns = between(0, 4), diagonal = between(-5, 5);
    const Shape range = {static_cast<std::int64_t>(
        std::max(0.0, std::ceil(static_cast<double>(stop - start) / static_cast<double>(step))))};
    EXPECT_EACH(Array::arange(gpu, one_of({i8, i64, f16, f32}), start, stop, step), range, 0, start + p[0] * step);
    const bool endpoint = one_in(2);
    const auto steps = static_cast<double>(std::max<std::int64_t>(rows - (endpoint ? 1 : 0), 1));
    EXPECT_EACH(Array::linspace(gpu, any_float(), 0.1, -7, rows, endpoint), Shape{rows}, 4,
                0.1 - 7.1 * static_cast<double>(p[0]) / steps);
    EXPECT_EACH(Array::eye(gpu, any_dtype(), rows, columns, diagonal), Shape({rows, columns}), 0,
                p[1] - p[0] == diagonal);
    const Array a = view(any_dtype(), {2, rows, columns});
    const Host x = a;
    EXPECT_EACH(tril(a, diagonal), x.shape, 0, p[2] - p[1] <= diagonal ? x(p) : 0);
    EXPECT_EACH(triu(a, diagonal), x.shape, 0, p[2] - p[1] >= diagonal ? x(p) : 0);
    EXPECT_EACH(ones_like(a), x.shape, 0, 1);
  });
}

TEST_P(Manipulation, FlipRollRepeatAndTile) {
  in_rounds(40, [&] {
    const Shape shape = one_in(6) ? Shape{16, 24} : any_shape();
    const Array a = view(any_dtype(), shape);
    const Host x = a;
    const Ints axes = some_axes(shape);
    const auto moved = [&](Ints p, const std::function<std::int64_t(std::int64_t, std::int64_t)>& to) {
      for (const std::int64_t axis : axes) p[axis] = to(p[axis], shape[axis]);
      return x(p);
    };
    const std::int64_t shift = between(-9, 9), count = between(0, 3);
    EXPECT_EACH(flip(a, axes), shape, 0, moved(p, [](auto i, auto size) { return size - 1 - i; }));
    EXPECT_EACH(roll(a, shift, axes), shape, 0, moved(p, [&](auto i, auto size) { return wrapped(i - shift, size); }));
    EXPECT_EACH(roll(a, shift), shape, 0,
                x.values[wrapped(static_cast<std::int64_t>(x.index_of(p)) - shift, shape.elements())]);
    const std::size_t axis = axis_of(shape), last = shape.size() - 1;
    EXPECT_EACH(repeat(a, count, axis), resized(shape, axis, shape[axis] * count), 0,
                x(with(p, axis, p[axis] / count)));
    EXPECT_EACH(tile(a, {count}), resized(shape, last, shape[last] * count), 0,
                x(with(p, last, p[last] % shape[last])));

    const Array counts = view(any_integer(), {shape[axis]}, 0, 2);
    Ints sources;
    for (std::int64_t i = 0; const std::int64_t each : counts.to_tensor().ints())
      sources.insert(sources.end(), each, i++);
    EXPECT_EACH(repeat(a, counts, axis), resized(shape, axis, std::ssize(sources)), 0,
                x(with(p, axis, sources[p[axis]])));
  });
}

TEST_P(Manipulation, ConcatOfManyParts) {
  in_rounds(24, [&] {
    const DType dtype = any_dtype();
    const Shape shape = any_shape();
    const std::size_t axis = axis_of(shape);
    const std::int64_t unit = one_of({1, 4});
    std::vector<Array> parts;
    std::vector<Host> hosts;
    std::vector<std::pair<std::size_t, std::int64_t>> sources;
    for (std::int64_t left = one_of({1, 2, 5, 40}); left > 0; --left) {
      const Array part = view(dtype, resized(shape, axis, unit * (one_in(20) ? 150 : between(0, 3))));
      parts.push_back(one_in(4) ? part : part.contiguous());
      for (std::int64_t i = 0; i < part.shape()[axis]; ++i) sources.emplace_back(hosts.size(), i);
      hosts.emplace_back(part);
    }
    EXPECT_EACH(concat(parts, axis), resized(shape, axis, std::ssize(sources)), 0,
                hosts[sources[p[axis]].first](with(p, axis, sources[p[axis]].second)));
  });
}

TEST_P(Manipulation, Pad) {
  in_rounds(40, [&] {
    using enum PadMode;
    const PadMode mode = one_of({constant, edge, reflect, symmetric, wrap});
    const Shape shape = any_shape();
    const Array a = view(any_dtype(), shape);
    const Host x = a;
    std::vector<PadWidth> widths;
    Shape padded;
    for (const std::int64_t size : shape) {
      const std::int64_t most = size == 0 && mode != constant ? 0 : 6;
      widths.push_back({between(0, most), between(0, most)});
      padded.push_back(widths.back().before + size + widths.back().after);
    }
    const auto element = [&](Ints p) -> double {
      for (std::size_t axis = 0; axis < p.size(); ++axis) {
        const std::int64_t last = shape[axis] - 1, gap = mode == symmetric ? 1 : 0;
        for (std::int64_t& i = p[axis] -= widths[axis].before; i < 0 || i > last;) {
          if (mode == constant) return 1;
          if (mode == edge || last == 0)
            i = i < 0 ? 0 : last;
          else if (mode == wrap)
            i = wrapped(i, shape[axis]);
          else
            i = i < 0 ? -i - gap : 2 * last + gap - i;
        }
      }
      return x(p);
    };
    EXPECT_EACH(pad(a, widths, {mode, 1}), padded, 0, element(p));
  });
}

TEST_F(Rearranging, ViewsLaunchNothing) {
  const Array a = counting({2, 3, 4}).on(gpu).transpose({1, 0, 2}), row = counting({5}).on(gpu);
  const Host x = a;
  const std::int64_t launches = gpu.stats().launches;
  const Array moved = moveaxis(a, {0, -1}, {-1, 1}), windows = sliding_window_view(a, {3, 2}, {-1, 0});
  const Array widened = expand_dims(a, {-1, 1}), narrowed = squeeze(widened), slice = unstack(a, -1)[3];
  const std::vector<Array> grids = meshgrid({row, a.index({0, 0}), a.index({0, Slice{}, 0})});
  const Array turned = matrix_transpose(a), spread = broadcast_arrays({a, a[0][0]})[1];
  EXPECT_EQ(gpu.stats().launches, launches);
  EXPECT_EACH(moved, Shape({2, 4, 3}), 0, x({p[2], p[0], p[1]}));
  EXPECT_EACH(windows, Shape({2, 2, 2, 3, 2}), 0, x({p[0] + p[4], p[1], p[2] + p[3]}));
  EXPECT_EACH(widened, Shape({3, 1, 2, 4, 1}), 0, x({p[0], p[2], p[3]}));
  EXPECT_TRUE(matches(narrowed, x));
  EXPECT_EACH(slice, Shape({3, 2}), 0, x({p[0], p[1], 3}));
  EXPECT_EACH(grids[0] * 100 + grids[1] + grids[2], Shape({4, 5, 2}), 0, p[1] * 100 + p[0] + 12 * p[2]);
  EXPECT_EACH(turned, Shape({3, 4, 2}), 0, x({p[0], p[2], p[1]}));
  EXPECT_EACH(spread, x.shape, 0, p[2]);
  EXPECT_EQ(meshgrid({row, a[0][0]}, GridIndexing::ij)[0].shape(), Shape({5, 4}));
  EXPECT_EQ(broadcast_shapes({{3, 1}, {0}, {}}), Shape({3, 0}));
  EXPECT_EACH(stack({row, -row}, -1), Shape({5, 2}), 0, p[0] * (1 - 2 * p[1]));
  EXPECT_EACH(tile(row, {2, 2}), Shape({2, 10}), 0, p[1] % 5);
  EXPECT_EACH(roll(a, {1, -1}, {0, 2}), x.shape, 0, x({(p[0] + 2) % 3, p[1], (p[2] + 1) % 4}));
}

TEST_F(Rearranging, ConcatTakesFewLaunches) {
  const std::vector parts(64, counting({3, 4}).on(gpu));
  const std::int64_t launches = gpu.stats().launches;
  EXPECT_EQ(floats(concat(parts, 1)).back(), 11);
  EXPECT_EQ(gpu.stats().launches, launches + 1);
}

TEST_F(Rearranging, RangesReachTheEndsOfTheirDtypes) {
  EXPECT_EQ(Array::arange(gpu, i64, INT64_MIN, INT64_MAX, INT64_MAX).to_tensor().ints(),
            Ints({INT64_MIN, -1, INT64_MAX - 1}));
  EXPECT_EQ(floats(Array::arange(gpu, u8, 255, -1, -255)), Floats({255, 0}));
  EXPECT_EQ(floats(Array::arange(gpu, f32, 0, 1, 0.375)), Floats({0, 0.375, 0.75}));
  EXPECT_EQ(floats(Array::linspace(gpu, f32, 0.3, 1e-9, 7)).back(), 1e-9F);
}

TEST_F(Rearranging, RefusesWrongArguments) {
  const Array x = counting({2, 3}).on(gpu);
  EXPECT_USAGE(("arange", "steps of 0"), Array::arange(gpu, i32, 0, 5, 0));
  EXPECT_USAGE(("arange", "`step`", "0.5"), Array::arange(gpu, i32, 0, 5, 0.5));
  EXPECT_USAGE(("arange", "u8", "256"), Array::arange(gpu, u8, 250, 257));
  EXPECT_USAGE(("linspace", "float"), Array::linspace(gpu, i32, 0, 1, 3));
  EXPECT_USAGE(("squeeze", "axis 0", "size 1"), squeeze(x, 0));
  EXPECT_USAGE(("expand_dims", "twice"), expand_dims(x, {0, -4}));
  EXPECT_USAGE(("flip", "twice"), flip(x, {1, -1}));
  EXPECT_USAGE(("assign", "flip"), flip(x).assign(x));
  EXPECT_USAGE(("stack", "`parts[1]`", "[3]"), stack({x, x[0]}));
  EXPECT_USAGE(("repeat", "-1"), repeat(x, -1));
  EXPECT_USAGE(("repeat", "`counts`", "negative"), repeat(x, Tensor::from_ints({2, -1}).on(gpu), 0));
  EXPECT_USAGE(("tile", "63 bits"), tile(x, {INT64_MAX}));
  EXPECT_USAGE(("pad", "`widths`", "1 axes"), pad(x, {{1, 1}}));
  EXPECT_USAGE(("pad", "negative"), pad(x, {{0, 0}, {-1, 0}}));
  EXPECT_USAGE(("pad", "nothing to extend"), pad(x[0][Slice{0, 0}], {{1, 0}}, {PadMode::edge}));
  EXPECT_USAGE(("sliding_window_view", "4", "axis 1"), sliding_window_view(x, {4}, 1));
  EXPECT_USAGE(("assign", "one in memory"), sliding_window_view(x, {2}, 1).assign(x[0][0]));
}

}  // namespace
}  // namespace giz::test
