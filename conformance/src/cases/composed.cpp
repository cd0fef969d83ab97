// The kernels under the array API's functions, each against what older operations or a loop on the host give. The
// numbers are whole, so that every order of additions agrees.
#include <algorithm>
#include <numeric>

#include "conformance/src/cases.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

Array small_numbers(Trial& trial, DType dtype, const Shape& shape, std::int64_t most = 9) {
  return tracked_integers(trial, i32, shape, 0, most).array().cast(dtype);
}

void expect_same_array(Trial& trial, std::string_view what, const Array& got, const Array& want) {
  trial.expect_bits(what, got.to_tensor(), want.to_tensor());
}

void fused_reductions(Trial& trial) {
  const Array x = small_numbers(trial, f32, {5, 37, 12}), weights = small_numbers(trial, f32, {37, 1});
  for (const int axis : {1, 2}) {
    const auto body = [axis](const Array& a, const Array& w) {
      const Array below = a * w - (a * w).max(axis, true);
      return std::array{below, below.sum(axis)};
    };
    const auto got = fuse(body)(x, weights), want = body(x, weights);
    expect_same_array(trial, "the elements", got[0], want[0]);
    expect_same_array(trial, "the sums", got[1], want[1]);
  }
}

void ordered_scatters(Trial& trial) {
  const Array bins = small_numbers(trial, i32, {150}, 3), terms = small_numbers(trial, f32, {150, 3});
  const Array sums = Array::zeros(trial.gpu(), f32, {4, 3}), lasts = Array::zeros(trial.gpu(), i32, {4});
  const Array places = Array::arange(trial.gpu(), i32, 150),
              hits = Array::arange(trial.gpu(), i32, 4).reshape({4, 1}) == bins;
  sums.add_at({bins}, terms);
  lasts.assign_at({bins}, places);
  expect_same_array(trial, "add_at", sums, where(expand_dims(hits, -1), terms, 0).sum(1));
  expect_same_array(trial, "assign_at", lasts, where(hits, places, 0).max(1));
  expect_same_array(trial, "searchsorted", searchsorted(bins.sort(), bins),
                    (expand_dims(bins, 1) > bins).sum(1).cast(i32));
}

/// Their kernels read and write one buffer.
void in_place(Trial& trial) {
  const Array x = small_numbers(trial, bf16, {7, 5}), row = small_numbers(trial, bf16, {5}), sum = x + row;
  x += row;
  expect_same_array(trial, "+=", x, sum);
  expect_same_array(trial, "pad", pad(row, {{5, 5}}, {PadMode::symmetric}), concat({flip(row), row, flip(row)}, 0));
}

void pooling_and_resizing(Trial& trial) {
  const Array x = small_numbers(trial, f32, {2, 6, 4, 8}), squares = x.reshape({2, 3, 2, 2, 2, 8});
  expect_same_array(trial, "max_pool", max_pool(x, {.window = 2}), squares.max({2, 4}));
  expect_same_array(trial, "avg_pool", avg_pool(x, {.window = 2}), squares.mean({2, 4}));
  expect_same_array(trial, "linear", resize(x, {3, 2}, {.mode = ResizeMode::linear}), squares.mean({2, 4}));
  expect_same_array(trial, "nearest", resize(x, {12, 4}), repeat(x, 2, 1));
}

void long_sorts(Trial& trial) {
  constexpr int length = 17001, kept = 20;
  const TrackedView x = tracked_integers(trial, i32, {length}, -70000, 70000);
  const std::vector<double> keys = x.elements().numbers();
  std::vector<std::int32_t> order(length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int32_t i) { return std::pair(-keys[static_cast<std::size_t>(i)], i); });
  const Array floats = x.array().cast(f32);
  trial.expect_bits("argsort", floats.argsort(0, SortOrder::descending).to_tensor(), Tensor::from(order));
  trial.expect_bits("top_k", floats.top_k(kept).second.to_tensor(), Tensor::from(std::span(order).first(kept)));
}

}  // namespace

void add_composed_cases(Suite& suite) {
  suite.add("composed/fused_reductions", Level::quick, fused_reductions);
  suite.add("composed/ordered_scatters", Level::full, ordered_scatters);
  suite.add("composed/in_place", Level::full, in_place);
  suite.add("composed/pooling_and_resizing", Level::full, pooling_and_resizing);
  suite.add("composed/long_sorts", Level::full, long_sorts);
}

}  // namespace giz::conformance
