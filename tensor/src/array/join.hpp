// Copying many arrays into one, with few kernels.
#pragma once

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// Fills the dense `result` with `parts`, one after another along `axis`.
void join_parts(const ArrayData& result, List<Array> parts, std::size_t axis);

}  // namespace giz::tensor
