// Quantized weights as other libraries keep them in safetensors files. Each function reads the tensors whose names are
// `layer`, a dot and their own, and takes its options from the model's config.json. Tensors that do not fit the options
// are a `file` error.
#pragma once

#include <giz/array/files.hpp>
#include <giz/array/quantized.hpp>
#include <giz/array/scaled.hpp>

namespace giz {

/// MLX's `weight`, `scales` and `biases`, which are the parts of a Quantized as they lie.
[[nodiscard]] Quantized load_mlx(const SafeTensors& model, const Gpu& gpu, std::string_view layer,
                                 const Quantization& quantization = {});

/// A `weight` of 8-bit floats or i8, with its `weight_scale` or `weight_scale_inv`, which both multiply. That is one
/// number, one for each row, or else one for each `block`, which config.json calls `weight_block_size`.
[[nodiscard]] Scaled load_fp8(const SafeTensors& model, const Gpu& gpu, std::string_view layer,
                              ScaleBlock block = {128, 128});

struct Gptq {
  /// 4 or 8.
  int bits = 4;
  /// `group_size`. -1 is a whole row.
  int group = 128;
  /// Whether `checkpoint_format` is "gptq_v2". Otherwise the file holds each zero point less one.
  bool v2 = false;
};
/// `qweight`, `qzeros`, `scales` and any `g_idx`, which may be in any order (`desc_act`). Its values are the f32
/// (q - zero) * scale, and it has no parts to give.
[[nodiscard]] Quantized load_gptq(const SafeTensors& model, const Gpu& gpu, std::string_view layer,
                                  const Gptq& options = {});

struct Awq {
  /// `group_size`. -1 is a whole row.
  int group = 128;
};
/// The same for the 4-bit `qweight`, `qzeros` and `scales` of AWQ's version "gemm".
[[nodiscard]] Quantized load_awq(const SafeTensors& model, const Gpu& gpu, std::string_view layer,
                                 const Awq& options = {});

}  // namespace giz
