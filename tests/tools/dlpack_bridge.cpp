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
