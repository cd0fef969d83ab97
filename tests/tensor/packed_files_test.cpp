// Weights as MLX, GPTQ and AWQ keep them in safetensors files.
#include "tests/support/effort.hpp"
#include "tests/tensor/files.hpp"

namespace giz::test {
namespace {

class PackedFiles : public Files {
 protected:
  [[nodiscard]] std::map<std::string, Quantized> with_zero_points(const Gpu& on) const {
    return {{"gptq4", load_gptq(model, on, "gptq4")},
            {"desc_act", load_gptq(model, on, "desc_act", {.group = 32})},
            {"gptq8", load_gptq(model, on, "gptq8", {.bits = 8, .group = -1, .v2 = true})},
            {"awq", load_awq(model, on, "awq")}};
  }

  /// The fixture, with one tensor replaced.
  [[nodiscard]] SafeTensors with(const std::string& name, const Tensor& replacement) const {
    std::map<std::string, Tensor> tensors = {{name, replacement}};
    for (const std::string& each : model.names()) tensors.emplace(each, model.tensor(each));
    save_safetensors(path("changed.safetensors"), tensors);
    return SafeTensors(path("changed.safetensors"));
  }

  SafeTensors model = SafeTensors(fixture("packed.safetensors"));
  Gpu gpu = open_device("check:sm_90");
};

TEST_F(PackedFiles, MlxHasTheValuesOfMlx) {
  for (const auto& [layer, quantization] : std::map<std::string, Quantization>{{"mlx4", {}}, {"mlx8", {8, 32}}}) {
    const Floats got = floats(load_mlx(model, gpu, layer, quantization).dequantize());
    const Floats want = model.tensor(layer + ".values").floats();
    ASSERT_EQ(got.size(), want.size());
    // MLX may round the product before it adds the bias.
    for (std::size_t at = 0; at < got.size(); ++at) ASSERT_NEAR(got[at], want[at], 1e-6) << layer;
  }
}

TEST_F(PackedFiles, Fp8HasAScaleForTheTensorEachRowOrEachBlock) {
  const auto loaded = [&](const std::string& name, const Tensor& scales) {
    const Tensor weight = Tensor::from({1, 2, 3, 4, 5, 6}).reshape({2, 3}).cast(DType::f8_e4m3);
    save_safetensors(path("fp8.safetensors"), {{"up.weight", weight}, {"up." + name, scales}});
    return floats(load_fp8(SafeTensors(path("fp8.safetensors")), gpu, "up", {2, 2}).dequantize());
  };
  const Tensor two = Tensor::from({2, 10});
  EXPECT_EQ(loaded("weight_scale", Tensor::from(Floats{2}).reshape({})), Floats({2, 4, 6, 8, 10, 12}));
  EXPECT_EQ(loaded("weight_scale", two.reshape({2, 1}).cast(DType::bf16)), Floats({2, 4, 6, 40, 50, 60}));
  EXPECT_EQ(loaded("weight_scale_inv", two.reshape({1, 2})), Floats({2, 4, 30, 8, 10, 60}));
  EXPECT_ERROR(file, ("up.weight_scale", "[1, 2]"), loaded("weight_scale", Tensor::from({1, 2, 3})));
  EXPECT_ERROR(file, ("mlx4.weight", "8-bit floats"), load_fp8(model, gpu, "mlx4"));
}

TEST_F(PackedFiles, GptqAndAwqHaveExactValues) {
  for (const auto& [layer, w] : with_zero_points(gpu)) {
    SCOPED_TRACE(layer);
    const Tensor values = model.tensor(layer + ".values");
    expect_same(w.dequantize().to_tensor(), values);
    const Array ids = Tensor::from_ints({7, 2}).on(gpu);
    expect_same(embedding(w, ids).to_tensor(), embedding(values.on(gpu), ids).to_tensor());
  }
}

TEST_F(PackedFiles, WeightsJoinIfTheyArePackedAlike) {
  const Quantized ordered = load_gptq(model, gpu, "desc_act", {.group = 32});
  const Array values = model.tensor("desc_act.values").on(gpu);
  expect_same(join_rows(ordered, ordered).value_or(ordered).dequantize().to_tensor(),
              concat({values, values}, 0).to_tensor());
  const Tensor in_order = Array::arange(gpu, DType::i32, values.shape()[1]).floor_divide(32).to_tensor();
  EXPECT_FALSE(join_rows(ordered, load_gptq(with("desc_act.g_idx", in_order), gpu, "desc_act", {.group = 32})));

  const auto experts = [&](std::int64_t rows) {
    return Quantized::from(Array::normal(gpu, DType::f16, {3, rows, 96}, rows));
  };
  const Quantized two = experts(2), five = experts(5);
  expect_same(join_rows(two, five).value_or(two).dequantize().to_tensor(),
              concat({two.dequantize(), five.dequantize()}, 1).to_tensor());
  EXPECT_USAGE(("join_rows", "[3, 2, 96]"), join_rows(two, ordered));
}

/// Each row of x picks one column, so that the sums are single weights, rounded to the dtype.
void expect_single_weights(const Gpu& gpu, const Quantized& w, const Tensor& values, DType dtype, std::int64_t m) {
  const std::int64_t k = w.shape()[1];
  const Floats all = values.cast(dtype).floats();
  Floats x(m * k), want;
  for (std::int64_t row = 0; row < m; ++row) {
    const std::int64_t picked = k - 1 - row * 37 % k;
    x[row * k + picked] = 1;
    for (std::int64_t out = 0; out < w.shape()[0]; ++out) want.push_back(all[out * k + picked]);
  }
  EXPECT_EQ(floats(linear(Tensor::from(x).reshape({1, m, k}).cast(dtype).on(gpu), w)), want)
      << gpu.arch() << ", " << name_of(dtype) << ", " << m << " rows";
}

TEST_F(PackedFiles, GptqAndAwqMultiplyWithAnyFloat) {
  std::vector<Gpu> devices = {gpu};
  if (rounds(0, 1) > 0)
    devices.insert(devices.end(), {open_device("check:sm_80"), open_device("check"), open_device("cpu")});
  for (const Gpu& device : devices) {
    for (const auto& [layer, w] : with_zero_points(device)) {
      SCOPED_TRACE(layer);
      for (const DType dtype : {DType::bf16, DType::f16, DType::f32})
        for (const std::int64_t m : {2, 66})
          expect_single_weights(device, w, model.tensor(layer + ".values"), dtype, m);
    }
  }
}

using GpuPackedFiles = OnRealGpu;

TEST_F(GpuPackedFiles, GptqMultiplies) {
  const SafeTensors model(fixture("packed.safetensors"));
  const Quantized w = load_gptq(model, gpu, "desc_act", {.group = 32});
  for (const std::int64_t m : {2, 66}) expect_single_weights(gpu, w, model.tensor("desc_act.values"), DType::bf16, m);
}

TEST_F(PackedFiles, WhatDoesNotFitIsNamed) {
  EXPECT_USAGE(("load_gptq", "`bits` is 3"), load_gptq(model, gpu, "gptq4", {.bits = 3}));
  EXPECT_USAGE(("load_awq", "`group` is 0"), load_awq(model, gpu, "awq", {.group = 0}));
  EXPECT_USAGE(("load_mlx", "`affine`"), load_mlx(model, gpu, "mlx4", {.affine = false}));
  EXPECT_USAGE(("absent.qweight"), load_awq(model, gpu, "absent"));
  EXPECT_USAGE(("words", "uint4"), load_awq(model, gpu, "awq").words());
  EXPECT_ERROR(file, ("mlx8.scales", "config.json"), load_mlx(model, gpu, "mlx8", {.group = 32}));
  EXPECT_ERROR(file, ("awq.scales", "config.json"), load_gptq(model, gpu, "awq"));
  EXPECT_ERROR(file, ("gptq4.g_idx", "96 columns"), load_gptq(model, gpu, "gptq4", {.group = 96}));
  EXPECT_ERROR(file, ("g_idx", "128 columns"),
               load_gptq(with("gptq4.g_idx", counting({288}, DType::i32)), gpu, "gptq4"));
  EXPECT_ERROR(file, ("awq.qzeros", "[2, 1]"), load_awq(with("awq.qzeros", counting({1, 1}, DType::i32)), gpu, "awq"));
  EXPECT_ERROR(file, ("awq.qweight", "32-bit integers"), load_awq(with("awq.qweight", counting({256, 1})), gpu, "awq"));
  EXPECT_ERROR(file, ("mxfp4"), load_mlx(with("mlx4.scales", counting({8, 4}, DType::u8)), gpu, "mlx4"));
}

}  // namespace
}  // namespace giz::test
