// What a product kernel is asked to compute.
#pragma once

#include <compare>
#include <cstdint>
#include <giz/tile.hpp>

#include "tensor/src/elementwise/expression.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz::tensor::product {

using tiles::Major;
using tiles::Matrix;
using tiles::Side;
using tiles::Tiling;

/// The reference order adds K in chunks of this many: one chain of fused multiply-adds in each, then the chunks in
/// turn.
inline constexpr int k_chunk = 256;

/// Kernels count rows, columns, batches and tiles in 32 bits, and step past the last by less than this margin.
inline constexpr std::int64_t largest_size = INT32_MAX - 65535;

/// What happens to the sums on their way out.
struct Epilogue {
  /// Null for a plain rounding to the operands' dtype.
  const Expression* then = nullptr;
  Accuracy accuracy = Accuracy::exact;
  bool has_bias = false;
  /// 2 for a gated product. The right operand's inner batch axis then picks the matrix, and each output has two sums.
  int matrices = 1;
  /// Bit i: the i-th further input of `then` has one value for a whole row.
  std::uint64_t row_values = 0;
  /// Every row of the output, the bias and the further inputs is whole runs of 8 elements, aligned as vectors.
  bool aligned = false;

  /// For operands of that dtype.
  [[nodiscard]] DType result(DType dtype) const { return then != nullptr ? then->result() : dtype; }
  /// What tells it apart in a key.
  [[nodiscard]] std::string key() const;
  auto operator<=>(const Epilogue&) const = default;
};

/// How an operand lies.
struct Layout {
  Major major = Major::k;
  /// In bytes, as for a Matrix. See `Loading` for what the widest promises.
  int alignment = tiles::widest_alignment;

  [[nodiscard]] bool is_aligned() const { return alignment == tiles::widest_alignment; }
  auto operator<=>(const Layout&) const = default;
};

/// How K is shared out. With the last two, workgroups store their sums as they are, and a second kernel adds them.
enum class Decomposition : std::uint8_t { data_parallel, split_k, stream_k };
[[nodiscard]] std::string_view key_of(Decomposition decomposition);

/// All that a kernel's code depends on, but for its tiling and the Target.
struct KernelSpec {
  DType dtype = DType::f32;
  Layout left = {}, right = {};
  Epilogue epilogue = {};
  /// Of a right operand that is a quantized weight.
  BlockFormat format = {};
  Decomposition decomposition = Decomposition::data_parallel;

  [[nodiscard]] const Layout& layout(Side side) const { return side == Side::left ? left : right; }
  [[nodiscard]] bool is_aligned() const { return left.is_aligned() && right.is_aligned(); }
  [[nodiscard]] bool splits_k() const { return decomposition != Decomposition::data_parallel; }
  [[nodiscard]] DType output() const { return splits_k() ? DType::f32 : epilogue.result(dtype); }
  [[nodiscard]] std::string key() const;
  auto operator<=>(const KernelSpec&) const = default;
};

/// `batches` products of [m, k] x [k, n]. A gated product's `n` counts its outputs.
struct Sizes {
  std::int64_t batches = 1, m = 0, n = 0, k = 0;
  auto operator<=>(const Sizes&) const = default;
};

}  // namespace giz::tensor::product
