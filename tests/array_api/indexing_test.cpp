// NumPy's indexing, scatters, searches and sets.
#include "tests/array_api/properties.hpp"

namespace giz::test {
namespace {

using enum DType;
GIZ_PROPERTY_SUITE(Indexing);
using Subscripts = OnCheckDevice;

/// Python's range(size)[slice].
Ints places_in(const Slice& slice, std::int64_t size) {
  const auto from_start = [&](Integer bound) { return bound.value() < 0 ? bound.value() + size : bound.value(); };
  const std::int64_t step = slice.step.value(), way = step > 0 ? 1 : -1;
  Ints places;
  for (std::int64_t i = step > 0 ? 0 : size - 1, met = 0; i >= 0 && i < size; i += way) {
    if ((slice.start && i * way < from_start(*slice.start) * way) ||
        (slice.stop && i * way >= from_start(*slice.stop) * way))
      continue;
    if (met++ % step == 0) places.push_back(i);
  }
  return places;
}

/// Reading, assigning and adding, where element `p` of the selection is element `source(p)` of `a`.
void expect_selection(const Array& a, List<Subscript> subscripts, const Array& values,
                      const std::function<Ints(Place)>& source) {
  const Host x = a, given = values;
  EXPECT_EACH(a.index(subscripts), given.shape, 0, x(source(p)));
  Host sums = x, marked = x;
  for_each_place(given.shape, [&](Place p) {
    sums.values[x.index_of(source(p))] += given(p);
    marked.values[x.index_of(source(p))] = given(p);
  });
  a.add_at(subscripts, values);
  EXPECT_TRUE(matches(a, sums));
  a.assign_at(subscripts, values);
  EXPECT_TRUE(matches(a, marked));
  a.assign_at(subscripts, 7);
  EXPECT_EACH(a.index(subscripts), given.shape, 0, 7);
}

TEST_P(Indexing, SlicesIntegersAndArrays) {
  in_rounds(70, [&] {
    const DType dtype = one_of({f32, bf16, i32, i64, i16});
    const Shape shape = {between(1, 4), one_in(8) ? 0 : between(1, 6), between(1, 8)};
    const auto bound = [&] { return one_in(2) ? std::nullopt : std::optional<Integer>(between(-7, 7)); };
    const Slice slice = {bound(), bound(), one_of({1, 1, 2, -1, -3})};
    const Ints rows = places_in(slice, shape[1]);
    const std::int64_t n = std::ssize(rows), count = between(0, 4), fixed = between(-shape[0], shape[0] - 1);
    const Array first = view(any_integer(), {2, 1}, -shape[0], shape[0] - 1);
    const Array last = view(any_integer(), {count}, -shape[2], shape[2] - 1);
    const Host firsts = first, lasts = last;
    const auto i = [&](std::int64_t at) { return (firsts.whole({at, 0}) + shape[0]) % shape[0]; };
    const auto k = [&](std::int64_t at) { return (lasts.whole({at}) + shape[2]) % shape[2]; };
    const std::int64_t plane = (fixed + shape[0]) % shape[0];
    const auto expect = [&](List<Subscript> subscripts, const Shape& result, const std::function<Ints(Place)>& source) {
      expect_selection(target(dtype, shape), subscripts, view(dtype, result), source);
    };
    switch (between(0, 6)) {
      case 0:
        return expect({fixed, new_axis, slice}, {1, n, shape[2]},
                      [&](Place p) { return Ints{plane, rows[p[1]], p[2]}; });
      case 1:
        return expect({first, slice}, {2, 1, n, shape[2]}, [&](Place p) { return Ints{i(p[0]), rows[p[2]], p[3]}; });
      case 2:
        return expect({ellipsis, slice, last}, {shape[0], n, count},
                      [&](Place p) { return Ints{p[0], rows[p[1]], k(p[2])}; });
      case 3:
        return expect({first, slice, last}, {2, count, n}, [&](Place p) { return Ints{i(p[0]), rows[p[2]], k(p[1])}; });
      case 4:
        return expect({fixed, slice, last}, {count, n}, [&](Place p) { return Ints{plane, rows[p[1]], k(p[0])}; });
      default:
        expect_selection(moveaxis(target(dtype, shape), 1, 0), {slice, first, last}, view(dtype, {n, 2, count}),
                         [&](Place p) { return Ints{rows[p[0]], i(p[1]), k(p[2])}; });
    }
  });
}

TEST_P(Indexing, MasksAndNonzero) {
  in_rounds(24, [&] {
    const Shape shape = any_shape(2, 2);
    const Array marks = view(one_in(2) ? boolean : any_number(), shape, 0, 1);
    const Host x = marks;
    std::vector<Ints> places;
    for_each_place(shape, [&](Place p) {
      if (x(p) != 0) places.push_back(p);
    });
    const std::int64_t count = std::ssize(places);
    EXPECT_EACH(stack(nonzero(marks), 1), Shape({count, 2}), 0, places[p[0]][p[1]]);
    const Array a = one_in(2) ? target(f32, {shape[0], shape[1], 2}) : target(f32, {2, shape[1], shape[0]}).transpose();
    expect_selection(a, {marks != 0}, view(f32, {count, 2}),
                     [&](Place p) { return Ints{places[p[0]][0], places[p[0]][1], p[1]}; });
  });
}

TEST_P(Indexing, TakeAndScatter) {
  in_rounds(30, [&] {
    Shape shape = any_shape();
    const std::size_t axis = axis_of(shape);
    const std::int64_t size = shape[axis] += 1;
    const Shape picked = resized(shape, axis, between(0, 6));
    const Array a = view(any_dtype(), shape), list = view(any_integer(), {picked[axis]}, -size, size - 1);
    const Array each = view(any_integer(), picked, -size, size - 1);
    const Host x = a, listed = list, indices = each;
    const auto along = [&](Place p) { return with(p, axis, (indices.whole(p) + size) % size); };
    EXPECT_EACH(take(a, list, axis), picked, 0, x(with(p, axis, (listed.whole({p[axis]}) + size) % size)));
    EXPECT_EACH(take_along_axis(a, each, axis), picked, 0, x(along(p)));

    const Array b = view(any_number(), shape), terms = view(b.dtype(), picked);
    Host sums = b, marked = b;
    const Host given = terms;
    for_each_place(picked, [&](Place p) {
      sums.values[sums.index_of(along(p))] += given(p);
      marked.values[sums.index_of(along(p))] = given(p);
    });
    EXPECT_TRUE(matches(scatter_add(b, axis, each, terms), sums));
    EXPECT_TRUE(matches(scatter(b, axis, each, terms), marked));
  });
}

TEST_P(Indexing, AddAtSumsLongRunsAndRepeatsItsBits) {
  const Array bins = view(i32, {700}, 0, 3) + view(i32, {700}, 0, 1), terms = Array::normal(gpu, f32, {700, 2}, 1);
  const auto added = [&] {
    Array sums = Array::zeros(gpu, f32, {6, 2});
    sums.add_at({bins}, terms);
    return sums;
  };
  const Host chosen = bins, given = terms;
  Host want(Shape{6, 2}, [](Place) { return 0; });
  for_each_place(given.shape, [&](Place p) { want.values[want.index_of({chosen.whole({p[0]}), p[1]})] += given(p); });
  EXPECT_TRUE(matches(added(), want, 64));
  EXPECT_EQ(floats(added()), floats(added()));
  const Array count = Array::zeros(gpu, bf16, {1});
  count.add_at({zeros_like(bins)}, 1);
  EXPECT_EQ(floats(count), Floats{700});
}

TEST_P(Indexing, SearchesAndSets) {
  in_rounds(24, [&] {
    const DType dtype = any_number();
    const Array a = view(dtype, any_shape(0)), b = view(dtype, any_shape(0));
    const Host x = a, y = b;
    const auto precedes = [](double p, double q) { return p < q || (!std::isnan(p) && std::isnan(q)); };
    Numbers sorted = x.values;
    std::ranges::sort(sorted, precedes);
    const Array list = a.reshape({x.shape.elements()});
    EXPECT_EACH(searchsorted(list.sort(), b), y.shape, 0,
                std::ranges::lower_bound(sorted, y(p), precedes) - sorted.begin());
    EXPECT_EACH(searchsorted(list.sort(), b, SearchSide::right), y.shape, 0,
                std::ranges::upper_bound(sorted, y(p), precedes) - sorted.begin());
    EXPECT_EACH(isin(b, a), y.shape, 0, std::ranges::count(x.values, y(p)) > 0);

    Ints order(sorted.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](auto i, auto j) {
      return precedes(x.values[j], x.values[i]) || (i < j && !precedes(x.values[i], x.values[j]));
    });
    EXPECT_EQ(list.argsort(0, SortOrder::descending).to_tensor().ints(), order);

    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    const Shape distinct = {sorted.size()};
    const UniqueElements unique = unique_all(a);
    EXPECT_EACH(unique_values(a), distinct, 0, sorted[p[0]]);
    EXPECT_EACH(unique_counts(a).second, distinct, 0,
                std::max<std::int64_t>(std::ranges::count(x.values, sorted[p[0]]), 1));
    EXPECT_TRUE(matches(take(unique.values, unique.inverse_indices), x));
    const Host firsts = unique.indices;
    for (std::int64_t i = 0; i < distinct[0]; ++i) {
      const auto first = x.values.begin() + firsts.whole({i});
      EXPECT_TRUE(std::isnan(sorted[i]) ? std::isnan(*first) : first == std::ranges::find(x.values, sorted[i]));
    }
  });
}

TEST_P(Indexing, SortsAndTopKOfLongRows) {
  const bool is_slow = gpu.kind() == "check";
  in_rounds(is_slow ? 3 : 16, [&] {
    const DType dtype = any_number();
    const std::int64_t length = one_of({16384, 17001}) * (is_slow ? 1 : one_of({1, 5})),
                       most = one_of({50, 30000, 2000000000});
    const std::int64_t k = one_of({1, 7, 100}), rows = between(1, 2);
    const Array a = view(dtype, {rows, length}, -most, most);
    const Host x = a;
    const auto order = [&](bool descending) {
      Ints places(x.values.size());
      for (std::int64_t row = 0; row < rows; ++row) {
        const auto first = places.begin() + row * length;
        std::iota(first, first + length, 0);
        std::sort(first, first + length, [&](std::int64_t i, std::int64_t j) {
          const double p = x.values[row * length + (descending ? j : i)],
                       q = x.values[row * length + (descending ? i : j)];
          if (p == q || (std::isnan(p) && std::isnan(q))) return i < j;
          return p < q || (!std::isnan(p) && std::isnan(q));
        });
      }
      return places;
    };
    const Ints rising = order(false), falling = order(true);
    EXPECT_EACH(a.sort(), x.shape, 0, x.values[p[0] * length + rising[p[0] * length + p[1]]]);
    EXPECT_EACH(a.argsort(1, SortOrder::descending), x.shape, 0, falling[p[0] * length + p[1]]);
    const std::pair<Array, Array> top = a.top_k(k);
    EXPECT_EACH(top.first, Shape({rows, k}), 0, x.values[p[0] * length + falling[p[0] * length + p[1]]]);
    EXPECT_EACH(top.second, Shape({rows, k}), 0, falling[p[0] * length + p[1]]);
  });
}

TEST_F(Subscripts, GiveViewsThatCanBeWritten) {
  const Array x = counting({3, 4}).on(gpu);
  x.index({Slice{.start = 1}, Slice{.step = 3}}).assign(x[0][1]);
  x[-1] *= 2;
  x.assign_at({0, Slice{.step = -1}}, x[0]);
  EXPECT_EQ(floats(x), Floats({3, 2, 1, 0, 1, 5, 6, 1, 2, 18, 20, 2}));
  EXPECT_EQ(floats(x[0][Slice{INT64_MAX, INT64_MIN, INT64_MIN}]), Floats{0});
  const Array own = x[x > 6].contiguous();
  own += 1;
  EXPECT_EQ(floats(own), Floats({19, 21}));
  EXPECT_EQ(x[(x > 0).any()].shape(), Shape({1, 3, 4}));
  EXPECT_EQ(floats(unique_inverse(x[0] > 1).second), Floats({1, 1, 0, 0}));
  EXPECT_EQ(floats(isin(x[0] > 1, true)), Floats({1, 1, 0, 0}));
}

TEST_F(Subscripts, AnIndexOutsideItsAxisIsAFault) {
  const Array x = counting({2, 3}).on(gpu), zero = Array::zeros(gpu, i32, {1});
  const Tensor wrong[] = {Tensor::from_ints({3}), Tensor::from_ints({-4}).cast(i8), Tensor::from_ints({-1}).cast(u32),
                          Tensor::from_ints({-1}).cast(u64), Tensor::from(Ints{std::int64_t{1} << 32})};
  for (const Tensor& each : wrong) {
    const Array index = each.on(gpu);
    EXPECT_ERROR(fault, ("take", "outside"), take(x, index, 1).to_tensor());
    EXPECT_ERROR(fault, ("index", "outside"), x.index({zero, index}).to_tensor());
    const Array sums = positive(x), written = positive(x);
    sums.add_at({zero, index}, 1);
    EXPECT_ERROR(fault, ("add_at", "outside"), gpu.sync());
    written.assign_at({0, index}, 1);
    EXPECT_ERROR(fault, ("assign_at", "outside"), gpu.sync());
  }
  EXPECT_ERROR(fault, ("index", "outside"), x[Slice{0, 0}].index({zero, zero}).to_tensor());
}

TEST_F(Subscripts, RefuseWrongArguments) {
  const Array x = counting({2, 3}).on(gpu), two = Tensor::from_ints({0, 1}).on(gpu);
  EXPECT_USAGE(("index", "no index 2", "axis 0"), x[2]);
  EXPECT_USAGE(("index", "3 axes"), x.index({0, 0, 0}));
  EXPECT_USAGE(("index", "2 ellipses"), x.index({ellipsis, ellipsis}));
  EXPECT_USAGE(("index", "step 0"), x[Slice{.step = 0}]);
  EXPECT_USAGE(("index", "`subscripts[0]`", "f32"), x[x]);
  EXPECT_USAGE(("index", "mask", "[3]"), x[x[0] > 0]);
  EXPECT_USAGE(("index", "broadcast"), x.index({two, x[0].cast(i32)}));
  EXPECT_USAGE(("assign", "negative step"), x[Slice{.step = -1}].assign(x));
  EXPECT_USAGE(("assign", "is an array"), x[two].assign(x));
  EXPECT_USAGE(("assign_at", "`source`", "[2, 3]", "[3]"), x.assign_at({0}, x));
  EXPECT_USAGE(("add_at", "broadcast view"), x[0].broadcast_to({2, 3}).add_at({two}, 1));
  EXPECT_USAGE(("scatter_add", "no longer"), scatter_add(x, 0, Array::zeros(gpu, i32, {1, 4}), 1));
}

TEST_F(Subscripts, SizesThatDependOnTheDataAreRefusedInARecording) {
  const Array x = counting({4}).on(gpu), ids = Tensor::from_ints({1, 1, 1, -1}).on(gpu);
  const auto record = [&](const std::function<Array()>& work) { return gpu.record([&] { work(); }); };
  EXPECT_USAGE(("index", "depends on the data", "where"), record([&] { return x[x > 0]; }));
  EXPECT_USAGE(("nonzero", "depends on the data"), record([&] { return nonzero(x)[0]; }));
  EXPECT_USAGE(("unique_values", "depends on the data"), record([&] { return unique_values(x); }));
  EXPECT_USAGE(("repeat", "depends on the data"), record([&] { return repeat(x, ids); }));
  const Recording step = gpu.record([&] {
    x.add_at({ids}, 1);
    x.assign_at({x > 5}, -1);
  });
  gpu.replay(step);
  EXPECT_EQ(floats(x), Floats({0, -1, 2, 5}));
}

}  // namespace
}  // namespace giz::test
