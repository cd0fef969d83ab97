// Choosing how to sort, and cutting a long row down to the few chunks that hold its largest elements.
#include <giz/array/indexing.hpp>

#include <bit>
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"
#include "tensor/src/sort/methods.hpp"

namespace giz::tensor {
namespace {

Sorted largest_of(std::string_view operation, const Array& rows, std::int64_t keep) {
  return sort_rows(operation, {keep, true, true}, as_lines(operation, data_of(rows), 1));
}

/// Copies the chosen chunks of each row, and then the elements after its last whole chunk, and notes their places.
struct ChunksKernel {
  DType dtype, index;

  auto operator<=>(const ChunksKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.top_k_chunks.{}.{}", name_of(dtype), name_of(index)); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k("top_k_chunks", Items::threads(target), target);
    const Memory values = k.output(dtype), places = k.output(DType::i32), rows = k.input(dtype),
                 chosen = k.input(DType::i32);
    const Value stride = k.scalar(index), keep = k.scalar(index), bits = k.scalar(index), chunks = k.scalar(index);
    const Value pitch = k.scalar(index);
    const Items items(k, target, index, 2);
    k.await_grid();
    items.for_each([&](const std::vector<Value>& at) {
      const Value slot = at[1] >> bits, to = at[0] * pitch + at[1];
      const Value chunk = cast(chosen.load(at[0] * keep + slot, slot < keep, cast(chunks, DType::i32)), index);
      const Value place = at[1] + ((chunk - slot) << bits);
      values.store(to, rows.load(at[0] * stride + place));
      places.store(to, cast(place, DType::i32));
    });
    return k.finish();
  }
};

Sorted gather_chunks(std::string_view operation, const ArrayData& lines, const ArrayData& chosen, std::int64_t chunk) {
  const Gpu& gpu = lines.gpu;
  const std::int64_t length = lines.size(1), keep = chosen.size(1);
  const Shape shape = {lines.size(0), keep * chunk + length % chunk};
  Sorted gathered = {new_array(operation, gpu, lines.dtype, shape), new_array(operation, gpu, DType::i32, shape)};
  const ChunksKernel spec = {lines.dtype, index_dtype(std::max(lines.span(), lines.shape.elements()))};
  std::vector<Scalar> scalars = {lines.stride(0), keep, std::countr_zero(static_cast<std::uint64_t>(chunk)),
                                 length / chunk, shape[1]};
  const std::int64_t blocks = Items::append_arguments(scalars, gpu.target(), spec.index, shape);
  gpu.run(find_kernel(gpu, spec), blocks, Items::threads(gpu.target()),
          {data_of(gathered.values).buffer, data_of(gathered.indices).buffer, lines.from_first(), chosen.from_first()},
          scalars);
  return gathered;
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
  const Array chosen = largest_of(operation, maxima, keep).indices.sort();
  const Sorted candidates = gather_chunks(operation, lines, data_of(chosen), chunk);
  const Sorted best = largest_of(operation, candidates.values, keep);
  return {best.values, candidates.indices.take_along(best.indices, 1)};
}

}  // namespace

Sorted sort_rows(std::string_view operation, const Sorting& sorting, const ArrayData& lines) {
  // Below these, the launches cost more than they save.
  constexpr std::int64_t shortest_row = 16384, fewest_elements = 1 << 20, least_share = 32;
  const std::int64_t length = lines.size(1);
  if (sorting.descending && (length >= shortest_row || lines.shape.elements() >= fewest_elements) &&
      length / sorting.keep >= least_share)
    return select_by_chunks(operation, lines, sorting.keep);
  return suits_radix_sort(sorting, lines) ? radix_sort(operation, sorting, lines)
                                          : merge_sort(operation, sorting, lines);
}

}  // namespace giz::tensor
