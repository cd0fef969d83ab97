// The matrix products that the product kernels do not take as they are.
#pragma once

#include <giz/array/array.hpp>

namespace giz::tensor {

/// Array::matmul for integers, or for an operand of rank 1. The two are numbers of one dtype, on one device.
[[nodiscard]] Array composed_matmul(const Array& a, const Array& b);

}  // namespace giz::tensor
