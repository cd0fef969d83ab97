// What WebGPU leaves to each adapter and offers no way to ask, found out by running a small shader.
#pragma once

#include "plugins/webgpu/src/device/transfers.hpp"

namespace giz::webgpu {

struct Findings {
  /// 1 unless the device has subgroups, and fills them with consecutive threads.
  int subgroup_size = 1;
  /// pack2x16float rounds to nearest even, and both it and its inverse keep subnormals, infinities and NaN.
  bool converts_f16 = false;
  /// `fma` rounds once.
  bool fuses_fma = true;
  /// The side of the square subgroup matrices of f16 that it multiplies into f32, or 0.
  int matrix_side = 0;
};

[[nodiscard]] Findings try_out(Context& context, Pipelines& pipelines, Queue& queue, Transfers& transfers);

}  // namespace giz::webgpu
