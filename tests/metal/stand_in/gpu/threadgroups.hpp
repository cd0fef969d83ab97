// Running a dispatch, with a fiber for each thread.
#pragma once

#include <array>
#include <cstddef>

#include "tests/metal/stand_in/gpu/kernel.hpp"

namespace giz::apple {

struct Launch {
  unsigned long blocks = 0, threads = 0, threadgroup_bytes = 0;
  std::array<std::byte*, 31> buffers = {};
};

/// Subnormal floats count as zero, as they may on Apple's GPUs. One at a time.
void run_threadgroups(const Kernel& kernel, const Launch& launch);

}  // namespace giz::apple
