// Sorting rows. The arguments have been checked, `lines` comes from as_lines, and `operation` names any error.
#pragma once

#include "tensor/src/lines/plan.hpp"

namespace giz::tensor {

struct Sorting {
  /// How many of each row's first elements are wanted; at least 1.
  std::int64_t keep = 0;
  bool descending = false;
  bool with_indices = false;
  /// If not, the result may lack them.
  bool with_values = true;
};

/// Dense, of the shape [rows, keep].
struct Sorted {
  Array values, indices;
};

/// Stable, with NaN as the largest number. The lines are rows.
[[nodiscard]] Sorted sort_rows(std::string_view operation, const Sorting& sorting, const ArrayData& lines);

}  // namespace giz::tensor
