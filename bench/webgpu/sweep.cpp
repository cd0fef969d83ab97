#include "bench/webgpu/sweep.hpp"

#include <giz/array.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "bench/cuda/sweep/shapes.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/harness/timing.hpp"

namespace giz::bench {
namespace {

struct Timed {
  double seconds;
  /// Of each column of the result, which may be too large to download quickly.
  Array greatest;
};

Timed time_product(const Gpu& gpu, const ProductShape& shape) {
  const auto operand = [&](std::int64_t rows, std::int64_t columns, bool is_transposed, std::uint64_t seed) {
    if (!is_transposed) return Array::normal(gpu, shape.dtype, {shape.batches, rows, columns}, seed);
    return Array::normal(gpu, shape.dtype, {shape.batches, columns, rows}, seed).transpose({0, 2, 1});
  };
  const Array left = operand(shape.m, shape.k, shape.transposes_left, 1);
  const Array right = operand(shape.k, shape.n, shape.transposes_right, 2);
  const bool is_linear = shape.batches == 1 && shape.transposes_right;
  const Array weight = is_linear ? right[0].transpose() : Array();
  const auto multiply = [&] { return is_linear ? linear(left, weight) : left.matmul(right); };
  // Both by the host's clock, since WebGPU's timestamps cost a pass each. A driver that frees an earlier product's
  // memory can stall one try, whose batches then stay at a single call.
  const auto time = [&] {
    return conformance::time_in_turn(gpu, {[&] { multiply().dispose(); }}, conformance::Clock::host)[0];
  };
  const double first = time(), seconds = std::min(first, time());
  return {seconds, multiply().max(1)};
}

}  // namespace

void sweep_products(const Gpu& gpu, const Gpu& peer, DType dtype, std::uint64_t seed, int count) {
  double logarithms = 0;
  int timed = 0;
  for (ProductShape shape : draw_shapes(dtype == DType::f32 ? "f32" : "16-bit", seed, count)) {
    shape.dtype = dtype;
    const std::int64_t largest = shape.batches * std::max({shape.m * shape.k, shape.k * shape.n, shape.m * shape.n});
    if (largest * size_of(dtype) > gpu.target().max_buffer_bytes) {
      std::cout << formatted("{:<32}is left out: it needs a larger buffer than the adapter has\n", shape.name());
      continue;
    }
    ++timed;
    const Timed ours = time_product(gpu, shape), theirs = time_product(peer, shape);
    const auto gap = (ours.greatest.on(peer) - theirs.greatest).abs().max().item<double>();
    if (!(gap <= std::sqrt(static_cast<double>(shape.k)) * (dtype == DType::f32 ? 1e-5 : 1e-2)))
      throw std::runtime_error(formatted("the two devices differ by {} on {}", gap, shape.name()));
    logarithms += std::log(theirs.seconds / ours.seconds);
    std::cout << formatted("{:<32}{:9.1f} us {:7.1f} TFLOP/s, {:.2f} of {}\n", shape.name(), ours.seconds * 1e6,
                           shape.flops() / ours.seconds * 1e-12, theirs.seconds / ours.seconds, peer.kind())
              << std::flush;
  }
  if (timed == 0) throw std::runtime_error("no product was timed");
  std::cout << formatted("geometric mean of {}: {:.2f} of {}\n", timed, std::exp(logarithms / timed), peer.kind());
}

}  // namespace giz::bench
