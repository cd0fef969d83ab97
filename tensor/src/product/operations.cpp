// matmul and linear: checking their arguments, and bringing them to one form.
#include <algorithm>
#include <giz/array/quantized.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/product/problem.hpp"

namespace giz {
namespace tensor::product {
namespace {

constexpr std::size_t most_epilogue_inputs = 64;

void check_sizes(std::string_view operation, const Sizes& sizes) {
  if (std::max({sizes.batches, sizes.m, sizes.n, sizes.k}) <= largest_size) return;
  throw_usage("{}: {} products of [{}, {}] x [{}, {}] have a size over {}. Split the operands.", operation,
              sizes.batches, sizes.m, sizes.k, sizes.k, sizes.n, largest_size);
}

Shape leading(const Shape& shape, std::size_t dropped) {
  Shape axes;
  for (std::size_t axis = 0; axis + dropped < shape.size(); ++axis) axes.push_back(shape[axis]);
  return axes;
}

Shape followed_by(Shape shape, std::initializer_list<std::int64_t> sizes) {
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

Matrices matrices_of(const ArrayData& array, int row_axis, int k_axis) {
  return {.buffer = array.from_first(),
          .rows = array.size(row_axis),
          .k = array.size(k_axis),
          .row_stride = array.stride(row_axis),
          .k_stride = array.stride(k_axis)};
}

/// All axes but the last as one: a view where the strides allow it, and otherwise a copy.
Array as_rows(const Array& array) {
  const Shape& shape = data_of(array).shape;
  return shape.size() == 2 ? array : array.reshape({leading(shape, 1).elements(), shape.back()});
}

/// Joins the batch axes into the problem's two. False if the strides need more.
bool set_batches(Problem& problem, const Shape& batch, const ArrayData& a, const ArrayData& b) {
  struct Side {
    Matrices& matrices;
    Strides strides;
  };
  const Side sides[] = {{problem.left, broadcast_strides(a, followed_by(batch, {a.size(-2), a.size(-1)}))},
                        {problem.right, broadcast_strides(b, followed_by(batch, {b.size(-2), b.size(-1)}))}};
  std::int64_t sizes[2] = {1, 1};
  int joined = 1;
  for (std::size_t axis = batch.size(); axis-- > 0;) {
    if (batch[axis] == 1) continue;
    const auto continues = [&](const Side& side) {
      return side.strides[axis] == side.matrices.batch_strides[joined] * sizes[joined];
    };
    if (sizes[joined] > 1 && !std::ranges::all_of(sides, continues)) --joined;
    if (joined < 0) return false;
    for (const Side& side : sides) {
      if (sizes[joined] == 1) side.matrices.batch_strides[joined] = side.strides[axis];
      side.matrices.batch_sizes[joined] = sizes[joined] * batch[axis];
    }
    sizes[joined] *= batch[axis];
  }
  problem.inner_batches = sizes[1];
  return true;
}

/// Batches that share the right operand and follow one another in the left are more rows of one product.
void fold_batches_into_rows(Problem& problem) {
  Matrices& left = problem.left;
  Sizes& sizes = problem.sizes;
  const std::int64_t row_stride = sizes.m == 1 ? left.batch_strides[1] : left.row_stride;
  if (sizes.batches == 1 || sizes.batches != problem.inner_batches || problem.right.batch_strides[1] != 0 ||
      left.batch_strides[1] != sizes.m * row_stride || left.k_stride != 1 || sizes.batches * sizes.m > largest_size)
    return;
  left.rows = sizes.m *= sizes.batches;
  left.row_stride = row_stride;
  sizes.batches = problem.inner_batches = left.batch_sizes[1] = problem.right.batch_sizes[1] = 1;
}

Problem batched_problem(const Array& a, const Array& b, const Shape& batch) {
  const ArrayData &left = data_of(a), &right = data_of(b);
  Problem problem = {.gpu = left.gpu,
                     .dtype = left.dtype,
                     .sizes = {batch.elements(), left.size(-2), right.size(-1), left.size(-1)},
                     .left = matrices_of(left, -2, -1),
                     .right = matrices_of(right, -1, -2),
                     .epilogue = {.aligned = right.size(-1) % 8 == 0}};
  if (set_batches(problem, batch, left, right)) {
    fold_batches_into_rows(problem);
    return problem;
  }
  const auto spelled_out = [&](const Array& operand) {
    const ArrayData& data = data_of(operand);
    return operand.broadcast_to(followed_by(batch, {data.size(-2), data.size(-1)})).contiguous();
  };
  return batched_problem(spelled_out(a), spelled_out(b), batch);
}

/// Adds an array of rank 2 to the epilogue's inputs. Tells whether each of its rows is one repeated value.
bool add_input(Problem& problem, Array rows, bool may_repeat) {
  const ArrayData* data = &data_of(rows);
  const bool repeats = may_repeat && (data->stride(1) == 0 || data->size(1) == 1);
  if (!repeats && data->stride(1) != 1) {
    rows = rows.contiguous();
    data = &data_of(rows);
  }
  const std::int64_t row_stride = data->size(0) == 1 ? 0 : data->stride(0);
  if (!repeats && (data->alignment() < widest_access || row_stride % 8 != 0)) problem.epilogue.aligned = false;
  problem.inputs.push_back({data->from_first(), row_stride});
  return repeats;
}

void check_options(const Argument& x, const Shape& w, const Linear& options, const Shape& result) {
  if (options.gated && w[0] % 2 != 0) throw_usage("linear: `w` has {} rows, but `gated` needs two equal halves.", w[0]);
  if (!options.then && (options.gated || !options.with.empty()))
    throw_usage("linear: `{}` is set, but there is no `then` to take it. Make one with fuse.",
                options.gated ? "gated" : "with");
  if (options.with.size() > most_epilogue_inputs)
    throw_usage("linear: `with` has {} arrays, but may have {}. Combine some first.", options.with.size(),
                most_epilogue_inputs);
  if (options.bias) {
    const Argument bias("linear", "bias", *options.bias);
    bias.expect_like(x);
    bias.expect_shape({w[0]});
  }
  for (int position = 0; const Array& array : options.with) {
    const Argument with("linear", "with", array, position++);
    with.expect_same_device(x);
    with.expect_broadcasts_to(result);
  }
}

void set_epilogue(Problem& problem, const ArrayData& x, const Linear& options, std::int64_t columns) {
  Epilogue& epilogue = problem.epilogue;
  epilogue = {.has_bias = options.bias.has_value(), .matrices = options.gated ? 2 : 1, .aligned = columns % 8 == 0};
  if (!options.then) return;
  std::vector<DType> dtypes(static_cast<std::size_t>(epilogue.matrices), x.dtype);
  for (const Array& with : options.with) dtypes.push_back(with.dtype());
  BoundExpression then = expression_of("linear", *options.then, dtypes);
  epilogue.then = then.expression;
  problem.parameters = std::move(then.parameters);
  epilogue.accuracy = epilogue.then->accuracy_on(x.gpu);
}

/// `w` is the shape of `weight`.
Array multiply_by_weight(const Array& x_array, const Shape& w, Matrices weight, const Linear& options) {
  const Argument x("linear", "x", x_array);
  x.expect_rank_at_least(1);
  if (w[1] != x->size(-1)) {
    throw_usage(
        "linear: `w` has the shape {}, but `x` has the shape {}: it must be [out, {}]. For [in, out], use matmul.",
        w.to_string(), x->shape.to_string(), x->size(-1));
  }
  const std::int64_t columns = w[0] / (options.gated ? 2 : 1);
  const Shape shape = followed_by(leading(x->shape, 1), {columns});
  check_options(x, w, options, shape);

  const Sizes sizes = {1, leading(shape, 1).elements(), columns, w[1]};
  Problem problem = {.gpu = x->gpu,
                     .dtype = x->dtype,
                     .sizes = sizes,
                     .by_shape = sizes,
                     .right = std::move(weight),
                     .right_kind = RightKind::weight};
  set_epilogue(problem, *x, options, columns);
  Array result = new_array("linear", x->gpu, options.then ? problem.epilogue.then->result() : x->dtype, shape);
  if (shape.elements() == 0) return result;
  check_sizes("linear", {1, sizes.m, w[0], sizes.k});

  Array rows = as_rows(x_array);
  if (const QuantizedData* packed = problem.right.packed; packed != nullptr && packed->order.has_value())
    rows = rows.take_along(packed->order.reshape({1, -1}), 1);
  problem.left = matrices_of(data_of(rows), 0, 1);
  problem.right.rows = columns;
  problem.right.batch_sizes[1] = problem.epilogue.matrices;
  problem.right.batch_strides[1] = columns * problem.right.row_stride;
  if (options.bias) add_input(problem, as_rows(*options.bias), false);
  for (int position = 0; const Array& with : options.with)
    problem.epilogue.row_values |= std::uint64_t{add_input(problem, as_rows(with.broadcast_to(shape)), true)}
                                   << position++;
  run(std::move(problem), data_of(result).buffer);
  return result;
}

}  // namespace
}  // namespace tensor::product

using namespace tensor;
using namespace tensor::product;

Array Array::matmul(const Array& other) const {
  const Argument a("matmul", "a", *this), b("matmul", "b", other);
  a.expect_float();
  b.expect_like(a);
  a.expect_rank_at_least(2);
  b.expect_rank_at_least(2);
  if (b->size(-2) != a->size(-1)) {
    b.refuse("has the shape {}, but `a` has the shape {}: its {} rows must be as many as the {} columns of `a`.",
             b->shape.to_string(), a->shape.to_string(), b->size(-2), a->size(-1));
  }
  const std::optional<Shape> batch = broadcast_together(leading(a->shape, 2), leading(b->shape, 2));
  if (!batch) {
    b.refuse("has the shape {}, whose batch axes do not broadcast with those of `a`, {}.", b->shape.to_string(),
             a->shape.to_string());
  }

  Array result = new_array("matmul", a->gpu, a->dtype, followed_by(*batch, {a->size(-2), b->size(-1)}));
  if (data_of(result).shape.elements() == 0) return result;
  const Sizes sizes = {batch->elements(), a->size(-2), b->size(-1), a->size(-1)};
  check_sizes("matmul", sizes);
  Problem problem = batched_problem(*this, other, *batch);
  problem.by_shape = sizes;
  if (leading(b->shape, 2).elements() == 1 && sizes.batches * sizes.m <= largest_size)
    problem.by_shape = {1, sizes.batches * sizes.m, sizes.n, sizes.k};
  run(std::move(problem), data_of(result).buffer);
  return result;
}

Array linear(const Array& x_array, const Array& w_array, const Linear& options) {
  const Argument x("linear", "x", x_array), w("linear", "w", w_array);
  x.expect_float();
  w.expect_like(x);
  w.expect_rank(2);
  return multiply_by_weight(x_array, w->shape, matrices_of(*w, 0, 1), options);
}

Array linear(const Array& x_array, const Quantized& w, const Linear& options) {
  const Argument x("linear", "x", x_array);
  const QuantizedData& weight = QuantizedData::of("linear", w);
  if (weight.format.is_named()) {
    x.expect_float();
    x.expect_same_device(Argument("linear", "w", weight.words));
  } else {
    x.expect_like(Argument("linear", "w.scales()", weight.scales));
  }
  const Matrices rows = {.k = weight.shape[1], .row_stride = 1, .k_stride = 1, .packed = &weight};
  return multiply_by_weight(x_array, weight.shape, rows, options);
}

}  // namespace giz
