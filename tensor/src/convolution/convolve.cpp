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

/// A large multiplier is left to the product, since the kernel needs a copy of `x` with a channel for each output.
bool is_depthwise(const Shape& w, std::int64_t groups) {
  constexpr int largest_multiplier = 4;
  return groups > 1 && w.back() == 1 && w[0] <= largest_multiplier * groups;
}

/// Threads copy a group in runs of two elements or more, and faster in runs of 8 bytes. Those that bring it to a matrix
/// unit through their registers need whole vectors.
std::int64_t padded_channels(const ArrayData& w) {
  const Target& target = w.gpu.target();
  const std::int64_t channels = w.size(-1), size = size_of(w.dtype);
  if (!target.has_async_copy && !w.gpu.exact() && tiles::find_unit(target, w.dtype) != nullptr)
    return round_up(channels, widest_access / size);
  return channels % 2 == 0 ? channels : channels == 1 || size > 2 ? channels + 1 : round_up(channels, 4);
}

Array in_padded_groups(std::string_view operation, const Array& array, std::int64_t groups, std::int64_t padded) {
  const Shape shape = array.shape();
  const std::int64_t rows = rows_of(shape), channels = shape.back() / groups;
  if (channels == padded) return dense_and_aligned(operation, array);
  const Array zeros = Array::full(array.gpu(), array.dtype(), {rows, groups, padded}, 0);
  zeros.slice({0, 0, 0}, {rows, groups, channels}).assign(array.reshape({rows, groups, channels}));
  return zeros.reshape(with_columns(shape, groups * padded));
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
  const auto [images, filters] = with_padded_groups(operation, x, w, sizes.batches);
  sizes.k = filters.shape().elements() / w.shape()[0];
  product::check_sizes(operation, sizes);
  problem.by_shape = sizes;
  problem.left = product::matrices_of(data_of(product::as_rows(images)), 0, 1);
  problem.right = product::matrices_of(data_of(filters.reshape({w.shape()[0], sizes.k})), 0, 1);
  problem.left.k = filters.shape().back();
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

std::pair<Array, Array> with_padded_groups(std::string_view operation, const Array& x, const Array& w,
                                           std::int64_t groups) {
  const std::int64_t channels = is_depthwise(w.shape(), groups) ? 1 : padded_channels(data_of(w));
  return {in_padded_groups(operation, x, groups, channels), in_padded_groups(operation, w, 1, channels)};
}

Array convolve(std::string_view operation, const Array& x, const Array& w, std::int64_t groups,
               const std::vector<WindowAxis>& windows, const Linear& epilogue) {
  const std::int64_t out = w.shape()[0];
  Shape shape = {x.shape()[0]};
  for (const WindowAxis& axis : windows) shape.push_back(axis.outputs);
  shape.push_back(out);
  const bool is_direct = is_depthwise(w.shape(), groups) && x.shape().elements() > 0 && w.shape().elements() > 0;
  const std::int64_t batches = is_direct ? 1 : groups;

  product::Problem problem = {
      .gpu = x.gpu(), .sizes = {batches, 0, out / batches}, .left = {.dtype = x.dtype()}, .windows = windows};
  product::set_epilogue(operation, problem, epilogue);
  Array result = new_array(operation, problem.gpu, problem.epilogue.result, shape);
  if (shape.elements() == 0) return result;
  problem.sizes.m = rows_of(shape);
  product::check_sizes(operation, problem.sizes);
  product::add_inputs(problem, epilogue, shape);
  if (is_direct) {
    set_depthwise_operands(operation, problem, x, w);
    run_depthwise(problem, data_of(result).buffer);
  } else {
    set_product_operands(operation, problem, x, w);
    product::run(std::move(problem), data_of(result).buffer);
  }
  return result;
}

}  // namespace giz::tensor
