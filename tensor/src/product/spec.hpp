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

/// With less alignment, threads load an operand through their registers.
inline constexpr int least_copy_bytes = 4;

/// Kernels count rows, columns, batches and tiles in 32 bits, and step past the last by less than this margin.
inline constexpr std::int64_t largest_size = INT32_MAX - 65535;

/// What happens to the sums on their way out.
struct Epilogue {
  /// The dtype that is stored. Null stands for a plain rounding to it.
  DType result = DType::f32;
  SharedExpression then = {};
  Accuracy accuracy = Accuracy::exact;
  /// The dtype of the bias, if there is one.
  std::optional<DType> bias = {};
  /// 2 for a gated product. The right operand's inner batch axis then picks the matrix, and each output has two sums.
  int matrices = 1;
  /// Bit i: the i-th further input of `then` has one value for a whole row.
  std::uint64_t row_values = 0;
  /// Every row of the output, the bias and the further inputs is whole runs of 8 elements, aligned as vectors.
  bool aligned = false;
  /// The sums are first multiplied by the scale of their row, and of their column.
  bool scales_rows = false, scales_columns = false;
  /// The batches lie side by side in the result's rows, as the groups of a convolution do.
  bool batches_across = false;

  /// What tells it apart in a key.
  [[nodiscard]] std::string key() const;
  auto operator<=>(const Epilogue&) const = default;
};

/// How an operand lies.
struct Layout {
  Major major = Major::k;
  /// In bytes, as for a Matrix. See `Loading` for what the widest promises.
  int alignment = tiles::widest_alignment;
  /// The kernel finds its rows: by the routes to their experts, or as windows.
  bool gathered = false;

  [[nodiscard]] bool is_aligned() const { return alignment == tiles::widest_alignment; }
  [[nodiscard]] bool suits_tma() const { return is_aligned() && !gathered; }
  auto operator<=>(const Layout&) const = default;
};

/// What a kernel knows of its tiles::Promotion.
struct Promoting {
  /// The columns that share a scale, or 0 where none changes along K.
  int left_group = 0, right_group = 0;
  /// The right operand's rows that share theirs.
  int right_rows = 1;
  auto operator<=>(const Promoting&) const = default;
};

/// How K is shared out. With `split_k` and `stream_k`, workgroups store their sums as they are, and a second kernel
/// adds them. With `serial_k` one workgroup adds the ranges of `split_k`.
enum class Decomposition : std::uint8_t { data_parallel, split_k, stream_k, serial_k };
[[nodiscard]] std::string_view key_of(Decomposition decomposition);

/// All that a kernel's code depends on, but for its tiling and the Target.
struct KernelSpec {
  /// That of the left operand.
  DType dtype = DType::f32;
  Layout left = {}, right = {};
  Epilogue epilogue = {.result = dtype};
  /// Of a right operand that is a quantized weight.
  BlockFormat format = {};
  Decomposition decomposition = Decomposition::data_parallel;
  /// That of a dense right operand. Unless both have 8 bits, it is rounded to the left one's.
  DType right_dtype = dtype;
  std::optional<Promoting> promoting = {};
  /// Each row has an expert of its own.
  bool grouped = false;
  /// The left operand is the windows of images with so many spatial axes, unless that is 0.
  int window_rank = 0;
  /// Its tiles take a Trim.
  bool trimmed = false;

  [[nodiscard]] bool converts() const { return right_dtype != dtype && size_of(dtype) > 1; }
  /// Whether the right operand passes through registers on its way to a matrix unit.
  [[nodiscard]] bool computes_right() const { return format.bits != 0 || converts(); }
  [[nodiscard]] const MatrixUnit* unit(const Target& target, tiles::Units among = tiles::Units::all) const {
    return tiles::find_unit(target, dtype, converts() ? dtype : right_dtype, among);
  }
  [[nodiscard]] const Layout& layout(Side side) const { return side == Side::left ? left : right; }
  [[nodiscard]] bool is_aligned() const { return left.is_aligned() && right.is_aligned(); }
  /// Whether its sums go to a workspace.
  [[nodiscard]] bool splits_k() const {
    return decomposition == Decomposition::split_k || decomposition == Decomposition::stream_k;
  }
  /// Whether a thread keeps totals beside its sums.
  [[nodiscard]] bool keeps_totals() const { return promoting || decomposition == Decomposition::serial_k; }
  [[nodiscard]] std::string key() const;
  auto operator<=>(const KernelSpec&) const = default;
};

/// `batches` products of [m, k] x [k, n]. A gated product's `n` counts its outputs.
struct Sizes {
  std::int64_t batches = 1, m = 0, n = 0, k = 0;
  auto operator<=>(const Sizes&) const = default;
};

}  // namespace giz::tensor::product
