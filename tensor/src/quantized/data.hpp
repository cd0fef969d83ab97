// What the handle of a quantized weight holds.
#pragma once

#include <giz/array/quantized.hpp>
#include <giz/tile/block_format.hpp>

namespace giz {

struct detail::QuantizedData {
  Shape shape;
  Quantization quantization;
  /// All dense. `biases` is empty unless the quantization is affine.
  Array words, scales, biases;

  /// A usage error of `operation` if the handle is empty.
  [[nodiscard]] static const QuantizedData& of(std::string_view operation, const Quantized& weight);
};

namespace tensor {

using detail::QuantizedData;
using tiles::BlockFormat;
using tiles::BlockMatrix;

[[nodiscard]] BlockFormat format_of(const QuantizedData& weight);

}  // namespace tensor
}  // namespace giz
