#include "tensor/src/convolution/convolve.hpp"

#include "tensor/src/array/copies.hpp"
#include "tensor/src/product/arguments.hpp"
#include "tensor/src/product/options.hpp"

namespace giz::tensor {
namespace {

Array dense_and_aligned(std::string_view operation, const Array& array) {
  const ArrayData& data = data_of(array);
  return data.dense() && data.alignment() >= widest_access ? array : make_array(dense_copy(operation, data));
}

/// Threads copy a group in runs of two elements or more, and faster in runs of 8 bytes.
std::int64_t padded_channels(std::int64_t channels, DType dtype) {
  return channels % 2 == 0 ? channels : channels == 1 || size_of(dtype) > 2 ? channels + 1 : round_up(channels, 4);
}

/// As dense [rows, groups * padded], with zeros after each group's channels.
Array in_padded_groups(std::string_view operation, const Array& array, std::int64_t groups, std::int64_t padded) {
  const Shape shape = array.shape();
  const std::int64_t rows = rows_of(shape), channels = shape.back() / groups;
  if (channels == padded) return dense_and_aligned(operation, array).reshape({rows, shape.back()});
  const Array zeros = Array::full(array.gpu(), array.dtype(), {rows, groups, padded}, 0);
  zeros.slice({0, 0, 0}, {rows, groups, channels}).assign(array.reshape({rows, groups, channels}));
  return zeros.reshape({rows, groups * padded});
}

void set_depthwise_operands(std::string_view operation, product::Problem& problem, const Array& x, const Array& w) {
  const std::int64_t pixels = rows_of(x.shape()), channels = x.shape().back(), out = w.shape()[0];
  // Each output gets a channel of its own.
  const Array repeated = x.reshape({pixels, channels, 1}).broadcast_to({pixels, channels, out / channels});
  problem.left.buffer = data_of(dense_and_aligned(operation, repeated)).from_first();
  problem.right.buffer = data_of(dense_and_aligned(operation, w.reshape({out, -1}).transpose())).from_first();
}

void set_product_operands(std::string_view operation, product::Problem& problem, const Array& x, const Array& w) {
  product::Sizes& sizes = problem.sizes;
  const std::int64_t channels = padded_channels(w.shape().back(), x.dtype());
  sizes.k = product::leading(w.shape(), 1).elements() / w.shape()[0] * channels;
  product::check_sizes(operation, sizes);
  problem.by_shape = sizes;
  problem.left = product::matrices_of(data_of(in_padded_groups(operation, x, sizes.batches, channels)), 0, 1);
  problem.right =
      product::matrices_of(data_of(in_padded_groups(operation, w, 1, channels).reshape({w.shape()[0], sizes.k})), 0, 1);
  problem.left.k = channels;
  problem.right.rows = sizes.n;
  problem.right.batch_sizes[0] = sizes.batches;
  problem.right.batch_strides[0] = sizes.n * sizes.k;
  problem.epilogue.batches_across = sizes.batches > 1;
  // The pixels are then the rows of a plain product.
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.origin == 0 && axis.stride == 1 && axis.inputs == axis.outputs;
  };
  if (sizes.k == 0 || x.shape().elements() == 0) {
    problem.by_shape.k = sizes.k = problem.left.k = problem.right.k = 0;
    problem.windows.clear();
  } else if (sizes.batches == 1 && std::ranges::all_of(problem.windows, is_pointwise)) {
    problem.windows.clear();
  }
}

}  // namespace

Array convolve(std::string_view operation, const Array& x, const Array& w, std::int64_t groups,
               const std::vector<WindowAxis>& windows, const Linear& epilogue) {
  const std::int64_t out = w.shape()[0];
  Shape shape = {x.shape()[0]};
  for (const WindowAxis& axis : windows) shape.push_back(axis.outputs);
  shape.push_back(out);
  const bool is_depthwise = groups > 1 && w.shape().back() == 1 && x.shape().elements() > 0 && w.shape().elements() > 0;
  const std::int64_t batches = is_depthwise ? 1 : groups;

  product::Problem problem = {
      .gpu = x.gpu(), .sizes = {batches, 0, out / batches}, .left = {.dtype = x.dtype()}, .windows = windows};
  product::set_epilogue(operation, problem, epilogue);
  Array result = new_array(operation, problem.gpu, problem.epilogue.result, shape);
  if (shape.elements() == 0) return result;
  problem.sizes.m = rows_of(shape);
  product::check_sizes(operation, problem.sizes);
  product::add_inputs(problem, epilogue, shape);
  if (is_depthwise) {
    set_depthwise_operands(operation, problem, x, w);
    run_depthwise(problem, data_of(result).buffer);
  } else {
    set_product_operands(operation, problem, x, w);
    product::run(std::move(problem), data_of(result).buffer);
  }
  return result;
}

}  // namespace giz::tensor
