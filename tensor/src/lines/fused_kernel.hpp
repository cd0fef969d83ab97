// One kernel for an expression with reductions along its lines, or with several results.
#pragma once

#include "tensor/src/elementwise/expression.hpp"
#include "tensor/src/lines/frame.hpp"

namespace giz::tensor {

// A reduction's node and its Fold.
[[nodiscard]] Operation operation_of(Fold fold);
[[nodiscard]] Fold fold_of(Operation operation);

/// Where such an expression is evaluated. `shape` has elements.
struct FusedLines {
  Shape shape;
  AxisRun run;
  LinePlan plan;

  /// `widest` is the widest dtype that is read or written.
  FusedLines(const Gpu& gpu, const Shape& sizes, AxisRun along, DType widest, LineWork work);
};

/// Queues the kernel. The expression ends in `output` nodes, its inputs broadcast to the shape, and each reduction
/// folds a part of a line. A result is dense, and has either all of the shape's elements or one for each part.
void run_fused_lines(const BoundExpression& bound, FusedLines lines, List<Array> inputs, List<Array> results);

}  // namespace giz::tensor
