// Writing slices to the places that indices name, with the same result on every run where an index repeats.
#pragma once

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

enum class Scatter : std::uint8_t { assigns, adds };

/// Slice i of `source` along `axis` goes to slice indices[i] of `target`, which it does not overlap. Of those with one
/// index, the last is assigned, or all are added. The indices are a dense list of i64, and one that is -1 is a fault.
void scatter_in_order(Scatter scatter, const ArrayData& target, std::size_t axis, const ArrayData& indices,
                      const ArrayData& source);

}  // namespace giz::tensor
