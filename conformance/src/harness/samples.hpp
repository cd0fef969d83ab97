// Operands that find faults: each dtype's edge values, and random ones.
#pragma once

#include "conformance/src/harness/data.hpp"

namespace giz::conformance {

/// Zeros, limits, ties, subnormals, infinities and NaN: no more than 48.
[[nodiscard]] Data edge_values(DType dtype);

/// `count` values for the operand at `position` of an operation. Positions 0 and 1 start with every pair of edge
/// values, as far as there is room. Random bits and random moderate numbers follow.
[[nodiscard]] Data sample_values(Random& random, DType dtype, std::int64_t count, int position = 0);

}  // namespace giz::conformance
