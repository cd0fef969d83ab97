// Compiling MSL.
#pragma once

#include "plugins/metal/src/objc/runtime.hpp"

namespace giz::metal {

/// Throws `compile`, with Metal's log, unless the kernel `entry` of `source` can run with that many threads.
[[nodiscard]] Ref<mtl::Pipeline> compile_pipeline(const Runtime& objc, mtl::Device* device, const char* source,
                                                  const char* entry, int threads);

}  // namespace giz::metal
