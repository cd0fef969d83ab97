// The 8-bit floats, against what ml_dtypes gave (fixtures/generate.py).
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "tests/tensor/files.hpp"

namespace giz::test {
namespace {

using enum DType;
using GpuFloat8 = OnRealGpu;

Tensor every_code(DType dtype) {
  const std::int64_t count = std::int64_t{1} << traits_of(dtype).bits;
  const Tensor bits = counting({count}, size_of(dtype) == 1 ? u8 : u16);
  return {dtype, {count}, {bits.bytes().begin(), bits.bytes().end()}};
}

/// `cast` takes a Tensor and a dtype, and gives a Tensor.
template <class F>
void expect_casts_of_ml_dtypes(F cast) {
  const std::map<std::string, Tensor> theirs = load_npz(fixture("float8.npz"));
  for (const DType dtype : {f8_e4m3, f8_e5m2}) {
    const Floats values = theirs.at(std::string(name_of(dtype))).floats();
    for (const DType wider : {f16, bf16, f32}) {
      const Floats got = cast(every_code(dtype), wider).floats();
      for (std::size_t code = 0; code < 256; ++code)
        ASSERT_TRUE(std::isnan(values.at(code))
                        ? std::isnan(got.at(code))
                        : got.at(code) == values[code] && std::signbit(got[code]) == std::signbit(values[code]))
            << name_of(dtype) << " " << code << " as " << name_of(wider) << " is " << got[code];
    }
    for (const DType half : {f16, bf16}) {
      const Ints want = theirs.at(formatted("{} of {}", name_of(dtype), name_of(half))).ints();
      const std::string got = bytes_of(cast(every_code(half), dtype));
      for (std::size_t code = 0; code < 65536; ++code) {
        const bool is_nan = std::isnan(values.at(static_cast<std::size_t>(want.at(code))));
        ASSERT_EQ(static_cast<std::uint8_t>(got.at(code)), is_nan ? 0x7F : want[code])
            << name_of(half) << " " << code << " as " << name_of(dtype);
      }
    }
  }
}

void expect_casts_of_ml_dtypes_on(const Gpu& gpu) {
  expect_casts_of_ml_dtypes([&](const Tensor& x, DType to) { return x.on(gpu).cast(to).to_tensor(); });
}

TEST(Float8, CastsAsMlDtypesDoesOnTheHost) {
  expect_casts_of_ml_dtypes([](const Tensor& x, DType to) { return x.cast(to); });
}
TEST(Float8, CastsAsMlDtypesDoes) { expect_casts_of_ml_dtypes_on(open_device("cpu")); }
TEST_F(GpuFloat8, CastsAsMlDtypesDoes) { expect_casts_of_ml_dtypes_on(gpu); }

TEST(Float8, AFusedNormQuantizesItsOwnOutput) {
  const Gpu gpu = open_device("check");
  const auto norm_to_fp8 = fuse([](Array a) {
    const Array normed = a.cast(f32).rms_norm({}, 1e-5F), scale = normed.abs().max(-1, true).maximum(1e-30) / 448;
    return std::pair{(normed / scale).cast(f8_e4m3), scale};
  });
  const Array x = Array::normal(gpu, bf16, {600, 64}, 1);
  gpu.start_profile();
  const auto [values, scales] = norm_to_fp8(x);
  EXPECT_EQ(gpu.profile().size(), 1);
  const Array normed = x.cast(f32).rms_norm({}, 1e-5F), back = Scaled(values, scales, {1, 0}).dequantize();
  EXPECT_TRUE(((back - normed).abs() <= normed.abs() / 16 + 1e-4).all().item<bool>());
}

TEST(Float8, ArithmeticSaysToCast) {
  const Gpu gpu = open_device("check");
  const Array x = counting({2, 2}, f8_e4m3).on(gpu), wide = counting({2, 2}).on(gpu);
  EXPECT_USAGE(("add", "f8_e4m3", "cast("), x + 1);
  EXPECT_USAGE(("mul", "f8_e4m3", "cast("), wide * x);
  EXPECT_USAGE(("exp", "f8_e4m3", "cast("), x.exp());
  EXPECT_USAGE(("less", "f8_e4m3", "cast("), x.less(x));
  EXPECT_USAGE(("neg", "f8_e4m3", "cast("), fuse([](Array a) { return -a; })(x));
  EXPECT_USAGE(("sum", "f8_e4m3", "cast("), x.sum());
  EXPECT_USAGE(("cumsum", "f8_e4m3", "cast("), x.cumsum());
  EXPECT_USAGE(("rms_norm", "f8_e4m3", "cast("), x.rms_norm({}, 1e-5F));
  EXPECT_USAGE(("matmul", "f8_e4m3", "cast("), x.matmul(x));
  EXPECT_USAGE(("normal", "f8_e4m3", "bf16"), Array::normal(gpu, f8_e4m3, {1}, 1));
}

TEST(Float8, IsMovedWithItsBits) {
  const Gpu gpu = open_device("check");
  const Tensor codes = every_code(f8_e5m2).reshape({16, 16});
  const Array x = codes.on(gpu);
  expect_same(x.transpose().contiguous().transpose().to_tensor(), codes);
  expect_same(embedding(x, Array::arange(gpu, i32, 16)).to_tensor(), codes);
}

TEST(Float8, IsReadAndWrittenByFusedExpressionsAndEpilogues) {
  const Gpu gpu = open_device("check");
  const Array x = Tensor::from({1, -3, 100, 0.5}).cast(f8_e4m3).on(gpu).reshape({2, 2});
  const Fused rescale = fuse([](Array a) { return (a.cast(f32) * 5).cast(f8_e4m3); });
  EXPECT_EQ(floats(rescale(x)), Floats({5, -15, 448, 2.5}));
  const Array identity = Tensor::from({1, 0, 0, 1}).cast(f16).on(gpu).reshape({2, 2});
  EXPECT_EQ(floats(linear(x.cast(f16), identity, {.then = rescale})), Floats({5, -15, 448, 2.5}));
}

}  // namespace
}  // namespace giz::test
