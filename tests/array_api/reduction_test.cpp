// Reductions over several axes, statistics, and both inside `fuse`.
#include "tests/array_api/properties.hpp"

namespace giz::test {
namespace {

using enum DType;
GIZ_PROPERTY_SUITE(Reduction);
using FusedReductions = OnCheckDevice;

double nonzero_in(const Numbers& line) {
  return static_cast<double>(std::ranges::count_if(line, [](double x) { return x != 0; }));
}

double variance_of(const Numbers& line, double correction) {
  const double mean = mean_of(line), freedom = static_cast<double>(line.size()) - correction;
  Numbers squares = line;
  for (double& x : squares) x = (x - mean) * (x - mean);
  return freedom > 0 ? sum_of(squares) / freedom : NAN;
}

TEST_P(Reduction, OverSeveralAxes) {
  in_rounds(50, [&] {
    const Shape shape = any_shape(0, 4);
    const Ints axes = some_axes(shape);
    const bool keep = one_in(2);
    const Array a = view(one_in(8) ? boolean : any_number(), shape), signs = view(a.dtype(), shape, -1, 1);
    const auto expect = [&](const Array& got, const Host& x, const std::function<double(const Numbers&)>& fold) {
      EXPECT_TRUE(matches(got, reduced(x, axes, keep, fold), 4))
          << name_of(a.dtype()) << ' ' << shape << testing::PrintToString(axes);
    };
    expect(a.sum(axes, keep), a, sum_of);
    expect(signs.prod(axes, keep), signs,
           [](const Numbers& line) { return std::accumulate(line.begin(), line.end(), 1.0, std::multiplies()); });
    expect(count_nonzero(a, axes, keep), a, nonzero_in);
    expect(a.all(axes, keep), a,
           [](const Numbers& line) { return nonzero_in(line) == static_cast<double>(line.size()); });
    expect(signs.any(axes, keep), signs, [](const Numbers& line) { return nonzero_in(line) > 0; });
    if (shape.elements() > 0 && a.dtype() != boolean) expect(a.max(axes, keep), a, max_of);
    if (!is_float(a.dtype())) return;
    expect(a.mean(axes, keep), a, mean_of);
    expect(a.var(axes, keep), a, [](const Numbers& line) { return variance_of(line, 0); });
    expect(a.std(axes, keep, 1), a, [](const Numbers& line) { return std::sqrt(variance_of(line, 1)); });
  });
}

TEST_P(Reduction, RunningTotalsAndDifferences) {
  in_rounds(24, [&] {
    const Shape shape = one_in(4) ? one_of<Shape>({{9000}, {300, 5}}) : any_shape();
    const std::size_t axis = axis_of(shape);
    const bool initial = one_in(2);
    const Array a = view(one_of({f32, bf16, i8, i64}), shape, 0, 1) * 2 - 1;
    const Host x = a;
    const auto running = [&](double start, const std::function<double(double, double)>& join) {
      Host totals(resized(shape, axis, shape[axis] + (initial ? 1 : 0)), [&](Place) { return start; });
      for_each_place(shape, [&](Place p) {
        const std::int64_t at = p[axis] + (initial ? 1 : 0);
        totals.values[totals.index_of(with(p, axis, at))] = join(at == 0 ? start : totals(with(p, axis, at - 1)), x(p));
      });
      return totals;
    };
    EXPECT_TRUE(matches(cumulative_prod(a, axis, initial), running(1, std::multiplies())));
    EXPECT_TRUE(matches(cumulative_sum(a, axis, initial), running(0, std::plus()), 1));
    const auto at = [&](Place p, int ahead) { return x(with(p, axis, p[axis] + ahead)); };
    EXPECT_EACH(diff(a, {.axis = axis, .n = 2}), resized(shape, axis, std::max<std::int64_t>(shape[axis] - 2, 0)), 0,
                at(p, 2) - 2 * at(p, 1) + at(p, 0));
  });
}

TEST_P(Reduction, FusedWithBroadcastInputsAndSeveralResults) {
  in_rounds(50, [&] {
    const Shape shape = one_in(4) ? one_of<Shape>({{2, 9000}, {700, 8}, {2, 600}, {3, 70, 16}}) : any_shape(1, 4);
    const Ints axes = one_in(2) ? Ints{static_cast<std::int64_t>(axis_of(shape))} : some_axes(shape);
    Shape smaller = shape;
    for (const std::int64_t axis : some_axes(shape)) smaller[axis] = 1;
    const Array a = view(any_float(), shape), b = view(one_of({f32, i8, boolean}), smaller);
    const auto [centred, total, spread] = fuse([&](const Array& p, const Array& q) {
      const Array weight = q.cast(p.dtype()), scaled = p * weight, deviation = scaled - scaled.mean(axes, true);
      return std::array{deviation + weight, (scaled > 0).sum(axes), deviation.pow(2).mean(axes, true).sqrt()};
    })(a, b);
    const Host x = a, w = b, scaled(shape, [&](Place p) { return x(p) * w(p); }),
               mean = reduced(scaled, axes, true, mean_of);
    SCOPED_TRACE(shape.to_string() + smaller.to_string() + testing::PrintToString(axes));
    EXPECT_EACH(centred, shape, 8, scaled(p) - mean(p) + w(p));
    EXPECT_TRUE(matches(total, reduced(Host(shape, [&](Place p) { return scaled(p) > 0; }), axes, false, sum_of)));
    EXPECT_TRUE(matches(
        spread, reduced(scaled, axes, true, [](const Numbers& line) { return std::sqrt(variance_of(line, 0)); }), 16));

    const auto [sums, masks] = fuse(
        [](const Array& p, const Array& q) { return std::pair(p + q.cast(p.dtype()), p > q.cast(p.dtype())); })(a, b);
    EXPECT_EACH(sums, shape, 0, x(p) + w(p));
    EXPECT_EACH(masks, shape, 0, x(p) > w(p));
  });
}

TEST_P(Reduction, LogSoftmaxAndGroupNorm) {
  in_rounds(20, [&] {
    const Shape shape = any_shape();
    const auto axis = static_cast<std::int64_t>(axis_of(shape));
    const Array a = view(any_float(), shape, -200, 200);
    const Host x = a, top = reduced(x, {axis}, true, max_of);
    const Host total = reduced(Host(shape, [&](Place p) { return std::exp(x(p) - top(p)); }), {axis}, true, sum_of);
    EXPECT_EACH(a.log_softmax(axis), shape, 4, x(p) - top(p) - std::log(total(p)));
    if (shape.elements() > 0) {
      EXPECT_EACH(fuse([&](const Array& p) { return p.softmax(axis); })(a), shape, 4,
                  std::exp(x(p) - top(p)) / total(p));
    }

    const std::int64_t groups = between(1, 3), width = one_of({1, 3, 4}), pixels = between(0, 9);
    const Array images = view(a.dtype(), {2, pixels, groups * width});
    const Array weight = view(a.dtype(), {groups * width}), bias = view(a.dtype(), {groups * width});
    const Host in = images.reshape({2, pixels, groups, width}), w = weight, b = bias;
    const Host mean = reduced(in, {1, 3}, true, mean_of);
    const Host variance = reduced(in, {1, 3}, true, [](const Numbers& line) { return variance_of(line, 0); });
    const auto normed = [&](Place p) { return (in(p)-mean(p)) / std::sqrt(variance(p) + 1e-5); };
    EXPECT_EACH(group_norm(images, groups, weight, bias), images.shape(), 16,
                normed({p[0], p[1], p[2] / width, p[2] % width}) * w(p) + b(p));
  });
}

TEST_F(FusedReductions, ANormAndALossAreOneKernelEach) {
  const Array x = counting({6, 40}).on(gpu), row = counting({40}).on(gpu), labels = counting({6, 1}).on(gpu);
  const auto norm = fuse([](Array a, Array residual, Array weight) {
    const Array sum = a + residual;
    return std::array{sum * (sum.pow(2).mean(-1, true) + 1e-5).rsqrt() * weight, sum};
  });
  const Fused loss = fuse([](Array logits, Array classes, Array label) {
    return -where(classes == label, logits.log_softmax(), 0).sum(-1);
  });
  const std::int64_t launches = gpu.stats().launches;
  const auto [normed, sum] = norm(x, x, row);
  const Array losses = loss(x, row, labels);
  EXPECT_EQ(gpu.stats().launches, launches + 2);
  EXPECT_TRUE(matches(normed, (x + x).rms_norm(row), 8));
  EXPECT_TRUE(matches(sum, x + x));
  EXPECT_EACH(losses, Shape{6}, 4, 39.0 - static_cast<double>(p[0]) - std::log(1 - std::exp(-1.0)));
}

TEST_F(FusedReductions, MeanWhatTheyDoOutside) {
  const Array x = counting({4, 4}, i32).on(gpu) % 5, row = x[1];
  const std::function<Array(Array, Array)> bodies[] = {
      [](Array a, Array) { return a - a.sum(-1); },
      [](Array a, Array) { return a - a.max(0); },
      [](Array a, Array b) { return a.sum(1) + b; },
      [](Array a, Array b) { return a * b.sum(-1, true); },
      [](Array a, Array) { return a.min(1, true) + a.max(0, true) + a.sum(); },
      [](Array a, Array) { return (a.sum(1) * 2).max(0); },
      [](Array a, Array) { return a.sum(1) + a.sum(1, true); },
      [](Array a, Array b) { return (a.cast(DType::i8) - 9).max(1, true).cast(DType::i32) * b + (b + 1).prod(); }};
  for (const auto& body : bodies) EXPECT_TRUE(matches(fuse(body)(x, row), body(x, row)));
}

TEST_F(FusedReductions, TakeMoreInputsThanAKernelAndNest) {
  const auto sums = fuse([](std::span<const Array> all) {
    Array sum = all[0];
    for (const Array& each : all.subspan(1)) sum = sum + each;
    return std::vector{sum.sum(-1), sum.sum(-1), all[0]};
  });
  const Array x = counting({2, 3}).on(gpu);
  const std::vector<Array> results = sums(std::vector(60, x));
  results[0] += 1;
  results[2] += 1;
  EXPECT_EQ(floats(results[1]), Floats({180, 720}));
  EXPECT_EQ(floats(fuse([&](Array a) { return sums(a, a)[0] + a.var(-1, false, 1); })(x)), Floats({7, 25}));
}

TEST_F(FusedReductions, KeepSmallDeviationsFromALargeMean) {
  const Array x = Tensor::from({30000, 30001, 30002, 30003}).on(gpu);
  EXPECT_EQ(x.var().item<float>(), 1.25F);
  EXPECT_EACH(group_norm(Array::full(gpu, f32, {1, 7, 3}, 30000.1), 1), Shape({1, 7, 3}), 1, 0);
  EXPECT_EQ(Array::full(gpu, f16, {40, 2, 100}, 1000).mean({0, 2})[0].item<float>(), 1000);
}

TEST_F(FusedReductions, NormsAreThoseOutsideAtAnyScale) {
  const Array noise = Array::normal(gpu, f32, {6, 40}, 1), weight = noise[0], bias = noise[1];
  for (const double eps : {1e-5, 0.0}) {
    const auto norms =
        fuse([=](Array x, Array w, Array b) { return std::pair(x.rms_norm(w, eps), x.layer_norm(w, b, eps)); });
    for (const Array& x : {noise, noise * 8e37, noise * 1e-30, noise * 1e-3, noise + 1e6}) {
      const auto [rms, layer] = norms(x, weight, bias);
      EXPECT_LT((rms - x.rms_norm(weight, eps)).abs().max().item<float>(), 1e-5);
      EXPECT_LT((layer - x.layer_norm(weight, bias, eps)).abs().max().item<float>(), 1e-5);
    }
  }
}

TEST_F(FusedReductions, RefuseWrongArguments) {
  const Array x = counting({2, 3}).on(gpu);
  EXPECT_USAGE(("sum", "twice"), x.sum({1, -1}));
  EXPECT_USAGE(("var", "no axis 2"), x.var(2));
  EXPECT_USAGE(("std", "i32"), x.cast(i32).std());
  EXPECT_USAGE(("group_norm", "`groups` is 2"), group_norm(x, 2));
  EXPECT_USAGE(("sum", "no axis 2"), fuse([](Array a) { return a.sum(2); })(x));
  EXPECT_USAGE(("sub", "[2, 3]", "[2]", "`keep`"), fuse([](Array a) { return a - a.mean(1); })(x));
  EXPECT_USAGE(("max", "no element"), fuse([](Array a) { return a.max(0); })(x[Slice{0, 0}]));
  EXPECT_USAGE(("argmax", "traced by fuse"), fuse([](Array a) { return a.argmax(); })(x));
  EXPECT_USAGE(("no Array"), fuse([](Array) { return std::vector<Array>(); })(x));
  EXPECT_USAGE(("linear", "reduction"), linear(x, x, {.then = fuse([](Array a) { return a.softmax(); })}));
}

}  // namespace
}  // namespace giz::test
