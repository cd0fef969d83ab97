// Gathers and scatters, against loops on the host. They move bits, so every bit pattern must arrive.
#include <algorithm>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

TrackedView random_indices(Trial& trial, const Shape& shape, std::int64_t limit) {
  return tracked_integers(trial, i32, shape, 0, limit - 1);
}

/// `got` must have that shape, and at each place the bits of the element `source(place)` of `x`.
template <class F>
void expect_picked(Trial& trial, const Array& got, const Shape& shape, const TrackedView& x, F source) {
  trial.expect(got.shape() == shape, formatted("the shape is {}", shape.to_string()));
  const Data from = x.elements();
  Data want(from.dtype(), shape.elements());
  for (std::int64_t at = 0; at < want.size(); ++at) want.set_bits(at, from.bits(source(at)));
  trial.expect_bits("the result", got.to_tensor(), want);
}

std::int64_t index_at(const Data& indices, std::int64_t at) { return static_cast<std::int64_t>(indices.number(at)); }

void expect_embedding(Trial& trial, const TrackedView& table, const TrackedView& ids) {
  const std::int64_t depth = table.shape()[1];
  const Data rows = ids.elements();
  Shape shape = ids.shape();
  shape.push_back(depth);
  expect_picked(trial, embedding(table.array(), ids.array()), shape, table,
                [&](std::int64_t at) { return index_at(rows, at / depth) * depth + at % depth; });
}

void embedding_of_whole_vectors(Trial& trial) {
  const TrackedView table = tracked_bits(trial, bf16, {11, 72});
  for (const Shape& shape : {Shape{3, 13}, Shape{2, 0}})
    expect_embedding(trial, table, random_indices(trial, shape, 11));
}

void embedding_of_views(Trial& trial) {
  const TrackedView ids = random_indices(trial, {5, 7}, 9);
  expect_embedding(trial, tracked_bits(trial, bf16, {9, 17}).slice({0, 1}, {9, 17}), ids);
  expect_embedding(trial, tracked_bits(trial, boolean, {13, 9}).transpose({1, 0}), ids.transpose({1, 0}));
  expect_embedding(trial, tracked_bits(trial, i64, {9, 3}), random_indices(trial, {}, 9));
  expect_embedding(trial, tracked_bits(trial, f32, {9, 0}), ids);
}

void rows_of_each_batch(Trial& trial) {
  const TrackedView x = tracked_bits(trial, f32, {7, 3, 12}).transpose({1, 0, 2});
  const TrackedView indices = random_indices(trial, {3, 29}, 7);
  const Data rows = indices.elements();
  expect_picked(trial, gather_rows(x.array(), indices.array()), {3, 29, 12}, x,
                [&](std::int64_t at) { return (at / (29 * 12) * 7 + index_at(rows, at / 12)) * 12 + at % 12; });
}

void take_along_each_axis(Trial& trial) {
  const Shape sizes = {3, 5, 7};
  const TrackedView x = tracked_bits(trial, f32, {7, 5, 3}).transpose({2, 1, 0});
  for (int axis = 0; axis < 3; ++axis) {
    Shape shape = sizes;
    shape[axis] = 11;
    Shape given = shape;
    if (axis == 1) given[0] = 1;
    const TrackedView indices = random_indices(trial, given, sizes[axis]);
    const Data chosen = indices.broadcast_to(shape).elements();
    expect_picked(trial, x.array().take_along(indices.array(), axis - 3), shape, x, [&](std::int64_t at) {
      std::int64_t place[] = {at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]};
      place[axis] = index_at(chosen, at);
      return (place[0] * sizes[1] + place[1]) * sizes[2] + place[2];
    });
  }
}

/// Along the middle axis of three.
void expect_assigned(Trial& trial, const TrackedView& target, const TrackedView& source) {
  const std::vector<std::int32_t> steps = {4, 0, 2};
  const std::int64_t length = target.shape()[1], depth = target.shape()[2];
  const Data given = source.broadcast_to({target.shape()[0], 3, depth}).elements();
  Data want = target.elements();
  for (std::int64_t at = 0; at < given.size(); ++at)
    want.set_bits((at / (3 * depth) * length + steps[at / depth % 3]) * depth + at % depth, given.bits(at));
  target.array().assign_at(1, Tensor::from_ints(steps).on(trial.gpu()), source.array());
  trial.expect_bits("the array that the target views", target.whole().to_tensor(), target.whole_with(want));
}

void assign_at_cache(Trial& trial) {
  expect_assigned(trial, tracked_bits(trial, f16, {2, 7, 40}),
                  tracked_bits(trial, f16, {3, 2, 40}).transpose({1, 0, 2}));
}

void assign_at_views(Trial& trial) {
  expect_assigned(trial, tracked_bits(trial, u8, {3, 6, 10}).slice({1, 1, 2}, {3, 6, 9}),
                  tracked_bits(trial, u8, {3, 1}));
  const TrackedView own = tracked_bits(trial, f16, {2, 5, 8});
  expect_assigned(trial, own, own.slice({0, 0, 0}, {2, 3, 8}));
}

void bad_indices(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Array table = Array::full(gpu, bf16, {4, 8}, 1), batch = table.reshape({1, 4, 8});
  for (const std::int32_t bad : {4, -1, INT32_MAX, INT32_MIN}) {
    const Array indices = Tensor::from_ints({3, bad}).on(gpu);
    // The fault is thrown once, and then the result can be read.
    const auto expect_fault = [&](std::string_view operation, const Array& result, std::int64_t row_of_ones) {
      trial.expect_error(GpuError::Kind::fault, operation, [&] { gpu.sync(); });
      std::vector<double> want(static_cast<std::size_t>(result.shape().elements()));
      std::fill_n(want.begin() + 8 * row_of_ones, 8, 1);
      trial.expect_close(operation, result.to_tensor(), want, {});
    };
    expect_fault("embedding", embedding(table, indices), 0);
    expect_fault("gather_rows", gather_rows(batch, indices.reshape({1, 2})), 0);
    expect_fault("take_along", table.take_along(indices.reshape({2, 1}), 0), 0);
    const Array target = Array::full(gpu, bf16, {4, 8}, 0);
    target.assign_at(0, indices, table.slice({0}, {2}));
    expect_fault("assign_at", target, 3);
  }
}

}  // namespace

void add_indexed_cases(Suite& suite) {
  suite.add("indexed/embedding", Level::quick, embedding_of_whole_vectors);
  suite.add("indexed/embedding_of_views", Level::full, embedding_of_views);
  suite.add("indexed/gather_rows", Level::quick, rows_of_each_batch);
  suite.add("indexed/take_along", Level::quick, take_along_each_axis);
  suite.add("indexed/assign_at", Level::quick, assign_at_cache);
  suite.add("indexed/assign_at_views", Level::full, assign_at_views);
  suite.add("indexed/bad_indices", Level::full, bad_indices);
}

}  // namespace giz::conformance
