// Writes one element past a buffer, which a memory checker must notice.
#include <cstdio>
#include <giz/gpu.hpp>

int main() try {
  constexpr int count = 256;
  const giz::Gpu gpu = giz::open_or_cpu({.device = "cuda"});
  const giz::Kernel kernel = gpu.compile("overrun", [] {
    giz::Builder k("overrun", count);
    k.output(giz::DType::f32).store(k.thread() + 1, 1);
    return k.finish();
  });
  gpu.run(kernel, 1, count, {gpu.buffer(count)});
  gpu.sync();
} catch (const giz::GpuError& error) {
  std::puts(error.what());
  return 1;
}
