// Moving elements to or from the places that an array of indices names.
#pragma once

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// The operation that a fault names. All but `assign_at` read from the indexed array.
enum class IndexedOperation : std::uint8_t {
  embedding,
  gather_rows,
  take_along,
  take,
  take_along_axis,
  index,
  assign_at,
};

enum class NegativeIndex : std::uint8_t { faults, counts_from_end };

/// Queues one kernel. At each place of `direct`, it moves an element from or to the same place of `indexed`, but with
/// the index for its coordinate along `axis`. `indexed` has the same rank and broadcasts on the other axes, `indices`
/// broadcasts to `direct`, and what is written overlaps nothing that is read.
void move_indexed(IndexedOperation operation, const ArrayData& direct, const ArrayData& indexed, std::size_t axis,
                  const ArrayData& indices, NegativeIndex negative = NegativeIndex::faults);

/// Indices of any integer dtype as i32. One that does not fit stays outside every axis.
[[nodiscard]] Array narrow_indices(const Array& indices);

}  // namespace giz::tensor
