// The arguments of rope and rope_into_cache.
#include <giz/array/attention.hpp>

#include <cmath>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/overlap.hpp"
#include "tensor/src/attention/rope_kernel.hpp"

namespace giz {
namespace tensor {
namespace {

using enum DType;

void check_arguments(std::string_view operation, const Argument& x, const Rope& options) {
  x.expect_float_up_to_f32();
  x.expect_rank(4);
  if (x->size(3) % 2 != 0)
    x.refuse("has heads of {} elements, but they turn in pairs. Slice it to an even number.", x->size(3));
  const std::int64_t batches = x->size(0), length = x->size(2);
  if (options.positions) {
    const Argument positions(operation, "positions", *options.positions);
    positions.expect_same_device(x);
    positions.expect_dtype(i32);
    const Shape& shape = positions->shape;
    if (shape != Shape{length} && shape != Shape{1, length} && shape != Shape{batches, length})
      positions.refuse("has the shape {0}, but must have [{1}] or [{2}, {1}]: one for each step of {3}.",
                       shape.to_string(), length, batches, x.label());
  }
  if (options.frequencies) {
    const Argument frequencies(operation, "frequencies", *options.frequencies);
    frequencies.expect_same_device(x);
    frequencies.expect_dtype(f32);
    frequencies.expect_shape({x->size(3) / 2});
  } else if (!std::isfinite(options.base) || options.base <= 0) {
    throw_usage("{}: `base` is {}, but must be positive and finite. Most models use 10000 or more.", operation,
                options.base);
  }
}

void check_caches(const Argument& qkv, const Argument& keys, const Argument& values) {
  keys.expect_rank(4);
  if (keys->size(0) != qkv->size(0) || keys->size(3) != qkv->size(3))
    keys.refuse("has the shape {} but `qkv` has {}. As [B, H, L, D], they must agree in B and D.",
                keys->shape.to_string(), qkv->shape.to_string());
  values.expect_shape(keys->shape);
  if (qkv->size(1) <= 2 * keys->size(1))
    qkv.refuse("has {} heads, but must have those of q, then {} of k and as many of v.", qkv->size(1), keys->size(1));
  if (qkv->size(2) > keys->size(2))
    qkv.refuse("has {} steps, but `keys` has room for {}. Make the caches longer.", qkv->size(2), keys->size(2));
  for (const Argument* cache : {&keys, &values}) {
    cache->expect_like(qkv);
    cache->expect_writable();
    if (may_overlap(**cache, *qkv)) cache->refuse("shares memory with `qkv`. Give it an array of its own.");
  }
  if (may_overlap(*values, *keys)) values.refuse("shares memory with `keys`. Give it an array of its own.");
}

}  // namespace
}  // namespace tensor

Array rope(const Array& x, const Rope& options) {
  const tensor::Argument input("rope", "x", x);
  tensor::check_arguments("rope", input, options);
  Array result = tensor::new_array("rope", input->gpu, input->dtype, input->shape);
  if (input->span() != 0) tensor::run_rope({&*input, &tensor::data_of(result)}, options);
  return result;
}

Array rope_into_cache(const Array& qkv, const Array& keys, const Array& values, const Rope& options) {
  constexpr std::string_view operation = "rope_into_cache";
  const tensor::Argument input(operation, "qkv", qkv), key_cache(operation, "keys", keys),
      value_cache(operation, "values", values);
  tensor::check_arguments(operation, input, options);
  tensor::check_caches(input, key_cache, value_cache);
  Shape shape = input->shape;
  shape[1] -= 2 * key_cache->size(1);
  Array q = tensor::new_array(operation, input->gpu, input->dtype, shape);
  if (input->span() != 0) tensor::run_rope({&*input, &tensor::data_of(q), &*key_cache, &*value_cache}, options);
  return q;
}

}  // namespace giz
