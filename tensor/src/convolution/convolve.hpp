// A convolution whose arguments have been checked.
#pragma once

#include <giz/array/linear.hpp>

#include "tensor/src/product/problem.hpp"

namespace giz::tensor {

using product::WindowAxis;

/// The operands as kernels take them: dense, and with zeros after each group's channels if need be.
[[nodiscard]] std::pair<Array, Array> with_padded_groups(std::string_view operation, const Array& x, const Array& w,
                                                         std::int64_t groups);

/// Gives [N, the axes' outputs, out], from operands that have a spatial axis for each of `windows`.
[[nodiscard]] Array convolve(std::string_view operation, const Array& x, const Array& w, std::int64_t groups,
                             const std::vector<WindowAxis>& windows, const Linear& epilogue);

/// For groups of one channel in and one out, as one batch of `channels` columns. The right operand is [taps, channels].
void run_depthwise(const product::Problem& problem, const Buffer& result);

}  // namespace giz::tensor
