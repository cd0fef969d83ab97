// The arguments of rope and rope_into_cache.
#include <giz/array/attention.hpp>

#include <cmath>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/overlap.hpp"
#include "tensor/src/attention/rope_kernel.hpp"

namespace giz {
namespace tensor::attention {
namespace {

using enum DType;

void check_arguments(std::string_view operation, const Argument& x, const Rope& options) {
  x.expect_float_up_to_f32();
  x.expect_rank(4);
  if (x->size(3) % 2 != 0)
    x.refuse("has heads of {} elements, but they turn in pairs. Slice it to an even number.", x->size(3));
  const std::int64_t turned = options.dimensions.value_or(x->size(3));
  if (options.dimensions && (turned < 2 || turned > x->size(3) || turned % 2 != 0))
    throw_usage("{}: `dimensions` is {}, but must be even, and from 2 to the {} of a head.", operation, turned,
                x->size(3));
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
    frequencies.expect_shape({turned / 2});
  } else if (!std::isfinite(options.base) || options.base <= 0) {
    throw_usage("{}: `base` is {}, but must be positive and finite. Most models use 10000 or more.", operation,
                options.base);
  }
}

void check_caches(const Argument& qkv, const Argument& keys, const Argument& values, const Rotation& rotation) {
  if (keys->size(3) != qkv->size(3) || (!rotation.options.pages && keys->size(0) != rotation.steps.batches))
    keys.refuse("has the shape {} but `qkv` has {}, for {} batches. As [B, H, L, D], they must agree in B and D.",
                keys->shape.to_string(), qkv->shape.to_string(), rotation.steps.batches);
  values.expect_shape(keys->shape);
  if (qkv->size(1) <= 2 * keys->size(1))
    qkv.refuse("has {} heads, but must have those of q, then {} of k and as many of v.", qkv->size(1), keys->size(1));
  const std::int64_t room = keys->size(2) * (rotation.options.pages ? data_of(rotation.pages).size(1) : 1);
  if (rotation.steps.kind == Extent::whole && qkv->size(2) > room)
    qkv.refuse("has {} steps, but `keys` has room for {}. Make the caches longer.", qkv->size(2), room);
  if (rotation.steps.kind != Extent::whole && std::max(qkv->size(2), rotation.steps.batches) > longest_axis)
    qkv.refuse("has over 2^30 steps or batches. Pass them in parts.");
  if (rotation.steps.kind == Extent::offsets && !rotation.options.positions)
    throw_usage("rope_into_cache: `query_offsets` need `positions`, with one for each step.");
  for (const Argument* cache : {&keys, &values}) {
    cache->expect_writable();
    if (may_overlap(**cache, *qkv)) cache->refuse("shares memory with `qkv`. Give it an array of its own.");
  }
  if (may_overlap(*values, *keys)) values.refuse("shares memory with `keys`. Give it an array of its own.");
}

}  // namespace
}  // namespace tensor::attention

Array rope(const Array& x, const Rope& options) {
  using namespace tensor::attention;
  const tensor::Argument input("rope", "x", x);
  check_arguments("rope", input, options);
  if (options.query_lengths || options.pages || options.query_offsets || options.key_scales || options.value_scales)
    throw_usage("rope: lengths, offsets, pages and scales are for rope_into_cache. Leave them out.");
  Array result = tensor::new_array("rope", input->gpu, input->dtype, input->shape);
  if (input->span() != 0) run_rope({options, x, result});
  return result;
}

Array rope_into_cache(const Array& qkv, const Array& keys, const Array& values, const Rope& options) {
  using namespace tensor::attention;
  constexpr std::string_view operation = "rope_into_cache";
  const tensor::Argument input(operation, "qkv", qkv), key_cache(operation, "keys", keys),
      value_cache(operation, "values", values);
  check_arguments(operation, input, options);
  key_cache.expect_rank(4);
  expect_cache_dtypes(key_cache, value_cache, input);
  Rotation rotation = {options, qkv, {}, keys, values};
  rotation.steps =
      checked_extents(operation, true, options.query_lengths, options.query_offsets, input, input->size(0));
  if (options.pages) rotation.pages = checked_pages(operation, *options.pages, key_cache, rotation.steps.batches);
  rotation.key_scales = checked_scales(operation, "key_scales", options.key_scales, key_cache);
  rotation.value_scales = checked_scales(operation, "value_scales", options.value_scales, key_cache);
  check_caches(input, key_cache, value_cache, rotation);
  Shape shape = input->shape;
  shape[1] -= 2 * key_cache->size(1);
  rotation.result = tensor::new_array(operation, input->gpu, input->dtype, shape);
  if (input->span() != 0) run_rope(rotation);
  return rotation.result;
}

}  // namespace giz
