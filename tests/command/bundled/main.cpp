// A user's program for the tests of bundles. It fails on a wrong result, and prints what it cost as JSON.
#include <giz/array.hpp>

#include <cstdio>
#include <string_view>

namespace {

using giz::DType;

giz::Program doubling(int threads) {
  giz::Builder k("double", threads);
  const giz::Memory y = k.output(DType::f32);
  y.store(k.global_index(), y.load(k.global_index()) * 2);
  return k.finish();
}

/// Each element is 2 * 32 * 3.
giz::Array tuned_work(const giz::Gpu& gpu) {
  constexpr std::int64_t side = 32;
  const giz::Array x = giz::Array::full(gpu, DType::f32, {side, side}, 3);
  const giz::Array product = x.matmul(giz::Array::ones(gpu, DType::f32, {side, side}));
  const auto twice = [&](std::int64_t choice) {
    const auto threads = static_cast<int>(choice);
    gpu.run(gpu.compile(doubling(threads)), side * side / threads, threads, {product.buffer()});
  };
  twice(gpu.tune("double", {32, 64}, twice));
  return product;
}

}  // namespace

int main(int count, char** words) {
  const std::string_view mode = count > 1 ? words[1] : "";
  try {
    const giz::Gpu gpu = giz::open_or_cpu();
    giz::Array result = mode == "integers" ? giz::Array::ones(gpu, DType::i32, {40, 24}).mul(192) : tuned_work(gpu);
    // Interpreted kernels between compiled ones.
    if (mode == "more") result = result.neg().abs().add(tuned_work(gpu)).sub(192);
    for (const float number : result.to_tensor().cast(DType::f32).floats())
      if (number != 192 && mode != "unchecked") return 1;
    const giz::GpuStats stats = gpu.stats();
    std::printf(R"({"arch": "%s", "compute_units": %d, "compiles": %d, "kernels": %d, "tunes": %d})",
                gpu.arch().c_str(), gpu.target().compute_units, static_cast<int>(stats.compiles),
                static_cast<int>(stats.cache_hits), static_cast<int>(stats.tunes));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
