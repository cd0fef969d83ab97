#include "tensor/src/attention/cache_arguments.hpp"

namespace giz::tensor::attention {
namespace {

void expect_indices(const Argument& numbers, const Argument& beside) {
  numbers.expect_same_device(beside);
  numbers.expect_dtype(DType::i32);
}

}  // namespace

Extents checked_extents(std::string_view operation, bool of_queries, const std::optional<Array>& lengths,
                        const std::optional<Array>& offsets, const Argument& x, std::int64_t batches) {
  const std::string_view lengths_name = of_queries ? "query_lengths" : "key_lengths";
  if (offsets) {
    const Argument numbers(operation, of_queries ? "query_offsets" : "key_offsets", *offsets);
    if (lengths) numbers.refuse("already tell the lengths. Leave out `{}`.", lengths_name);
    expect_indices(numbers, x);
    numbers.expect_rank(1);
    if (numbers->size(0) < 2) numbers.refuse("has {} entries, but must have 0 and each batch's end.", numbers->size(0));
    if (x->size(0) != 1)
      x.refuse("has the shape {}, but with offsets all batches lie in one, as [1, H, total, D].", x->shape.to_string());
    return {Extent::offsets, offsets->contiguous(), numbers->size(0) - 1};
  }
  if (!lengths) return {.batches = batches};
  const Argument numbers(operation, lengths_name, *lengths);
  expect_indices(numbers, x);
  numbers.expect_shape({batches});
  return {Extent::lengths, lengths->contiguous(), batches};
}

Array checked_pages(std::string_view operation, const Array& pages, const Argument& cache, std::int64_t batches) {
  const Argument table(operation, "pages", pages);
  expect_indices(table, cache);
  table.expect_rank(2);
  table.expect_shape({batches, table->size(1)});
  if (cache->size(0) == 0 || cache->size(0) > longest_axis || cache->size(2) == 0 || cache->size(2) > longest_axis)
    cache.refuse("has the shape {}, but as [pages, Hkv, page size, D] needs from 1 to 2^30 pages, and keys in each.",
                 cache->shape.to_string());
  if (table->size(1) > longest_axis / cache->size(2))
    table.refuse("has room for {} pages of {} keys, but the most is 2^30 keys.", table->size(1), cache->size(2));
  return table->stride(1) == 1 ? pages : pages.contiguous();
}

void expect_cache_dtypes(const Argument& keys, const Argument& values, const Argument& x) {
  keys.expect_same_device(x);
  if (!is_float8(keys->dtype)) keys.expect_same_dtype(x);
  values.expect_like(keys);
}

Array checked_scales(std::string_view operation, std::string_view name, const std::optional<Array>& scales,
                     const Argument& cache) {
  if (!scales) return {};
  const Argument given(operation, name, *scales);
  if (!is_float8(cache->dtype))
    given.refuse("are for an 8-bit cache, but {} is {}. Leave them out.", cache.label(), name_of(cache->dtype));
  given.expect_same_device(cache);
  given.expect_dtype(DType::f32);
  given.expect_broadcasts_to({cache->size(1)});
  return scales->broadcast_to({cache->size(1)});
}

}  // namespace giz::tensor::attention
