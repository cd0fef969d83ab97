// Random numbers. Each depends only on the seed and its place, and so is the same under any schedule.
#include <giz/kernel/math.hpp>

#include <numbers>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/indexing.hpp"
#include "tensor/src/kernels/philox.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz {
namespace tensor {
namespace {

using enum DType;
using Words = std::array<Value, 4>;

/// In [0, 1), from the 24 high bits.
Value fraction(const Value& bits) { return cast(bits >> 8, f32) * 0x1p-24; }

/// The Box-Muller transform. The half keeps the logarithm finite.
Value normal_pair(const Value& radius_bits, const Value& angle_bits) {
  const Value radius = sqrt(-2 * log((cast(radius_bits, f32) + 0.5) * 0x1p-32));
  const Value angle = fraction(angle_bits) * (2 * std::numbers::pi);
  return pack({cos(angle), sin(angle)}) * radius;
}

/// A thread makes four neighbours from the words (place / 4 in 64 bits, counter, distribution).
struct RandomKernel {
  static constexpr int threads = 256, together = 4;
  Distribution distribution;
  DType dtype;

  auto operator<=>(const RandomKernel&) const = default;
  [[nodiscard]] bool uniform() const { return distribution == Distribution::uniform; }
  [[nodiscard]] std::string key() const {
    return formatted("giz.random.{}.{}", uniform() ? "uniform" : "normal", name_of(dtype));
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory result = k.output(dtype), counter = uniform() ? k.input(u32) : Memory();
    const Value count = k.scalar(i64), tiles = k.scalar(i64);
    const std::array<Value, 2> seed = {k.scalar(u32), k.scalar(u32)};
    k.await_grid();
    const Value draw = uniform() ? counter.load(0) : k.constant(u32, 0);
    for_each_tile(k, tiles, [&](const Value& tile) {
      const Value first_group = tile * threads, group = first_group + cast(k.thread(), i64), first = group * together;
      const Words words = philox(
          {cast(group, u32), cast(group >> 32, u32), draw, k.constant(u32, static_cast<int>(distribution))}, seed);
      const Value numbers = cast(
          uniform() ? fraction(pack(words)) : pack({normal_pair(words[0], words[1]), normal_pair(words[2], words[3])}),
          dtype);
      const Value left = count - first;
      k.when(
          left >= together, [&] { result.store_vector(first, numbers); },
          [&] { result.store_vector(first, numbers, iota(k, together, i64) < left, Alignment::element); });
    });
    return k.finish();
  }
};

/// The first buffer is the result's.
void fill(Distribution distribution, const ArrayData& result, List<Buffer> buffers, std::uint64_t seed) {
  const std::int64_t count = result.span(), tiles = ceil_div(count, RandomKernel::threads * RandomKernel::together);
  if (count == 0) return;
  result.gpu.run(find_kernel(result.gpu, RandomKernel{distribution, result.dtype}),
                 blocks_for(result.gpu.target(), tiles), RandomKernel::threads, buffers,
                 {count, tiles, seed & UINT32_MAX, seed >> 32});
}

}  // namespace
}  // namespace tensor

Array Array::normal(const Gpu& gpu, DType dtype, Shape shape, std::uint64_t seed) {
  if (!is_float(dtype) || is_float8(dtype))
    throw_usage("normal: `dtype` is {}, but must be f32, f16 or bf16.", name_of(dtype));
  Array result = tensor::new_array("normal", gpu, dtype, shape);
  tensor::fill(tensor::Distribution::normal, tensor::data_of(result), {result.buffer()}, seed);
  return result;
}

Array Array::uniform(const Array& counter, Shape shape, std::uint64_t seed) {
  const tensor::Argument draw("uniform", "counter", counter);
  draw.expect_dtype(DType::i32);
  if (draw->shape.elements() != 1)
    draw.refuse("has the shape {}, but must have one element. Slice it first.", draw->shape.to_string());
  Array result = tensor::new_array("uniform", draw->gpu, DType::f32, shape);
  tensor::fill(tensor::Distribution::uniform, tensor::data_of(result), {result.buffer(), draw->from_first()}, seed);
  return result;
}

}  // namespace giz
