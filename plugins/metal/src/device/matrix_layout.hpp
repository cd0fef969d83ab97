// Asking the GPU which lane holds which element of a simdgroup_matrix.
#pragma once

#include "plugins/metal/src/objc/runtime.hpp"

namespace giz::metal {

/// Throws `unavailable` unless it is the layout that kernels were built for. It waits for no other work.
void confirm_matrix_layout(const Runtime& objc, mtl::Device* device);

}  // namespace giz::metal
