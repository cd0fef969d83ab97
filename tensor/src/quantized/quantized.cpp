// The Quantized handle, and the checks of its parts.
#include <algorithm>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/indexed/move.hpp"
#include "tensor/src/quantized/conversion.hpp"

namespace giz {
namespace tensor {
namespace {

void check_layout(std::string_view operation, const Shape& shape, const Quantization& quantization) {
  if (!tiles::find_block_format(quantization.bits, quantization.affine, quantization.group, DType::f32))
    throw_usage("{}: `bits` is {}, but must be 4 or 8.", operation, quantization.bits);
  if (quantization.group < 1 || quantization.group > longest_quantized_row)
    throw_usage("{}: `group` is {}, but must be from 1 to 2^30.", operation, quantization.group);
  if (shape.size() < 2 || shape.size() > 3 || std::ranges::min(shape) < 0 || shape.back() > longest_quantized_row) {
    throw_usage("{}: the shape is {}, but must be [out, in] or [E, out, in], with `in` at most 2^30.", operation,
                shape.to_string());
  }
  if (shape.back() * quantization.bits % 32 != 0) {
    throw_usage("{}: a row of {} columns of {} bits is not whole 32-bit words. Pad it to a multiple of {} columns.",
                operation, shape.back(), quantization.bits, 32 / quantization.bits);
  }
}

Shape words_shape(const Shape& shape, const Quantization& q) { return with_columns(shape, shape.back() * q.bits / 32); }
Shape groups_shape(const Shape& shape, const Quantization& q) {
  return with_columns(shape, ceil_div(shape.back(), q.group));
}

/// Where words lie must have no say in the choice of a kernel, and so in a product's bits.
Array aligned(const Array& words) {
  if (data_of(words).alignment() >= widest_access || words.shape().back() % 4 != 0) return words;
  Array copy = Array::empty(words.gpu(), words.dtype(), words.shape());
  copy.assign(words);
  return copy;
}

BlockFormat format_for(const Shape& shape, const Quantization& quantization, const Array& words, DType scales) {
  const auto [bits, group, affine] = quantization;
  const bool is_aligned = shape.back() % 32 == 0 && data_of(words).alignment() >= widest_access;
  return tiles::find_block_format(bits, affine, group, scales, is_aligned).value_or(BlockFormat());
}

/// A weight that the constructor could have made.
const QuantizedData& with_parts(std::string_view operation, const Quantized& weight) {
  const QuantizedData& data = QuantizedData::of(operation, weight);
  if (data.format.is_named())
    throw_usage("{}: the weight is {}, which no Quantization describes. dequantize() gives its values.", operation,
                data.format.name);
  return data;
}

}  // namespace
}  // namespace tensor

using namespace tensor;

const QuantizedData& detail::QuantizedData::of(std::string_view operation, const Quantized& weight) {
  if (!weight) throw_usage("{}: the Quantized handle is empty or was moved from.", operation);
  return *weight.data_;
}

Quantized detail::QuantizedData::to_handle() && {
  Quantized handle;
  handle.data_ = std::make_shared<const QuantizedData>(std::move(*this));
  return handle;
}

Quantized::Quantized(Shape shape, Quantization quantization, Array words, Array scales, std::optional<Array> biases) {
  check_layout("Quantized", shape, quantization);
  const Argument packed("Quantized", "words", words), steps("Quantized", "scales", scales);
  packed.expect_dtype(DType::u32);
  packed.expect_shape(words_shape(shape, quantization));
  steps.expect_float_up_to_f32();
  steps.expect_same_device(packed);
  steps.expect_shape(groups_shape(shape, quantization));
  if (biases.has_value() != quantization.affine)
    throw_usage("Quantized: `biases` must be given if `affine` is true, and only then. It is {}.", quantization.affine);
  if (biases) {
    const Argument offsets("Quantized", "biases", *biases);
    offsets.expect_like(steps);
    offsets.expect_shape(steps->shape);
  }
  const Array own_words = aligned(words.contiguous());
  *this = QuantizedData{shape, format_for(shape, quantization, own_words, steps->dtype), own_words, scales.contiguous(),
                        biases ? biases->contiguous() : Array()}
              .to_handle();
}

Quantized Quantized::from(const Array& weight, Quantization quantization) {
  constexpr std::string_view operation = "Quantized::from";
  const Argument w(operation, "weight", weight);
  w.expect_float_up_to_f32();
  check_layout(operation, w->shape, quantization);
  const auto new_groups = [&] { return new_array(operation, w->gpu, w->dtype, groups_shape(w->shape, quantization)); };
  Quantized packed(w->shape, quantization,
                   new_array(operation, w->gpu, DType::u32, words_shape(w->shape, quantization)), new_groups(),
                   quantization.affine ? std::optional(new_groups()) : std::nullopt);
  quantize(data_of(weight.contiguous()), *packed.data_);
  return packed;
}

Array Quantized::dequantize() const {
  const QuantizedData& weight = QuantizedData::of("dequantize", *this);
  return dequantize_rows("dequantize", weight, {}, weight.shape);
}

Shape Quantized::shape() const { return QuantizedData::of("shape", *this).shape; }
Array Quantized::words() const { return with_parts("words", *this).words; }
Array Quantized::scales() const { return with_parts("scales", *this).scales; }

Quantization Quantized::quantization() const {
  const BlockFormat& format = with_parts("quantization", *this).format;
  return {format.bits, format.group, format.affine};
}

std::optional<Array> Quantized::biases() const {
  const Array& biases = with_parts("biases", *this).extras;
  return biases.has_value() ? std::optional(biases) : std::nullopt;
}

Array embedding(const Quantized& table, const Array& ids) {
  return look_up_rows(QuantizedData::of("embedding", table), ids);
}

Array tensor::look_up_rows(const QuantizedData& table, const Array& ids) {
  if (table.shape.size() != 2)
    throw_usage("embedding: `table` has the shape {}, but must have rank 2.", table.shape.to_string());
  const Argument rows("embedding", "ids", ids);
  rows.expect_integer();
  rows.expect_same_device(Argument("embedding", "table", table.words));
  if (rows->shape.size() == Shape::max_rank)
    rows.refuse("has rank {}, so the result would have too many axes. Reshape it.", Shape::max_rank);
  Shape shape = rows->shape;
  shape.push_back(table.shape[1]);
  return dequantize_rows("embedding", table, narrow_indices(ids).contiguous(), shape);
}

}  // namespace giz
