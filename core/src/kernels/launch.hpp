// Checking a launch, and passing it to the queue or to the thread's recording.
#pragma once

#include "core/src/device/device.hpp"

namespace giz::core {

/// Gpu::run. It allocates nothing for a usual number of arguments.
void run(Device& device, const KernelState& kernel, const Dim3& grid, int threads, const List<Buffer>& buffers,
         const List<Scalar>& scalars);

inline void run(Device& device, const KernelState& kernel, std::int64_t blocks, int threads,
                const List<Buffer>& buffers, const List<Scalar>& scalars) {
  run(device, kernel, Dim3{blocks}, threads, buffers, scalars);
}

}  // namespace giz::core
