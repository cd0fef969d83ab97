// The ways to sort, among which sort_rows chooses. All give the same result.
#pragma once

#include <giz/kernel.hpp>

#include "tensor/src/sort/sort.hpp"

namespace giz::tensor {

[[nodiscard]] DType key_dtype(DType dtype);
/// A signed integer in the order of `value` and with no more bits than it, and those of `flip` inverted: -1 reverses
/// the order. Both zeros are equal, as are all NaNs.
[[nodiscard]] Value key_of(const Value& value, const Value& flip);

[[nodiscard]] Sorted merge_sort(std::string_view operation, const Sorting& sorting, const ArrayData& lines);

/// Whether the device can run radix_sort, and the rows are long enough to gain by it.
[[nodiscard]] bool suits_radix_sort(const Sorting& sorting, const ArrayData& lines);
[[nodiscard]] Sorted radix_sort(std::string_view operation, const Sorting& sorting, const ArrayData& lines);

}  // namespace giz::tensor
