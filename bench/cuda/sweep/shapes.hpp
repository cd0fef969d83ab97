// The products of a sweep, drawn from a seed.
#pragma once

#include <giz/dtype.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace giz::bench {

/// `batches` products of [m, k] x [k, n].
struct ProductShape {
  DType dtype = DType::bf16;
  std::int64_t batches = 1, m = 0, n = 0, k = 0;
  /// Whether each operand is stored transposed. A weight is.
  bool transposes_left = false, transposes_right = true;
  /// Of a quantized weight, or 0.
  int bits = 0;
  /// "tf32", "fp8", "fp8_rows", "fp8_blocks", "int8", one of GGUF's types, or nothing.
  std::string_view format = {};

  /// Such as "bf16/nt/1x40x4096x512", "q4/nt/1x16x8192x4096" or "fp8/nt/1x9x512x640".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] double flops() const { return 2.0 * static_cast<double>(batches * m * n * k); }
};

inline constexpr std::string_view sweep_names = "16-bit, f32, tf32, f64, 4-bit, 8-bit, GGUF, fp8, fp8-blocks or int8";

/// `sweep` is one of those that `sweep_names` lists. A seed gives the same shapes everywhere.
[[nodiscard]] std::vector<ProductShape> draw_shapes(std::string_view sweep, std::uint64_t seed, int count);

}  // namespace giz::bench
