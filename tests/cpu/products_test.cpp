// The edges of the product kernels for processors, which the conformance cases do not aim at.
#include <giz/array.hpp>

#include <cmath>
#include <span>
#include <tuple>

#include "tests/cpu/rig.hpp"
#include "tests/support/devices.hpp"

namespace giz::test {
namespace {

// [rows, depth], stored that way round or the other.
Array matrix(const Gpu& gpu, DType dtype, std::int64_t rows, std::int64_t depth, bool along_depth) {
  std::vector<float> values;
  for (const std::uint32_t word : noise(rows * depth, rows))
    values.push_back(static_cast<float>(word % 2001) / 1000 - 1);
  const Tensor stored = Tensor::from(values).cast(dtype);
  return along_depth ? stored.reshape({rows, depth}).on(gpu) : stored.reshape({depth, rows}).on(gpu).transpose();
}

std::vector<float> sums_in_reference_order(const Array& x, const Array& w) {
  const std::vector<float> left = x.to_tensor().floats(), right = w.to_tensor().floats();
  const std::size_t depth = x.shape()[1];
  std::vector<float> sums;
  for (std::size_t row = 0; row < left.size(); row += depth) {
    for (std::size_t column = 0; column < right.size(); column += depth) {
      float total = 0;
      for (std::size_t chunk = 0; chunk < depth; chunk += 256) {
        float sum = 0;
        for (std::size_t at = chunk; at < std::min(chunk + 256, depth); ++at)
          sum = std::fma(left[row + at], right[column + at], sum);
        total += sum;
      }
      sums.push_back(total);
    }
  }
  return sums;
}

// The check devices also catch reads past an edge, and of workgroup memory that was never written.
class CpuProducts : public testing::TestWithParam<const char*> {
 protected:
  Gpu gpu = open_device(GetParam());
};
INSTANTIATE_TEST_SUITE_P(On, CpuProducts, testing::Values("cpu", "check:avx2", "check:neon"), [](const auto& device) {
  return std::string(device.param).substr(device.index == 0 ? 0 : 6);
});

TEST_P(CpuProducts, EveryLayoutAndEdgeHasTheReferenceBits) {
  struct Case {
    DType dtype;
    std::int64_t m, n, k;
  };
  // The last has aligned operands, whose edges still lie inside a vector.
  const Case cases[] = {
      {DType::f32, 1, 35, 4099}, {DType::f32, 6, 35, 515}, {DType::f16, 19, 35, 259}, {DType::f32, 20, 36, 12}};
  for (const Case& c : cases) {
    for (const int layout : {0, 1, 2, 3}) {
      const Array x = matrix(gpu, c.dtype, c.m, c.k, layout < 2), w = matrix(gpu, c.dtype, c.n, c.k, layout % 2 == 0);
      EXPECT_TRUE(linear(x, w).to_tensor().floats() ==
                  Tensor::from(sums_in_reference_order(x, w)).cast(c.dtype).floats())
          << c.m << " rows, layout " << layout;
    }
  }
}

TEST_P(CpuProducts, WithNoTermsGiveTheBias) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const int rows : {1, 19}) {
      const Array y = linear(Array::ones(gpu, dtype, {rows, 0}), Array::ones(gpu, dtype, {9, 0}),
                             {.bias = Array::ones(gpu, dtype, {9})});
      EXPECT_EQ(y.to_tensor().floats(), std::vector<float>(rows * 9, 1));
    }
  }
}

// With whole numbers every order of additions gives the same sums.
Array whole_numbers(const Array& x, int most) { return (x * most).round(); }

TEST_P(CpuProducts, DotProductsTakeEveryLayoutAndASecondStepOfK) {
  const Fused unrounded = fuse([](Array sum) { return sum.cast(DType::f32); });
  for (const auto& [dtype, rows, depth] :
       {std::tuple(DType::bf16, 1, 8192 + 21), std::tuple(DType::f16, 3, 147), std::tuple(DType::bf16, 15, 147)}) {
    const Array x = whole_numbers(matrix(gpu, dtype, rows, depth, true), 8);
    const Array w = whole_numbers(matrix(gpu, dtype, 11, depth, true), 8);
    const auto turned = [](const Array& dense) { return dense.transpose().contiguous().transpose(); };
    const std::vector<float> expected = sums_in_reference_order(x, w);
    EXPECT_EQ(linear(x, w, {.then = unrounded}).to_tensor().floats(), expected);
    EXPECT_EQ(linear(turned(x), turned(w), {.then = unrounded}).to_tensor().floats(), expected);

    const Array fractions = matrix(gpu, dtype, 11, depth, true);
    EXPECT_EQ(linear(x, turned(fractions), {.then = unrounded}).to_tensor().floats(),
              linear(x, fractions, {.then = unrounded}).to_tensor().floats());
  }
}

TEST_P(CpuProducts, DotProductsTakeQuantizedGroupsOfEverySize) {
  constexpr std::int64_t outputs = 5, depth = 8192 + 72;
  const Fused unrounded = fuse([](Array sum) { return sum.cast(DType::f32); });
  const Array x = whole_numbers(matrix(gpu, DType::f16, 2, depth, true), 2);
  for (const Quantization quantization :
       {Quantization{4, 8, true}, Quantization{4, 256, false}, Quantization{8, 64, false}, Quantization{8, 24, true}}) {
    const std::int64_t words = depth * quantization.bits / 32, groups = (depth - 1) / quantization.group + 1;
    const Words levels = noise(outputs * words);
    const Array small = whole_numbers(matrix(gpu, DType::f16, outputs, groups, true), 2);
    const Quantized w(
        {outputs, depth}, quantization,
        Array::wrap(gpu, gpu.upload_bytes(std::as_bytes(std::span(levels))), DType::u32, {outputs, words}), small,
        quantization.affine ? std::optional(1 - small) : std::nullopt);
    EXPECT_EQ(linear(x, w, {.then = unrounded}).to_tensor().floats(), sums_in_reference_order(x, w.dequantize()))
        << quantization.bits << " bits in groups of " << quantization.group;
  }
}

TEST_P(CpuProducts, BytesKeepTheirSumsAtTheExtremesAndOverSteps) {
  constexpr std::int64_t outputs = 11, depth = 8192 + 96;
  for (const int bits : {4, 8}) {
    const Array words = Array::full(gpu, DType::u32, {outputs, depth * bits / 32}, UINT32_MAX);
    const Array ones = Array::ones(gpu, DType::f16, {outputs, depth / 32});
    const Quantized w({outputs, depth}, {bits, 32, true}, words, ones, ones);
    for (const std::int64_t rows : {1, 3}) {
      const Scaled x(Array::full(gpu, DType::i8, {rows, depth}, -128), Array::ones(gpu, DType::f32, {rows}), {});
      EXPECT_EQ(linear(x, w, {.dtype = DType::f32}).to_tensor().floats(),
                std::vector<float>(rows * outputs, -128.0F * static_cast<float>(depth << bits)));
    }
  }
}

TEST_P(CpuProducts, BatchInvariantBytesGiveARowItsOwnBits) {
  gpu.set_batch_invariant(true);
  const Quantized w = Quantized::from(matrix(gpu, DType::bf16, 19, 544, true));
  const Array x = matrix(gpu, DType::bf16, 67, 544, true);
  const auto last_row = [&](std::int64_t rows) {
    const Scaled rounded = Scaled::from(x.slice({67 - rows, 0}, {67, 544}), DType::i8, {1, 32});
    return linear(rounded, w, {.dtype = DType::f32})[-1].to_tensor().floats();
  };
  EXPECT_EQ(last_row(67), last_row(1));
  EXPECT_EQ(last_row(9), last_row(1));
}

TEST_P(CpuProducts, EachHalfOfAGatedProductKeepsItsOwnSums) {
  constexpr std::size_t outputs = 21;
  const Fused difference = fuse([](Array first, Array second) { return first - second; });
  for (const int rows : {1, 3, 17}) {
    const Array x = matrix(gpu, DType::f32, rows, 270, true), w = matrix(gpu, DType::f32, 2 * outputs, 270, rows != 3);
    const std::vector<float> sums = sums_in_reference_order(x, w);
    std::vector<float> expected;
    for (std::size_t at = 0; at < sums.size(); ++at)
      if (at / outputs % 2 == 0) expected.push_back(sums[at] - sums[at + outputs]);
    EXPECT_TRUE(linear(x, w, {.then = difference, .gated = true}).to_tensor().floats() == expected) << rows << " rows";
  }
}

TEST_P(CpuProducts, InfinitiesBesideASliceDoNotReachItsSums) {
  const auto ones_among_infinities = [&](std::int64_t rows) {
    std::vector<float> values((rows + 1) * 32, INFINITY);
    for (std::int64_t row = 0; row < rows; ++row) std::fill_n(values.begin() + row * 32, 21, 1.0F);
    return Tensor::from(values).reshape({rows + 1, 32}).on(gpu).slice({0, 0}, {rows, 21});
  };
  for (const std::int64_t rows : {2, 18}) {
    const Array product = linear(ones_among_infinities(rows), ones_among_infinities(19));
    EXPECT_EQ(product.to_tensor().floats(), std::vector<float>(rows * 19, 21));
  }
}

class CpuUnits : public CpuProducts {
 protected:
  Fused unrounded = fuse([](Array sum) { return sum.cast(DType::f32); });
};
INSTANTIATE_TEST_SUITE_P(On, CpuUnits, testing::Values("cpu", "check:amx", "check:avx512bf16", "check:bfdot"),
                         [](const auto& device) {
                           return std::string(device.param).substr(device.index == 0 ? 0 : 6);
                         });

TEST_P(CpuUnits, TakeEveryLayoutEdgeAndStep) {
  for (const auto& [m, n, k] : {std::tuple(7, 35, 1061), std::tuple(37, 70, 77), std::tuple(130, 33, 520)}) {
    for (const int layout : {0, 1, 2, 3}) {
      const auto operand = [&, depth = k](int rows, bool along_depth) {
        const Array numbers = whole_numbers(matrix(gpu, DType::bf16, rows, depth, true), 8);
        return along_depth ? numbers : numbers.transpose().contiguous().transpose();
      };
      const Array x = operand(m, layout < 2), w = operand(n, layout % 2 == 0);
      EXPECT_TRUE(linear(x, w, {.then = unrounded}).to_tensor().floats() == sums_in_reference_order(x, w))
          << m << " rows, layout " << layout;
    }
  }
}

TEST_P(CpuUnits, InfinitiesBesideASliceDoNotReachItsSums) {
  const auto ones_among_infinities = [&](std::int64_t rows) {
    const Array all = Array::full(gpu, DType::bf16, {rows + 1, 64}, INFINITY), ones = all.slice({0, 0}, {rows, 37});
    ones.assign(Array::ones(gpu, DType::bf16, ones.shape()));
    return ones;
  };
  const Array x = ones_among_infinities(37), w = ones_among_infinities(37);
  EXPECT_EQ(linear(x, w).to_tensor().floats(), std::vector<float>(1369, 37));
  EXPECT_EQ(x.transpose().matmul(w).to_tensor().floats(), std::vector<float>(1369, 37));
}

TEST_P(CpuUnits, AQuantizedWeightMayEndInsideTheirDepth) {
  for (const int depth : {8, 48, 512 + 80}) {
    const Array x = whole_numbers(matrix(gpu, DType::bf16, 19, depth, true), 2);
    const Array words = Array::full(gpu, DType::u32, {21, depth / 4}, 0x93F1'5A07);
    const Array scales = whole_numbers(matrix(gpu, DType::bf16, 21, (depth + 15) / 16, true), 2);
    const Quantized w({21, depth}, {8, 16, true}, words, scales, 1 - scales);
    EXPECT_EQ(linear(x, w, {.then = unrounded}).to_tensor().floats(), sums_in_reference_order(x, w.dequantize()))
        << depth;
  }
}

TEST_P(CpuUnits, AScaledWeightMayEndInsideTheirDepth) {
  for (const int depth : {8, 48, 512 + 70}) {
    const Array x = whole_numbers(matrix(gpu, DType::bf16, 19, depth, true), 2);
    const Array levels = whole_numbers(matrix(gpu, DType::bf16, 21, depth, true), 8);
    const Scaled w(levels.cast(DType::i8), Array::ones(gpu, DType::f32, {21}), {});
    EXPECT_EQ(linear(x, w, {.then = unrounded}).to_tensor().floats(), sums_in_reference_order(x, levels)) << depth;
  }
}

TEST_P(CpuUnits, DenseBytesKeepTheirSumsAtTheExtremes) {
  constexpr std::int64_t rows = 5, outputs = 35, depth = 1024 + 48;
  const auto all = [&](std::int64_t count, int byte) {
    return Scaled(Array::full(gpu, DType::i8, {count, depth}, byte), Array::ones(gpu, DType::f32, {count}), {});
  };
  for (const int byte : {-128, 127}) {
    EXPECT_EQ(linear(all(rows, -128), all(outputs, byte), {.dtype = DType::f32}).to_tensor().floats(),
              std::vector(rows * outputs, static_cast<float>(depth * -128 * byte)));
  }
}

TEST_P(CpuUnits, BatchInvariantRowsHaveTheirOwnBits) {
  gpu.set_batch_invariant(true);
  const Array x = matrix(gpu, DType::bf16, 35, 544, true), w = matrix(gpu, DType::bf16, 19, 544, true);
  const auto last_row = [&](std::int64_t rows) {
    return linear(x.slice({35 - rows, 0}, {35, 544}), w, {.then = unrounded})[-1].to_tensor().floats();
  };
  EXPECT_EQ(last_row(35), last_row(1));
}

TEST_F(WithLlvm, ManyThreadsShareALongKAndKeepTheReferenceBits) {
  const Gpu gpu = open_or_cpu({.device = "cpu", .plugin = {{"cpu.threads", "16"}}});
  const Array x = matrix(gpu, DType::f32, 29, 5000, true), w = matrix(gpu, DType::f32, 2 * 21, 5000, false);
  const std::vector<float> sums = sums_in_reference_order(x, w);
  std::vector<float> differences;
  for (std::size_t at = 0; at < sums.size(); ++at)
    if (at / 21 % 2 == 0) differences.push_back(sums[at] - sums[at + 21]);
  gpu.start_profile();
  EXPECT_TRUE(linear(x, w).to_tensor().floats() == sums);
  EXPECT_EQ(gpu.profile().size(), 2U) << "one kernel for the chunks, and one that adds them";
  const Fused difference = fuse([](Array first, Array second) { return first - second; });
  EXPECT_TRUE(linear(x, w, {.then = difference, .gated = true}).to_tensor().floats() == differences);
}

TEST_F(WithLlvm, ProductsDoNotDependOnTheNumberOfThreads) {
  const auto products_on = [](const char* threads) {
    const Gpu gpu = open_or_cpu({.device = "cpu", .plugin = {{"cpu.threads", threads}}});
    EXPECT_EQ(std::to_string(gpu.target().compute_units), threads);
    std::vector<std::vector<float>> products;
    for (const auto& [dtype, rows] :
         {std::pair(DType::bf16, 2), std::pair(DType::bf16, 150), std::pair(DType::f32, 1), std::pair(DType::f32, 5)}) {
      const Array x = matrix(gpu, dtype, rows, 300, true), w = matrix(gpu, dtype, 4201, 300, dtype != DType::f32);
      products.push_back(linear(x, w).to_tensor().floats());
    }
    return products;
  };
  const auto on_one = products_on("1");
  EXPECT_TRUE(products_on("7") == on_one);
}

}  // namespace
}  // namespace giz::test
