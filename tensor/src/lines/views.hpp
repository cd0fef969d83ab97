// Reducing a view where it lies. It has the plan of its dense copy, and so gives that copy's bits.
#pragma once

#include <functional>

#include "tensor/src/lines/plan.hpp"

namespace giz::tensor {

using ReduceLines = std::function<void(const ArrayData& lines, const LinePlan& plan, const ArrayData& result)>;

/// Calls `reduce` once, so that the dense `result` gets a number for each line of `array` along `run`.
void reduce_view(std::string_view operation, const ArrayData& array, AxisRun run, const ArrayData& result,
                 const ReduceLines& reduce);

}  // namespace giz::tensor
