// Lets a Python test hand a tensor to gizgpu and take it back.
#include <cstdio>
#include <giz/array.hpp>

/// Doubles a matrix in place, and gives its transpose; null on an error.
extern "C" DLManagedTensor* double_and_transpose(DLManagedTensor* tensor) try {
  const giz::Array x = giz::from_dlpack(giz::open_or_cpu({.device = "cuda"}), tensor);
  x.assign(x * 2);
  return giz::to_dlpack(x.transpose());
} catch (const giz::GpuError& error) {
  std::puts(error.what());
  return nullptr;
}

/// The stream that a lender must make wait.
extern "C" std::uint64_t own_stream() {
  static const giz::Gpu gpu = giz::open_or_cpu({.device = "cuda"});
  return gpu.stream();
}

/// Adds 1 that many times, and lends the result to the stream; null on an error.
extern "C" DLManagedTensorVersioned* count_up(DLManagedTensorVersioned* tensor, int steps, std::int64_t stream) try {
  giz::Array x = giz::from_dlpack(giz::open_or_cpu({.device = "cuda"}), tensor);
  for (int step = 0; step < steps; ++step) x = x + 1;
  return giz::to_dlpack_versioned(x, {.stream = stream});
} catch (const giz::GpuError& error) {
  std::puts(error.what());
  return nullptr;
}
