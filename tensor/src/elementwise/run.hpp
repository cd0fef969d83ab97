// Running an expression over arrays. The arguments have been checked.
#pragma once

#include "tensor/src/array/data.hpp"
#include "tensor/src/elementwise/expression.hpp"

namespace giz::tensor {

/// The most inputs of one run on the device.
[[nodiscard]] std::size_t max_inputs(const Gpu& gpu);

/// Queues one kernel that fills `result`, a writable view that either is an input or does not overlap it. The inputs
/// broadcast to it, their elements have the sizes of the expression's dtypes, and here alone their strides may be
/// negative. An expression that uses its position needs a dense result.
void run_elementwise(const SharedExpression& expression, const ArrayData& result, List<const ArrayData*> inputs,
                     List<Scalar> parameters = {});

/// The same for any number of inputs. Where they are too many for one kernel, parts of the expression
/// go through memory, in their carried dtypes, so nothing is rounded early.
void run_in_parts(const BoundExpression& bound, const ArrayData& result, List<const ArrayData*> inputs);

/// Moves the bits of `source` to `target`, under the rules of run_elementwise.
void copy_elements(const ArrayData& target, const ArrayData& source);

}  // namespace giz::tensor
