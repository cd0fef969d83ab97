#include "tensor/src/quantized/packed.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/src/support/text.hpp"
#include "tensor/src/array/data.hpp"
#include "tensor/src/kernels/coordinates.hpp"

namespace giz::tensor {

Packing Packing::of(const QuantizedData& weight) {
  const Quantization& quantization = weight.quantization;
  return {quantization.bits, quantization.group, quantization.affine,
          weight.shape[1] % 32 == 0 && data_of(weight.words).alignment() >= widest_access};
}

std::string Packing::key() const {
  return formatted("q{}g{}{}{}", bits, group, affine ? 'a' : 's', aligned ? "" : ".ragged");
}

PackedWeights::PackedWeights(Builder& k, const Packing& packing, DType dtype, Value columns)
    : k_(k), packing_(packing), columns_(std::move(columns)), words_(k.input(DType::u32)), scales_(k.input(dtype)) {
  if (packing.affine) biases_ = k.input(dtype);
}

void PackedWeights::list_buffers(const QuantizedData& weight, std::vector<Buffer>& buffers) {
  for (const Array* part : {&weight.words, &weight.scales, &weight.biases})
    if (*part) buffers.push_back(data_of(*part).from_first());
}

/// Each q as an f32.
Value PackedWeights::levels(const Value& row, const Value& row_exists, const Value& column, int count) const {
  const int in_word = packing_.in_word(), word_count = std::max(count / in_word, 1);
  const auto [word, within] = divide(column, in_word);
  const Value row_start = row * cast(divide(columns_, in_word).first, DType::i64);
  const Value index = row_start + cast(word, DType::i64);
  const Value starts = packing_.aligned ? column : column + iota(k_, word_count) * in_word;
  Value words = words_.load_vector(index, word_count, row_exists && starts < columns_, 0,
                                   packing_.aligned ? Alignment::vector : Alignment::element);
  if (count < in_word) words = words >> cast(within * packing_.bits, DType::u32);

  std::vector<Value> repeated, shifts;
  for (int at = 0; at < count; ++at) {
    repeated.push_back(extract(words, at / in_word));
    shifts.push_back(k_.constant(DType::u32, at % in_word * packing_.bits));
  }
  const Value spread = pack(repeated), fields = spread >> pack(shifts) & ((1 << packing_.bits) - 1);
  // GPUs convert integers slowly. As the low bits of 2^23, a field is a float already; flipping its sign bit first
  // turns a two's complement q into q + half.
  constexpr int two_to_23_bits = 0x4B000000, two_to_23 = 1 << 23;
  const int half = packing_.affine ? 0 : 1 << (packing_.bits - 1);
  return bitcast(fields ^ (two_to_23_bits | half), DType::f32) - (two_to_23 + half);
}

/// Each element's scale or bias, as f32.
Value PackedWeights::per_group(const Memory& memory, const Value& row, const Value& row_exists, const Value& column,
                               int count) const {
  const Value row_start = row * cast(ceil_div(columns_, packing_.group), DType::i64);
  const int shared_by = std::gcd(packing_.group, count);
  std::vector<Value> parts;
  for (int at = 0; at < count; at += shared_by) {
    const Value index = row_start + cast(cast(column + at, DType::u32) / packing_.group, DType::i64);
    parts.push_back(splat(cast(memory.load(index, row_exists && column + at < columns_, 0), DType::f32), shared_by));
  }
  return pack(parts);
}

Value PackedWeights::load(const Value& row, const Value& row_exists, const Value& column, int count) const {
  const Value q = levels(row, row_exists, column, count), scale = per_group(scales_, row, row_exists, column, count);
  Value values = biases_ ? fma(q, scale, per_group(biases_, row, row_exists, column, count)) : fma(q, scale, 0);
  if (!packing_.aligned) values = select(column + iota(k_, count) < columns_, values, 0);
  return cast(values, scales_.dtype());
}

}  // namespace giz::tensor
