// Making a quantized weight, and turning its rows back into floats. The arguments have been checked.
#pragma once

#include "tensor/src/array/data.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz::tensor {

/// Fills the words, scales and biases of `packed` from a dense `weight`.
void quantize(const ArrayData& weight, const QuantizedData& packed);

/// A new array of `shape`, with the rows that the dense `ids` name, or with every row if that handle is empty. It
/// has the dtype of the weight's values, unless they are to be rounded to another.
[[nodiscard]] Array dequantize_rows(std::string_view operation, const QuantizedData& weight, const Array& ids,
                                    const Shape& shape, std::optional<DType> rounded_to = {});

/// `embedding` from such a table, with its checks.
[[nodiscard]] Array look_up_rows(const QuantizedData& table, const Array& ids);

}  // namespace giz::tensor
