// What a collective costs the host, beside the bare call of the library that carries it.
#pragma once

#include <giz/array.hpp>

namespace giz {

/// Every rank calls these, and rank 0 prints.
void measure_beside_nccl(const Gpu& gpu, const Group& group);
/// For the cpu device.
void measure_beside_mpi(const Gpu& gpu, const Group& group);

}  // namespace giz
