// The second kernel of a product whose K is cut.
#pragma once

#include "tensor/src/product/call.hpp"

namespace giz::tensor::product {

/// Adds up the workspace's sums by index, and takes them through the epilogue to the result.
void add_splits(const Call& call, Decomposition decomposition);
/// The same for a pass of split-K that is not the last. The totals take the place of the first range's sums.
void carry_splits(const Call& call);

}  // namespace giz::tensor::product
