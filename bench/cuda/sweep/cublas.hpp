// cuBLAS with its own defaults, on a device's queue. It shares no code with the plugin, and takes batches too.
#pragma once

#include <giz/array.hpp>

#include <functional>

#include "bench/cuda/sweep/shapes.hpp"

namespace giz::bench {

/// What it takes from the library lasts until the process ends.
class Cublas {
 public:
  explicit Cublas(const Gpu& gpu);

  /// Queues the product of dense operands, which lie as the shape says.
  void multiply(const ProductShape& shape, const Buffer& left, const Buffer& right, const Buffer& result) const;
  /// What queues x times a weight in 8-bit floats, into bf16, as torch._scaled_mm does without fast accumulation. Both
  /// have one scale, or one for each row.
  [[nodiscard]] std::function<void()> scaled_product(const Scaled& x, const Scaled& w, const Buffer& result) const;

 private:
  Gpu gpu_;
  Buffer workspace_;
  void* handle_ = nullptr;
};

}  // namespace giz::bench
