// Whether a product of host operands is worth sending to a device.
#include <algorithm>
#include <giz/array/linear.hpp>

#include "codegen/src/support/fail.hpp"
#include "core/src/library.hpp"
#include "tensor/src/array/argument.hpp"

namespace giz {
namespace {

/// The nanoseconds of an f32 product from host to host: `fixed`, plus so much for each 2^20 elements that are moved and
/// for each 2^20 multiply-adds.
struct Costs {
  double fixed, moved, multiplied;

  [[nodiscard]] double of(double m, double n, double k) const {
    return fixed + (moved * (m * k + k * n + m * n) + multiplied * m * n * k) * 0x1p-20;
  }
};

/// The shortest of a few runs, after one that compiles and tunes.
template <class F>
std::int64_t nanoseconds_of(const Gpu& gpu, F work) {
  work();
  std::int64_t shortest = INT64_MAX;
  for (int run = 0; run < 3; ++run) {
    gpu.sync();
    const std::int64_t start = gpu.now();
    work();
    gpu.sync();
    shortest = std::min(shortest, gpu.now() - start);
  }
  return shortest;
}

Tensor square_of_ones(std::int64_t side) {
  return Tensor::from(std::vector<float>(static_cast<std::size_t>(side * side), 1)).reshape({side, side});
}

std::int64_t measure_fixed(const Gpu& gpu) {
  const Tensor tiny = square_of_ones(8);
  return nanoseconds_of(gpu, [&] { return tiny.on(gpu).matmul(tiny.on(gpu)).to_tensor(); });
}

std::int64_t measure_moved(const Gpu& gpu) {
  const Tensor square = square_of_ones(1024);
  return nanoseconds_of(gpu, [&] { return square.on(gpu).to_tensor(); }) / 2;
}

/// Devices differ a millionfold, so the size grows until the time is long enough to trust.
std::int64_t measure_multiplied(const Gpu& gpu) {
  constexpr std::int64_t long_enough = 1'000'000, largest = 2048;
  for (std::int64_t side = 32;; side *= 4) {
    const Array square = square_of_ones(side).on(gpu);
    const std::int64_t time = nanoseconds_of(gpu, [&] { return square.matmul(square); });
    if (time >= long_enough || side >= largest) return std::max<std::int64_t>((time << 20) / (side * side * side), 1);
  }
}

/// Nothing where they are not known and tuning is off.
std::optional<Costs> costs_of(const Gpu& gpu) {
  const auto remembered = [&](std::string_view key, std::int64_t (*measure)(const Gpu&)) {
    auto on_this_device = [&] { return measure(gpu); };
    return library::remembered(gpu, key, detail::Callback<std::int64_t()>::of(on_this_device));
  };
  const std::optional<double> fixed = remembered("giz.placement.fixed", measure_fixed);
  const std::optional<double> moved = remembered("giz.placement.moved", measure_moved);
  const std::optional<double> multiplied = remembered("giz.placement.multiplied", measure_multiplied);
  if (!fixed || !moved || !multiplied) return std::nullopt;
  return Costs{*fixed, *moved, *multiplied};
}

}  // namespace

Gpu choose_gemm_device(const Gpu& gpu, std::int64_t m, std::int64_t n, std::int64_t k) {
  tensor::expect_device("choose_gemm_device", gpu);
  if (std::min({m, n, k}) < 0)
    throw_usage("choose_gemm_device: m, n and k are {}, {} and {}, but none may be negative.", m, n, k);
  const Gpu cpu = library::cpu_beside(gpu);
  if (gpu.same(cpu)) return gpu;
  const std::optional<Costs> on_cpu = costs_of(cpu), on_gpu = costs_of(gpu);
  if (!on_cpu || !on_gpu) return gpu;
  const auto time_with = [&](const Costs& costs) {
    return costs.of(static_cast<double>(m), static_cast<double>(n), static_cast<double>(k));
  };
  return time_with(*on_cpu) < time_with(*on_gpu) ? cpu : gpu;
}

}  // namespace giz
