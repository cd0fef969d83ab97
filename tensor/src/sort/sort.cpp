// Choosing how to sort, and cutting a long row down to the few chunks that hold its largest elements.
#include <giz/array/indexing.hpp>

#include <bit>
#include <cmath>

#include "tensor/src/sort/methods.hpp"

namespace giz::tensor {
namespace {

Sorted largest_of(std::string_view operation, const Array& rows, std::int64_t keep) {
  return sort_rows(operation, {keep, true, true}, as_lines(operation, data_of(rows), 1));
}

/// The `keep` largest lie in the `keep` chunks with the largest maxima. Those chunks stay in their order, and so do
/// ties. That takes one pass over the row, and two sorts of about sqrt(length * keep) elements.
Sorted select_by_chunks(std::string_view operation, const ArrayData& lines, std::int64_t keep) {
  const std::int64_t count = lines.size(0), length = lines.size(1);
  const auto root = static_cast<std::uint64_t>(std::sqrt(static_cast<double>(length) / static_cast<double>(keep)));
  const auto chunk = static_cast<std::int64_t>(std::bit_ceil(root));
  const std::int64_t whole = length / chunk * chunk;
  const Array rows = make_array(lines).reshape({count, length});

  // As a fused reduction, it reads rows in place that are no multiple of a chunk.
  const Array maxima =
      fuse([](const Array& x) { return x.max(-1); })(rows.slice({}, {count, whole}).reshape({count, -1, chunk}));
  const Array chosen = largest_of(operation, maxima, keep).indices.sort().reshape({count, keep, 1});
  const Array within = Array::arange(lines.gpu, DType::i32, chunk);
  Array places =
      fuse([chunk](const Array& i, const Array& j) { return i * chunk + j; })(chosen, within).reshape({count, -1});
  if (whole < length)
    places = concat({places, within[Slice{0, length - whole}].broadcast_to({count, length - whole}) + whole}, 1);
  const Sorted best = largest_of(operation, rows.take_along(places, 1), keep);
  return {best.values, places.take_along(best.indices, 1)};
}

}  // namespace

Sorted sort_rows(std::string_view operation, const Sorting& sorting, const ArrayData& lines) {
  // Below these, the launches cost more than they save.
  constexpr std::int64_t shortest_row = 16384, least_share = 64;
  const std::int64_t length = lines.size(1);
  if (sorting.descending && length >= shortest_row && length / sorting.keep >= least_share)
    return select_by_chunks(operation, lines, sorting.keep);
  return suits_radix_sort(sorting, lines) ? radix_sort(operation, sorting, lines)
                                          : merge_sort(operation, sorting, lines);
}

}  // namespace giz::tensor
