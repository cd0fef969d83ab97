// The products of the cuda sweeps, on two devices.
#pragma once

#include <giz/gpu.hpp>

namespace giz::bench {

/// Prints each product's speed on `gpu` and its share of that on `peer`, and then their geometric mean. `dtype` is f16
/// or f32.
void sweep_products(const Gpu& gpu, const Gpu& peer, DType dtype, std::uint64_t seed, int count);

}  // namespace giz::bench
