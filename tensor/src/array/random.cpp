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

/// The Box-Muller transform, of a number in (0, 1] and a part of a turn.
Value normal_pair(const Value& share, const Value& turn) {
  const Value radius = sqrt(-2 * log(share)), angle = turn * (2 * std::numbers::pi);
  return pack({cos(angle), sin(angle)}) * radius;
}

/// The half keeps the logarithm finite.
Value four_normals(const Words& words) {
  const auto pair = [&](std::size_t at) {
    const Value share = (cast(words[at], f32) + 0.5) * 0x1p-32;
    return normal_pair(share, fraction(words[at + 1]));
  };
  return pack({pair(0), pair(2)});
}

/// The same in f64, where `lower` continues each word.
Value four_normals(const Words& words, const Words& lower) {
  const auto share = [&](std::size_t at) {
    const Value rest = (cast(lower[at], f64) + 0.5) * 0x1p-32;
    return (cast(words[at], f64) + rest) * 0x1p-32;
  };
  const auto pair = [&](std::size_t at) {
    const Value first = share(at);
    return normal_pair(first, share(at + 1));
  };
  return pack({pair(0), pair(2)});
}

/// A thread makes four neighbours from the words (place / 4 in 64 bits, counter, distribution). The lower bits
/// of f64s come from those with the counter 1.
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
      const auto words_of = [&](const Value& number) {
        return philox(
            {cast(group, u32), cast(group >> 32, u32), number, k.constant(u32, static_cast<int>(distribution))}, seed);
      };
      const Words words = words_of(draw);
      const Value numbers = uniform()      ? fraction(pack(words))
                            : dtype == f64 ? four_normals(words, words_of(draw + 1))
                                           : cast(four_normals(words), dtype);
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
    throw_usage("normal: `dtype` is {}, but must be f64, f32, f16 or bf16.", name_of(dtype));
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
