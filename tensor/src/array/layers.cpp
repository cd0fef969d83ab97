// Layers that are a few other operations.
#include <giz/array/layers.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/operations.hpp"

namespace giz {

using tensor::Argument;

namespace {

/// Never destroyed: the destructor of a global may still use arrays.
template <class F>
const Fused& fuse_for_good(F body) {
  return *new Fused(fuse(body));
}

}  // namespace

Array geglu(const Array& x) {
  const Argument input("geglu", "x", x);
  input.expect_float();
  const std::size_t last = input.axis(-1);
  const std::int64_t half = input->shape[last] / 2;
  if (input->shape[last] % 2 != 0)
    input.refuse("has the shape {}, but its last axis must be two equal halves.", input->shape.to_string());
  static const Fused& gated = fuse_for_good([](const Array& gate, const Array& value) { return gate.gelu() * value; });
  return gated(tensor::make_array(tensor::narrowed(*input, last, 0, half)),
               tensor::make_array(tensor::narrowed(*input, last, half, half)));
}

Array mean_pool(const Array& x, const Array& mask) {
  const Argument rows("mean_pool", "x", x), marks("mean_pool", "mask", mask);
  rows.expect_float();
  rows.expect_rank(3);
  marks.expect_same_device(rows);
  marks.expect_dtype(DType::boolean);
  marks.expect_shape({rows->size(0), rows->size(1)});
  // A choice and not a product, so that padding may hold anything.
  static const Fused& kept = fuse_for_good(
      [](const Array& value, const Array& keep) { return where(keep, value.cast(tensor::carried(value.dtype())), 0); });
  static const Fused& mean = fuse_for_good([](const Array& sum, const Array& count) { return sum / count.maximum(1); });
  const Array sums = kept(x, mask.reshape({rows->size(0), rows->size(1), 1})).sum(1);
  return mean(sums, mask.cast(sums.dtype()).sum(1, true));
}

}  // namespace giz
