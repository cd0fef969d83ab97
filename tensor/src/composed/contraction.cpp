// Sums of products, as views of a matmul or of a fused sum.
#include "tensor/src/composed/contraction.hpp"

#include <giz/array/contraction.hpp>
#include <giz/array/manipulation.hpp>

#include <numeric>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz {

using tensor::Argument;
using tensor::axes_between;

namespace {

Array sum_of_products(const Array& a, const Array& b, Integer axis) {
  return fuse([axis](const Array& p, const Array& q) { return (p * q).sum(axis).cast(p.dtype()); })(a, b);
}

std::vector<std::int64_t> axes_from(std::int64_t first, std::size_t count) {
  std::vector<std::int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace

Array tensor::composed_matmul(const Array& a, const Array& b) {
  const Argument left("matmul", "a", a), right("matmul", "b", b);
  left.expect_rank_at_least(1);
  right.expect_rank_at_least(1);
  const bool is_row = left->rank() == 1, is_column = right->rank() == 1;
  const Array rows = is_row ? expand_dims(a, 0) : a, columns = is_column ? expand_dims(b, 1) : b;
  const auto batch_of = [](const Array& x) { return axes_between(x.shape(), 0, x.shape().size() - 2); };
  if (left->size(-1) != data_of(columns).size(-2) || !broadcast_together(batch_of(rows), batch_of(columns)))
    right.refuse(
        "has the shape {}, but `a` has {}. Its rows must be as many as the columns of `a`, and their batch axes "
        "broadcast.",
        right->shape.to_string(), left->shape.to_string());
  const Array product = is_float(left->dtype)
                            ? rows.matmul(columns)
                            : sum_of_products(expand_dims(rows, -2), expand_dims(matrix_transpose(columns), -3), -1);
  std::vector<int> added;
  if (is_row) added.push_back(-2);
  if (is_column) added.push_back(-1);
  return squeeze(product, added);
}

Array matmul(const Array& a, const Array& b) { return a.matmul(b); }

Array vecdot(const Array& a, const Array& b, Integer axis) {
  const Argument left("vecdot", "a", a), right("vecdot", "b", b);
  left.expect_number();
  right.expect_like(left);
  if (axis.value() >= 0 && left->rank() != right->rank())
    throw_usage("vecdot: `axis` is {}, but the ranks differ. Count it from the end.", axis.value());
  if (left->shape[left.axis(axis.value())] != right->shape[right.axis(axis.value())])
    right.refuse("has the shape {}, but `a` has {}. Axis {} must have one size in both.", right->shape.to_string(),
                 left->shape.to_string(), axis.value());
  static_cast<void>(right.broadcast_with(left->shape));
  return sum_of_products(a, b, axis);
}

Array tensordot(const Array& a, const Array& b, Integer count) {
  const std::int64_t most = std::min(Argument("tensordot", "a", a)->rank(), Argument("tensordot", "b", b)->rank());
  if (count.value() < 0 || count.value() > most)
    throw_usage("tensordot: `count` is {}, but must be from 0 to {}, the lower rank.", count.value(), most);
  const auto axes = static_cast<std::size_t>(count.value());
  return tensordot(a, b, axes_from(-count.value(), axes), axes_from(0, axes));
}

Array tensordot(const Array& a, const Array& b, const Axes& of_a, const Axes& of_b) {
  const Argument left("tensordot", "a", a), right("tensordot", "b", b);
  left.expect_number();
  right.expect_like(left);
  const std::size_t count = left.axes(of_a).count(), free = left->shape.size() - count;
  const Array rows = moveaxis(a, of_a, axes_from(static_cast<std::int64_t>(free), count));
  const Array columns = moveaxis(b, of_b, axes_from(0, right.axes(of_b).count()));
  const Shape summed = axes_between(rows.shape(), free),
              of_right = axes_between(columns.shape(), 0, right.axes(of_b).count());
  if (summed != of_right)
    right.refuse("has the sizes {} on the axes that are summed, but `a` has {}.", of_right.to_string(),
                 summed.to_string());
  const Shape down = axes_between(rows.shape(), 0, free), across = axes_between(columns.shape(), count);
  const Shape shape = tensor::chained({down, across});
  return rows.reshape({down.elements(), summed.elements()})
      .matmul(columns.reshape({summed.elements(), across.elements()}))
      .reshape(shape);
}

}  // namespace giz
