// Checking the arguments that sdpa and rope_into_cache share.
#pragma once

#include <optional>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/attention/spec.hpp"

namespace giz::tensor::attention {

/// The lengths or the offsets of the queries, or of the keys.
struct Extents {
  Extent kind = Extent::whole;
  /// Dense.
  Array numbers = {};
  /// As given, or as the offsets count them.
  std::int64_t batches = 0;
};

/// `x` is the [B, H, L, D] that they belong to. There must be `batches` lengths.
[[nodiscard]] Extents checked_extents(std::string_view operation, bool of_queries, const std::optional<Array>& lengths,
                                      const std::optional<Array>& offsets, const Argument& x, std::int64_t batches);

/// The table, with rows of stride 1, for a `cache` of pages.
[[nodiscard]] Array checked_pages(std::string_view operation, const Array& pages, const Argument& cache,
                                  std::int64_t batches);

/// Both have x's dtype, or one 8-bit float.
void expect_cache_dtypes(const Argument& keys, const Argument& values, const Argument& x);

/// One for each head of an 8-bit `cache`, or an empty handle.
[[nodiscard]] Array checked_scales(std::string_view operation, std::string_view name,
                                   const std::optional<Array>& scales, const Argument& cache);

}  // namespace giz::tensor::attention
