// A product as the host holds it, after its arguments have been checked.
#pragma once

#include <giz/array/array.hpp>
#include <string_view>
#include <vector>

#include "tensor/src/product/schedule.hpp"

namespace giz::tensor::product {

/// An operand as [outer batch, inner batch, rows, K]. Strides are in elements.
struct Matrices {
  /// From the first element on.
  Buffer buffer = {};
  /// A batch axis of size 1 broadcasts.
  std::int64_t batch_sizes[2] = {1, 1}, batch_strides[2] = {};
  std::int64_t rows = 0, k = 0, row_stride = 0, k_stride = 0;
  /// In place of `buffer`, for a quantized weight. Its batch stride counts rows, and it is never copied.
  const QuantizedData* packed = nullptr;
  /// That of the buffer's elements, or that which a quantized weight is read as.
  DType dtype = DType::f32;
  /// Has the scales of a buffer of 8-bit elements.
  const QuantizedData* scaled = nullptr;

  [[nodiscard]] Major major() const { return row_stride == 1 && k_stride != 1 ? Major::mn : Major::k; }
  /// The lines along the major axis: their length, their number, and the distance between them.
  [[nodiscard]] std::int64_t length() const { return major() == Major::k ? k : rows; }
  [[nodiscard]] std::int64_t count() const { return major() == Major::k ? rows : k; }
  [[nodiscard]] std::int64_t pitch() const { return major() == Major::k ? row_stride : k_stride; }
};

/// An input of the epilogue, as rows that are dense or else one repeated value.
struct EpilogueInput {
  Buffer buffer = {};
  std::int64_t row_stride = 0;
};

/// Each row of the result is one pick of an expert, which is an outer batch of the right operand.
struct Experts {
  /// The i32 expert of each pick.
  Buffer ids = {};
  std::int64_t count = 0;
  /// The consecutive picks that share a row of the left operand.
  std::int64_t picks_in_row = 1;
};

/// As a tiles::WindowAxis.
struct WindowAxis {
  std::int64_t inputs = 0, outputs = 0, taps = 0, origin = 0, stride = 1, step = 1;
};

struct Problem {
  Gpu gpu = {};
  Sizes sizes = {};
  /// The same, but with batches folded into rows wherever the shapes allow that, and nowhere else. For experts, the
  /// product that each is likely to get.
  Sizes by_shape = {};
  /// How many of the batches the inner batch axis counts.
  std::int64_t inner_batches = 1;
  Matrices left = {}, right = {};
  RightKind right_kind = RightKind::matrix;
  Epilogue epilogue = {};
  /// The bias, if there is one, with a row for each expert; then the further inputs of `then`. Batches have none,
  /// unless they lie across.
  std::vector<EpilogueInput> inputs = {};
  /// The numbers of `then`.
  std::vector<Scalar> parameters = {};
  std::optional<Promoting> promoting = {};
  std::optional<Experts> experts = {};
  /// For a convolution. The left operand is then dense images: its `k` is the channels of a group, and its row stride
  /// those of a pixel.
  std::vector<WindowAxis> windows = {};

  [[nodiscard]] const Matrices& operand(Side side) const { return side == Side::left ? left : right; }
  /// With operands that are taken to be aligned and K-major.
  [[nodiscard]] KernelSpec plain_spec() const {
    return {.dtype = left.dtype,
            .epilogue = epilogue,
            .format = right.packed != nullptr ? right.packed->format : BlockFormat(),
            .right_dtype = right.dtype,
            .promoting = promoting,
            .grouped = experts.has_value(),
            .window_rank = static_cast<int>(windows.size())};
  }
};

/// Settles the operands' strides, copies one that has no major axis, and gives what a kernel then depends on.
[[nodiscard]] KernelSpec prepare_operands(Problem& problem, const Family& family);
/// An aligned copy. Its lines are filled up with zeros to whole vectors.
[[nodiscard]] Matrices repack(const Gpu& gpu, const Matrices& matrices, Major major);
/// The same of a K-major left operand, with a row for each pick that `order` lists.
[[nodiscard]] Matrices repack_in_order(const Problem& problem, const Buffer& order);

/// Queues the product into a dense [batches, m, n] buffer, which is not empty. It tunes first if it has to.
void run(Problem problem, const Buffer& output);

}  // namespace giz::tensor::product
