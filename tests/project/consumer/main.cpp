// A user's program: one custom kernel and one array expression.
#include <giz/array.hpp>

#include <cstdio>

int main() {
  giz::Gpu gpu = giz::open_or_cpu();
  giz::Kernel saxpy = gpu.compile("saxpy", [] {
    giz::Builder k("saxpy", 256);
    auto y = k.output(giz::DType::f32), x = k.input(giz::DType::f32);
    auto a = k.scalar(giz::DType::f32), n = k.scalar(giz::DType::i32), i = k.global_index();
    k.when(i < n, [&] { y.store(i, giz::fma(a, x.load(i), y.load(i))); });
    return k.finish();
  });
  giz::Buffer x = gpu.upload({1, 2, 3}), y = gpu.upload({10, 20, 30});
  gpu.run(saxpy, 1, 256, {y, x}, {2.0f, 3});
  for (const float value : gpu.download(y)) std::printf("%g ", value);

  giz::Array matrix = giz::Tensor::from({1, 2, 3, 4, 5, 6}).reshape({2, 3}).on(gpu);
  for (const float value : matrix.matmul(matrix.transpose()).add(1).to_tensor().floats()) std::printf("%g ", value);
}
