// Seeded property tests: random views of random arrays, and references that are written one element at a time.
#pragma once

#include <cmath>
#include <cstring>
#include <functional>
#include <random>

#include "tests/support/effort.hpp"
#include "tests/tensor/arrays.hpp"

namespace giz::test {

using Numbers = std::vector<double>;
/// The coordinates of an element.
using Place = const Ints&;

/// In row-major order.
inline void for_each_place(const Shape& shape, const std::function<void(Place)>& visit) {
  Ints place(shape.size());
  for (std::int64_t left = shape.elements(); left > 0; --left) {
    visit(place);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++place[axis] < shape[axis]) break;
      place[axis] = 0;
    }
  }
}

inline Ints with(Ints place, std::size_t axis, std::int64_t value) {
  place[axis] = value;
  return place;
}

inline Shape resized(Shape shape, std::size_t axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

/// An array's elements on the host.
struct Host {
  Host(const Array& array) : shape(array.shape()), values(static_cast<std::size_t>(shape.elements())) {
    const std::vector<std::byte> bytes = array.to_tensor().cast(DType::f64).bytes();
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  }
  Host(const Shape& sizes, const std::function<double(Place)>& element) : shape(sizes) {
    for_each_place(shape, [&](Place place) { values.push_back(element(place)); });
  }

  /// It broadcasts.
  [[nodiscard]] std::size_t index_of(Place place) const {
    std::int64_t index = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      index = index * shape[axis] + (shape[axis] == 1 ? 0 : place.at(place.size() - shape.size() + axis));
    return static_cast<std::size_t>(index);
  }
  double operator()(Place place) const { return values.at(index_of(place)); }
  [[nodiscard]] std::int64_t whole(Place place) const { return static_cast<std::int64_t>((*this)(place)); }

  Shape shape;
  Numbers values;
};

/// What `fold` makes of the elements that differ only in `axes`.
inline Host reduced(const Host& x, const Ints& axes, bool keep, const std::function<double(const Numbers&)>& fold) {
  Shape kept = x.shape, dropped;
  for (std::size_t axis = 0; axis < kept.size(); ++axis) {
    if (std::ranges::count(axes, static_cast<std::int64_t>(axis)) != 0)
      kept[axis] = 1;
    else
      dropped.push_back(kept[axis]);
  }
  Host result(kept, [](Place) { return 0; });
  std::vector<Numbers> lines(result.values.size());
  for_each_place(x.shape, [&](Place place) { lines[result.index_of(place)].push_back(x(place)); });
  std::ranges::transform(lines, result.values.begin(), fold);
  if (!keep) result.shape = dropped;
  return result;
}

inline double sum_of(const Numbers& line) {
  return static_cast<double>(std::accumulate(line.begin(), line.end(), 0.0L));
}
inline double mean_of(const Numbers& line) { return sum_of(line) / static_cast<double>(line.size()); }
inline double max_of(const Numbers& line) {
  return std::accumulate(line.begin(), line.end(), -HUGE_VAL,
                         [](double a, double b) { return std::isnan(a) || a > b ? a : b; });
}

/// Floats may be off by `roundings` of their dtype, taken at 1 or at their size.
inline testing::AssertionResult matches(const Array& array, const Host& want, double roundings = 0) {
  const Host got = array;
  if (got.shape != want.shape)
    return testing::AssertionFailure() << "the shape is " << got.shape << ", not " << want.shape;
  const double step = is_float(array.dtype()) ? std::ldexp(roundings, -traits_of(array.dtype()).fraction_bits) : 0;
  for (std::size_t at = 0; at < got.values.size(); ++at) {
    const double a = got.values[at], b = want.values[at];
    if (a != b && !(std::isnan(a) && std::isnan(b)) &&
        !(std::isfinite(b) && std::abs(a - b) <= step * std::max(1.0, std::abs(b))))
      return testing::AssertionFailure() << "element " << at << " of " << got.shape << " is " << a << ", not " << b;
  }
  return testing::AssertionSuccess();
}

/// Expects the array to have the shape, and at each place `p` the value of the expression.
#define EXPECT_EACH(array, shape, roundings, ...) \
  EXPECT_TRUE(matches(array, Host(shape, [&]([[maybe_unused]] Place p) -> double { return __VA_ARGS__; }), roundings))

/// The parameter names a device.
class Property : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() != "gpu") {
      gpu = open_device(GetParam());
      return;
    }
    static const std::optional<Gpu> found = open({.device = "auto"});
    if (!found) GTEST_SKIP() << unavailable_reason({.device = "gpu"}).value_or("there is no GPU");
    gpu = *found;
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class T = std::int64_t>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  std::size_t axis_of(const Shape& shape) { return static_cast<std::size_t>(between(0, std::ssize(shape) - 1)); }
  Ints some_axes(const Shape& shape) {
    Ints axes;
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis)
      if (one_in(2)) axes.push_back(axis);
    return axes;
  }

  /// Now and then with no elements.
  Shape any_shape(std::int64_t least_rank = 1, std::int64_t most_rank = 3) {
    Shape shape;
    for (std::int64_t rank = between(least_rank, most_rank); rank > 0; --rank)
      shape.push_back(one_in(16) ? 0 : one_of({1, 2, 3, 4, 5, 8}));
    return shape;
  }
  DType any_float() {
    return one_of({DType::f32, gpu.supports(DType::f64) ? DType::f64 : DType::f32, DType::bf16, DType::f16});
  }
  DType any_integer() {
    using enum DType;
    return one_of({i8, u8, i16, u16, i32, u32, i64, u64});
  }
  DType any_number() { return one_in(2) ? any_float() : any_integer(); }
  DType any_dtype() { return one_in(8) ? DType::boolean : one_in(8) ? DType::f8_e5m2 : any_number(); }

  /// Whole numbers in a range, or in what the dtype has of it, and in some floats NaN. It is cut from a larger array,
  /// and may have its axes in another order, skip elements, or be broadcast.
  Array view(DType dtype, const Shape& shape, std::int64_t low = -3, std::int64_t high = 3) {
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    const bool is_plain = one_in(3), has_nan = is_float(dtype) && one_in(4);
    if (!is_plain && !order.empty()) std::swap(order[axis_of(shape)], order[axis_of(shape)]);
    Shape stored;
    std::vector<Subscript> cuts;
    for (const int axis : order) {
      const std::int64_t first = is_plain ? 0 : one_of({0, 0, 1}), step = is_plain ? 1 : one_of({1, 1, 1, 2});
      stored.push_back(first + step * (!is_plain && one_in(8) ? 1 : shape[static_cast<std::size_t>(axis)]));
      cuts.emplace_back(Slice{first, {}, step});
    }
    low = std::max(low, static_cast<std::int64_t>(std::max(traits_of(dtype).lowest, -1e9)));
    high = std::min(high, static_cast<std::int64_t>(std::min(traits_of(dtype).highest, 1e18)));
    const Host host(stored,
                    [&](Place) { return has_nan && one_in(12) ? NAN : static_cast<double>(between(low, high)); });
    return Tensor::from(host.values)
        .reshape(stored)
        .cast(dtype)
        .on(gpu)
        .index(cuts)
        .transpose(order)
        .broadcast_to(shape);
  }

  /// A view that may be written to.
  Array target(DType dtype, const Shape& shape) {
    const std::int64_t axis = one_of({0, -1});
    return unstack(stack({view(dtype, shape), view(dtype, shape)}, axis), axis)[1];
  }

  void in_rounds(std::int64_t count, const std::function<void()>& body) {
    // Nearly every round is new kernels, which all but the check device have to compile.
    const std::int64_t all = gpu.kind() == "check" ? rounds(count, 10 * count) : rounds(1, count);
    for (std::int64_t round = 0; round < all && !HasFailure(); ++round) {
      SCOPED_TRACE(testing::Message() << "round " << round);
      body();
    }
  }

  Gpu gpu;

 private:
  std::mt19937_64 random_{21};
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define GIZ_PROPERTY_SUITE(Suite)                                                     \
  using Suite = Property;                                                             \
  INSTANTIATE_TEST_SUITE_P(OnEachKind, Suite, testing::Values("check:sm_90", "cpu")); \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, testing::Values("gpu"))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace giz::test
