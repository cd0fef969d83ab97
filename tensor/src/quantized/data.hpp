// What the handles of quantized and scaled operands hold.
#pragma once

#include <giz/array/scaled.hpp>
#include <giz/tile/block_format.hpp>

namespace giz {

struct detail::QuantizedData {
  Shape shape;
  tiles::BlockFormat format;
  /// All dense. `extras` is empty unless the format has some.
  Array words, scales, extras;
  /// If its columns are stored out of order: for each stored one, the i32 number of the column that it is.
  Array order = {};
  /// For Scaling::blocks: the rows that share their scales, counted through all matrices.
  std::int64_t block_rows = 1;

  /// That of its values.
  [[nodiscard]] DType dtype() const { return format.values_dtype(); }
  [[nodiscard]] Quantized to_handle() &&;

  /// A usage error of `operation` if the handle is empty.
  [[nodiscard]] static const QuantizedData& of(std::string_view operation, const Quantized& weight);
};

struct detail::ScaledData {
  ScaleBlock block;
  /// Dense, with its rows filled up with zeros to a multiple of 32.
  Array padded;
  /// Dense, or one number that is broadcast.
  Array scales;
  Shape shape;

  /// The same memory as kernels read it.
  [[nodiscard]] QuantizedData blocks() const;
  [[nodiscard]] Scaled to_handle() &&;
  [[nodiscard]] static const ScaledData& of(std::string_view operation, const Scaled& operand);
};

namespace tensor {

using detail::QuantizedData;
using detail::ScaledData;
using tiles::BlockFormat;
using tiles::BlockMatrix;

inline constexpr std::int64_t longest_quantized_row = 1 << 30;

[[nodiscard]] inline Shape with_columns(Shape shape, std::int64_t columns) {
  shape[shape.size() - 1] = columns;
  return shape;
}

/// All axes but the last, together.
[[nodiscard]] inline std::int64_t rows_of(const Shape& shape) { return with_columns(shape, 1).elements(); }

/// Declares a weight's buffers, by `input(dtype, member)` for each.
template <class F>
[[nodiscard]] BlockMatrix::Buffers declare_buffers(const BlockFormat& format, F input) {
  const std::optional<DType> extras = format.extras_dtype();
  return {input(DType::u32, &QuantizedData::words), input(format.scales_dtype, &QuantizedData::scales),
          extras ? input(*extras, &QuantizedData::extras) : Memory()};
}

}  // namespace tensor
}  // namespace giz
