// Products and quantized weights: what is refused, tuned and copied. Their values are checked in conformance/.
#include "tensor/src/product/shortlist.hpp"
#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;

class Products : public OnCheckDevice {
 protected:
  [[nodiscard]] Array ones(const Shape& shape, DType dtype = f32) const { return Array::full(gpu, dtype, shape, 1); }
};
using GpuProducts = OnRealGpu;

TEST_F(Products, MatmulNamesWhatIsWrong) {
  EXPECT_USAGE(("matmul", "`b`", "[4, 5]", "[2, 3]"), ones({2, 3}).matmul(ones({4, 5})));
  EXPECT_USAGE(("matmul", "batch axes"), ones({2, 2, 3}).matmul(ones({3, 3, 5})));
  EXPECT_USAGE(("matmul", "`a`", "rank"), ones({}).matmul(ones({3, 5})));
  EXPECT_USAGE(("matmul", "cast"), ones({2, 3}).matmul(ones({3, 5}, f16)));
  EXPECT_USAGE(("matmul", "boolean"), ones({2, 3}, boolean).matmul(ones({3, 5}, boolean)));
  EXPECT_USAGE(("matmul", "on("), ones({2, 3}).matmul(counting({3, 5}).on(open_device("check"))));
  const Array endless = ones({1, 1}).broadcast_to({1, std::int64_t{1} << 31});
  EXPECT_USAGE(("matmul", "Split"), endless.matmul(endless.transpose()));
}

TEST_F(Products, LinearNamesWhatIsWrong) {
  const Array x = ones({2, 3}), w = ones({5, 3});
  const Fused sum = fuse([](Array a, Array b) { return a + b; });
  EXPECT_USAGE(("linear", "`w`", "[out, 3]"), linear(x, w.transpose()));
  EXPECT_USAGE(("linear", "`bias`", "[5]"), linear(x, w, {.bias = ones({3})}));
  EXPECT_USAGE(("linear", "`with`", "no `then`"), linear(x, w, {.with = {x}}));
  EXPECT_USAGE(("linear", "`with[0]`"), linear(x, w, {.then = sum, .with = {x}}));
  EXPECT_USAGE(("linear", "two equal halves"), linear(x, w, {.then = sum, .gated = true}));
  EXPECT_USAGE(("linear"), linear(x, w, {.then = sum}));
}

TEST_F(Products, ExpertsAndScalesNameWhatIsWrong) {
  const Array x = ones({2, 3}), w = ones({4, 5, 3}), picks = ones({2, 2}, i32);
  EXPECT_USAGE(("linear", "`experts`"), linear(x, w));
  EXPECT_USAGE(("linear", "rank 3"), linear(x, ones({5, 3}), {.experts = picks}));
  EXPECT_USAGE(("`experts`", "i32"), linear(x, w, {.experts = ones({2, 2})}));
  EXPECT_USAGE(("`experts`", "[3, 2]"), linear(x, w, {.experts = ones({3, 2}, i32)}));
  EXPECT_USAGE(("`bias`", "[4, 5]"), linear(x, w, {.bias = ones({5}), .experts = picks}));
  EXPECT_USAGE(("2049 experts"), linear(x, ones({2049, 1, 3}), {.experts = picks}));
  EXPECT_EQ(linear(ones({0, 3}), w, {.experts = ones({0, 2}, i32)}).shape(), Shape({0, 2, 5}));
  EXPECT_USAGE(("`dtype`", "i32"), linear(x, ones({5, 3}), {.dtype = i32}));

  EXPECT_USAGE(("Scaled::from", "f16"), Scaled::from(x, f16));
  EXPECT_USAGE(("Scaled::from", "negative"), Scaled::from(x, i8, {-1, 0}));
  EXPECT_USAGE(("`scales`", "[2, 1]"), Scaled(ones({2, 3}, i8), ones({3}), {}));
  EXPECT_USAGE(("linear", "[out, 3]"), linear(Scaled::from(x, i8), Scaled::from(ones({5, 4}), i8)));
  EXPECT_USAGE(("empty"), linear(x, Scaled()));
  const Scaled none = Scaled::from(ones({2, 0}), f8_e4m3);
  EXPECT_EQ(floats(linear(none, none, {.dtype = f32})), Floats({0, 0, 0, 0}));
}

TEST_F(Products, AScaledSeesItsScalesChange) {
  const Gpu hopper = open_device("check:sm_90");
  const Array values = Array::full(hopper, i8, {2, 12, 32}, 1), picks = Array::full(hopper, i32, {1, 1}, 1);
  const Scaled x = Scaled::from(Array::full(hopper, f32, {1, 32}, 127), i8);
  for (const auto& [shape, block] :
       {std::pair(Shape{1}, ScaleBlock{0, 0}), {Shape{2}, {0, 0}}, {Shape{2, 3}, {5, 0}}}) {
    const Array scales = Array::full(hopper, f32, shape, 1);
    const Scaled w(values, scales, block);
    scales.assign(scales * 3);
    EXPECT_EQ(floats(w.dequantize()).back(), 3);
    EXPECT_EQ(floats(linear(x, w, {.dtype = f32, .experts = picks})).back(), 127 * 32 * 3);
  }
}

TEST_F(Products, ScalesFarApartDoNotOverflow) {
  const Gpu hopper = open_device("check:sm_90");
  const auto all = [&](double value) { return Scaled::from(Array::full(hopper, f32, {1, 256}, value), f8_e4m3); };
  EXPECT_NEAR(floats(linear(all(1e35), all(1e-10), {.dtype = f32}))[0], 2.56e27, 1e22);
}

TEST_F(Products, AnEpilogueCanQuantizeByAKnownScale) {
  const Fused quantize = fuse([](Array sum, Array scale) { return (sum / scale).cast(f8_e4m3); });
  const Array scale = ones({}) * 0.25, x = counting({2, 3}).on(gpu) * 20;
  const Scaled y(linear(x, ones({1, 3}), {.then = quantize, .with = {scale}}), scale, {0, 0});
  EXPECT_EQ(floats(y.dequantize()), Floats({60, 112}));  // The second saturates.
}

TEST_F(Products, ConvNamesWhatIsWrong) {
  const Array x = ones({1, 5, 5, 4}), w = ones({6, 3, 3, 4});
  EXPECT_USAGE(("conv", "`x`", "spatial"), conv(ones({5, 4}), ones({6, 4})));
  EXPECT_USAGE(("conv", "`w`", "Channels come last"), conv(x, ones({6, 4, 3, 3})));
  EXPECT_USAGE(("`groups`", "divide"), conv(x, w, {.groups = 3}));
  EXPECT_USAGE(("`stride`", "1 or more"), conv(x, w, {.stride = 0}));
  EXPECT_USAGE(("`padding`", "3 numbers"), conv(x, w, {.padding = {1, 1, 1}}));
  EXPECT_USAGE(("0 outputs on axis 1"), conv(x, w, {.dilation = 3}));
  EXPECT_USAGE(("conv", "`bias`", "[6]"), conv(x, w, {.bias = ones({4})}));
  EXPECT_USAGE(("conv_transpose", "`output_padding`"), conv_transpose(x, w, {.stride = 2, .output_padding = 2}));
}

TEST_F(Products, ConvTakesViewsAndKeepsANaNInItsWindows) {
  const Array x = Tensor::from({1, 0, 2, 0, NAN, 0}).reshape({1, 3, 2}).on(gpu).slice({0, 0, 0}, {1, 3, 1});
  const Array w = Tensor::from({1, 10}).reshape({1, 2, 1}).on(gpu);
  const auto numbers = [](const Array& y) { return floats(where(y.not_equal(y), -1, y)); };
  EXPECT_EQ(numbers(conv(x, w, {.padding = 1})), Floats({10, 21, -1, -1}));
  EXPECT_EQ(numbers(conv_transpose(x, w, {.stride = 3, .output_padding = 1})), Floats({1, 10, 0, 2, 20, 0, -1, -1, 0}));
  EXPECT_EQ(conv_transpose(ones({1, 2, 0}), ones({3, 9, 0}), {.stride = 3, .groups = 3}).shape(), Shape({1, 12, 3}));
  EXPECT_EQ(floats(conv(ones({1, 2, 0}), ones({1, 2, 0}), {.bias = ones({1})})), Floats({1}));
}

TEST_F(Products, LinearKeepsTheLeadingAxes) {
  EXPECT_EQ(linear(ones({3}), ones({5, 3})).shape(), Shape({5}));
  const Array y = linear(counting({2, 2, 3}).on(gpu).transpose({1, 0, 2}), ones({1, 3}), {.bias = ones({1})});
  EXPECT_EQ(y.shape(), Shape({2, 2, 1}));
  EXPECT_EQ(floats(y), Floats({4, 22, 13, 31}));
  EXPECT_EQ(floats(linear(ones({2, 0}), ones({1, 0}), {.bias = ones({1})})), Floats({1, 1}));
}

TEST_F(Products, TransposesAndEpiloguesTakeOneLaunch) {
  const Array a = ones({2, 16, 8}, bf16), w = ones({8, 8}, bf16), bias = ones({8}, bf16);
  const std::int64_t before = gpu.stats().launches;
  EXPECT_EQ(a.transpose({0, 2, 1}).matmul(a).shape(), Shape({2, 8, 8}));
  EXPECT_EQ(a.matmul(a.transpose({0, 2, 1})).shape(), Shape({2, 16, 16}));
  EXPECT_EQ(floats(linear(a, w, {.bias = bias, .then = fuse([](Array y, Array r) { return y - r; }), .with = {a}}))[0],
            8);
  EXPECT_EQ(gpu.stats().launches, before + 3);
}

TEST_F(Products, AMatrixUnitWithLittleWorkgroupMemoryStillHasAKernel) {
  using namespace tensor::product;
  const Target small = {
      .subgroup_size = 32, .max_threads = 256, .shared_bytes = 16384, .matrix_units = {portable_matrix_unit(f16)}};
  const Sizes sizes = {1, 512, 512, 512};
  const Family& family = choose_family(small, {.dtype = f16}, {}, RightKind::matrix, sizes);
  const std::vector<Tiling> tilings = family.tilings(small, {.dtype = f16});
  ASSERT_FALSE(tilings.empty());
  EXPECT_TRUE(family.build(small, {.dtype = f16}, tilings.front(), "product"));
}

TEST_F(Products, AllThreadsLoadALongRaggedOperandForAFewRows) {
  for (const DType dtype : {f16, f64}) {
    const Array a = ones({2, 2048}, dtype), b = ones({2048, 17}, dtype);
    gpu.start_profile();
    const Array y = a.matmul(b);
    std::string names;
    for (const KernelTime& kernel : gpu.profile()) names += kernel.key + ' ';
    EXPECT_NE(names.find("multistage"), std::string::npos) << names;
    EXPECT_EQ(floats(y), Floats(34, 2048));
  }
}

TEST_F(Products, ATargetThatFitsNoKernelIsRefused) {
  using namespace tensor::product;
  const Target tiny = {.max_threads = 256, .shared_bytes = 1024};
  const Sizes sizes = {1, 64, 64, 64};
  EXPECT_ERROR(unavailable, ("1024 bytes"), shortlist(tiny, {&simt_family, {}, sizes, sizes}));
}

TEST_F(Products, QuantizedNamesWhatIsWrong) {
  const Array words = ones({2, 2}, u32), scales = ones({2, 1});
  EXPECT_USAGE(("`bits` is 3"), Quantized({2, 16}, {.bits = 3}, words, scales, scales));
  EXPECT_USAGE(("`group` is 0"), Quantized::from(ones({2, 16}), {.group = 0}));
  EXPECT_USAGE(("multiple of 8 columns"), Quantized::from(ones({2, 12})));
  EXPECT_USAGE(("[out, in]"), Quantized::from(ones({16})));
  EXPECT_USAGE(("`words`", "[2, 4]"), Quantized({2, 16}, {.bits = 8}, words, scales, scales));
  EXPECT_USAGE(("`scales`", "[2, 2]"), Quantized({2, 16}, {.group = 8}, words, scales, scales));
  EXPECT_USAGE(("`biases`"), Quantized({2, 16}, {}, words, scales, std::nullopt));
  const Quantized w({2, 16}, {}, words, scales, scales);
  EXPECT_USAGE(("linear", "f64"), linear(ones({1, 16}, f64), w));
  EXPECT_USAGE(("linear", "[out, 8]"), linear(ones({1, 8}), w));
  EXPECT_USAGE(("embedding", "`ids`"), embedding(w, ones({1})));
  EXPECT_USAGE(("embedding: `ids`", "rank 8"), embedding(w, ones({1, 1, 1, 1, 1, 1, 1, 1}, i32)));
  EXPECT_USAGE(("empty"), Quantized().dequantize());
}

TEST_F(Products, ColumnZeroIsTheLowestNibble) {
  const Array words = Array::full(gpu, u32, {1, 1}, 0xF8000721U), scale = ones({1, 1});
  EXPECT_EQ(floats(Quantized({1, 8}, {}, words, scale, scale).dequantize()), Floats({2, 3, 8, 1, 1, 1, 9, 16}));
  EXPECT_EQ(floats(Quantized({1, 8}, {.affine = false}, words, scale, {}).dequantize()),
            Floats({1, 2, 7, 0, 0, 0, -8, -1}));
}

TEST_F(Products, PlacementRefusesBadArgumentsAndKeepsTheCpu) {
  EXPECT_USAGE(("choose_gemm_device", "-1"), choose_gemm_device(gpu, 1, -1, 1));
  EXPECT_USAGE(("choose_gemm_device", "empty"), choose_gemm_device(Gpu(), 1, 1, 1));
  const Gpu cpu = open_device("cpu");
  EXPECT_TRUE(choose_gemm_device(cpu, 4096, 4096, 4096).same(cpu));
}

/// An interpreter is thousands of times slower, so no noise in the timing can change this.
TEST_F(Products, PlacementPrefersTheFasterDevice) {
  const Gpu cpu = open_device("cpu");
  if (!cpu.target().is_processor()) GTEST_SKIP() << "the cpu device has no JIT, and interprets too";
  EXPECT_TRUE(choose_gemm_device(gpu, 4096, 4096, 4096).same(cpu));
  EXPECT_NE(gpu.tunings().find("giz.placement.multiplied"), std::string::npos);
}

TEST_F(GpuProducts, AClassIsTunedOnceEvenWhileRecording) {
  const Array w = Array::full(gpu, bf16, {2048, 512}, 1), x = Array::full(gpu, bf16, {2000, 512}, 1);
  const std::int64_t before = gpu.stats().tunes;
  Array y;
  const Recording recording = gpu.record([&] { y = linear(x, w); });
  x.assign(x * 2);
  gpu.replay(recording);
  EXPECT_EQ(floats(y), Floats(2000 * 2048, 1024));
  EXPECT_EQ(floats(linear(x.slice({0}, {1995}), w)), Floats(1995 * 2048, 1024));
  EXPECT_EQ(gpu.stats().tunes, before + 1);
}

TEST_F(GpuProducts, OperandsAndResultsReachPast2To31Elements) {
  constexpr std::int64_t rows = 262144, width = 8960;
  if (!gpu.fits(3 * rows * width * size_of(bf16))) GTEST_SKIP() << "needs 14 GB of device memory";
  const Array big = Array::full(gpu, bf16, {rows, width}, 0), narrow = Array::full(gpu, bf16, {8, width}, 1);
  big.slice({rows - 1, width - 2}, {rows, width}).assign(Array::full(gpu, bf16, {}, 3));
  for (const bool exact : {true, false}) {
    gpu.set_exact(exact);
    const Array sums = linear(big, narrow), wide = sums.matmul(narrow);
    EXPECT_EQ(floats(sums.slice({rows - 2, 7}, {rows, 8})), Floats({0, 6}));
    EXPECT_EQ(floats(wide.slice({rows - 2, width - 1}, {rows, width})), Floats({0, 48}));
  }
}

}  // namespace
}  // namespace giz::test
