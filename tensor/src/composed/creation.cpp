// Making arrays from `full`, `arange` and views.
#include <giz/array/creation.hpp>
#include <giz/array/elementwise.hpp>

#include <cmath>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz {

using tensor::Argument;
using tensor::ArrayData;
using tensor::data_of;

namespace {

Array counting_to(const Gpu& gpu, std::int64_t count) { return Array::arange(gpu, tensor::index_dtype(count), count); }

Array filled_like(std::string_view operation, const Array& x, Scalar value) {
  const Argument like = Argument::described(operation, x);
  tensor::expect_fits(operation, "value", value, like->dtype);
  return Array::full(like->gpu, like->dtype, like->shape, value);
}

/// The dtype in which a range of floats is worked out.
DType range_dtype(DType dtype) { return is_float8(dtype) ? DType::f32 : tensor::carried(dtype); }

Array range_of_integers(const Gpu& gpu, DType dtype, Scalar start, Scalar stop, Scalar step) {
  for (const auto& [name, number] : {std::pair("start", start), std::pair("stop", stop), std::pair("step", step)})
    if (!number.fits(DType::i64))
      throw_usage("arange: `{}` is {}, but for {} must be a whole number that i64 can hold.", name, number.to_string(),
                  name_of(dtype));
  // Unsigned, so that no distance overflows.
  const std::uint64_t first = start.bits(DType::i64), end = stop.bits(DType::i64), stride = step.bits(DType::i64);
  const auto with_sign = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  const bool rises = with_sign(stride) > 0;
  if (rises ? with_sign(first) >= with_sign(end) : with_sign(first) <= with_sign(end))
    return Array::empty(gpu, dtype, {0});
  const std::uint64_t count = rises ? ceil_div(end - first, stride) : ceil_div(first - end, 0 - stride);
  for (const std::int64_t element : {with_sign(first), with_sign(first + (count - 1) * stride)})
    if (!Scalar(element).fits(dtype))
      throw_usage("arange: {} cannot hold {}. Use a wider dtype.", name_of(dtype), element);
  return fuse([&](const Array& i) { return (i.cast(DType::i64) * with_sign(stride) + with_sign(first)).cast(dtype); })(
      counting_to(gpu, Integer(count).value()));
}

Array triangle(std::string_view operation, const Array& x, Integer diagonal, bool is_lower) {
  const Argument matrices(operation, "x", x);
  matrices.expect_rank_at_least(2);
  if (matrices->span() == 0) return empty_like(x);
  const std::int64_t rows = matrices->size(-2), columns = matrices->size(-1);
  const std::int64_t edge = std::clamp(diagonal.value(), -rows, columns);
  const Array numbers = counting_to(matrices->gpu, std::max(rows, columns));
  return fuse([&](const Array& element, const Array& row, const Array& column) {
    return where(is_lower ? column - row <= edge : column - row >= edge, element, 0);
  })(x, numbers.slice({0}, {rows}).reshape({rows, 1}), numbers.slice({0}, {columns}));
}

}  // namespace

Array Array::zeros(const Gpu& gpu, DType dtype, Shape shape) { return full(gpu, dtype, shape, 0); }
Array Array::ones(const Gpu& gpu, DType dtype, Shape shape) { return full(gpu, dtype, shape, 1); }

Array empty_like(const Array& x) {
  const Argument like = Argument::described("empty_like", x);
  return Array::empty(like->gpu, like->dtype, like->shape);
}

Array zeros_like(const Array& x) { return filled_like("zeros_like", x, 0); }
Array ones_like(const Array& x) { return filled_like("ones_like", x, 1); }
Array full_like(const Array& x, Scalar value) { return filled_like("full_like", x, value); }

Array Array::eye(const Gpu& gpu, DType dtype, Integer rows, std::optional<Integer> columns, Integer diagonal) {
  const std::int64_t height = rows.value(), width = columns.value_or(rows).value();
  if (height < 0 || width < 0) throw_usage("eye: the shape is [{}, {}], but no size may be negative.", height, width);
  Array result = zeros(gpu, dtype, {height, width});
  const std::int64_t above = std::clamp(diagonal.value(), -height, width);
  const std::int64_t row = std::max<std::int64_t>(-above, 0), column = row + above;
  ArrayData line = data_of(result);
  line.shape = {std::min(height - row, width - column)};
  line.strides = {width + 1};
  line.offset = row * width + column;
  tensor::copy_elements(line, data_of(ones(gpu, dtype, {})));
  return result;
}

Array Array::arange(const Gpu& gpu, DType dtype, Scalar start, Scalar stop, Scalar step) {
  tensor::expect_supported("arange", gpu, dtype);
  const double first = start.to_double(), stride = step.to_double(), steps = (stop.to_double() - first) / stride;
  if (!std::isfinite(steps) || !std::isfinite(stride))
    throw_usage("arange: from {} to {} in steps of {} is no finite list.", start.to_string(), stop.to_string(),
                step.to_string());
  if (!is_float(dtype)) return range_of_integers(gpu, dtype, start, stop, step);
  const auto count = static_cast<std::int64_t>(std::clamp(std::ceil(steps), 0.0, 0x1p62));
  return fuse([&](const Array& i) { return (i.cast(range_dtype(dtype)) * stride + first).cast(dtype); })(
      counting_to(gpu, count));
}

Array Array::linspace(const Gpu& gpu, DType dtype, double start, double stop, Integer count, bool endpoint) {
  tensor::expect_supported("linspace", gpu, dtype);
  if (!is_float(dtype)) throw_usage("linspace: `dtype` is {}, but must be a float. Cast the result.", name_of(dtype));
  if (count.value() < 0) throw_usage("linspace: `count` is {}, but must not be negative.", count.value());
  const std::int64_t steps = std::max<std::int64_t>(endpoint ? count.value() - 1 : count.value(), 1);
  const double stride = (stop - start) / static_cast<double>(steps);
  // Each number is measured from the nearer end, so both ends are exact.
  return fuse([&](const Array& i) {
    const auto times_stride = [&](const Array& whole) { return whole.cast(range_dtype(dtype)) * stride; };
    return where(i <= steps / 2, start + times_stride(i), stop - times_stride(steps - i)).cast(dtype);
  })(counting_to(gpu, count.value()));
}

Array tril(const Array& x, Integer diagonal) { return triangle("tril", x, diagonal, true); }
Array triu(const Array& x, Integer diagonal) { return triangle("triu", x, diagonal, false); }

std::vector<Array> meshgrid(List<Array> vectors, GridIndexing indexing) {
  const std::size_t rank = vectors.size();
  const auto axis_of = [&](std::size_t i) { return indexing == GridIndexing::xy && rank > 1 && i < 2 ? 1 - i : i; };
  Shape shape;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Argument vector("meshgrid", "vectors", vectors[axis_of(axis)], static_cast<int>(axis_of(axis)));
    vector.expect_rank(1);
    shape.push_back(vector->size(0));
  }
  std::vector<Array> grids;
  grids.reserve(rank);
  for (std::size_t i = 0; i < rank; ++i)
    grids.push_back(tensor::make_array(tensor::extended(data_of(vectors[i]), rank - axis_of(i))).broadcast_to(shape));
  return grids;
}

}  // namespace giz
