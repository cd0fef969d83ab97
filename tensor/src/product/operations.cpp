// matmul: checking its arguments, and bringing its batches to one form.
#include <algorithm>

#include "tensor/src/array/shapes.hpp"
#include "tensor/src/composed/contraction.hpp"
#include "tensor/src/product/arguments.hpp"

namespace giz {
namespace tensor::product {
namespace {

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
                     .sizes = {batch.elements(), left.size(-2), right.size(-1), left.size(-1)},
                     .left = matrices_of(left, -2, -1),
                     .right = matrices_of(right, -1, -2),
                     .epilogue = {.result = left.dtype, .aligned = right.size(-1) % 8 == 0}};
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

}  // namespace
}  // namespace tensor::product

using namespace tensor;
using namespace tensor::product;

Array Array::matmul(const Array& other) const {
  const Argument a("matmul", "a", *this), b("matmul", "b", other);
  a.expect_number();
  b.expect_like(a);
  if (a->rank() < 2 || b->rank() < 2 || !is_float(a->dtype)) return composed_matmul(*this, other);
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

}  // namespace giz
