// What the handle of a quantized weight holds.
#pragma once

#include <giz/array/quantized.hpp>
#include <giz/tile/block_format.hpp>

namespace giz {

struct detail::QuantizedData {
  Shape shape;
  tiles::BlockFormat format;
  /// All dense. `extras` is empty unless the format has some.
  Array words, scales, extras;
  /// If its columns are stored out of order: for each stored one, the i32 number of the column that it is.
  Array order = {};

  /// That of its values.
  [[nodiscard]] DType dtype() const { return format.is_named() ? DType::f32 : scales.dtype(); }
  [[nodiscard]] Quantized to_handle() &&;

  /// A usage error of `operation` if the handle is empty.
  [[nodiscard]] static const QuantizedData& of(std::string_view operation, const Quantized& weight);
};

namespace tensor {

using detail::QuantizedData;
using tiles::BlockFormat;
using tiles::BlockMatrix;

inline constexpr std::int64_t longest_quantized_row = 1 << 30;

/// Declares a weight's buffers, by `input(dtype, member)` for each, for a kernel that reads its elements as `dtype`.
template <class F>
[[nodiscard]] BlockMatrix::Buffers declare_buffers(const BlockFormat& format, DType dtype, F input) {
  const std::optional<DType> extras = format.extras_dtype(dtype);
  return {input(DType::u32, &QuantizedData::words), input(format.scales_dtype(dtype), &QuantizedData::scales),
          extras ? input(*extras, &QuantizedData::extras) : Memory()};
}

}  // namespace tensor
}  // namespace giz
