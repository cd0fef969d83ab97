// Running a fused expression that has reductions or several results.
#pragma once

#include "tensor/src/elementwise/expression.hpp"

namespace giz::tensor {

/// The results, in the shapes that the body would give on the inputs themselves. Those are on one device.
[[nodiscard]] std::vector<Array> run_on_lines(const BoundExpression& bound, List<Array> inputs);

}  // namespace giz::tensor
