#include "bench/cuda/sweep/contest.hpp"

#include "tensor/src/quantized/data.hpp"

namespace giz::bench {
namespace {

/// [batches, rows, columns] of numbers from -1 to 1, which may be stored transposed.
Array random_operand(const Gpu& gpu, const ProductShape& shape, std::int64_t rows, std::int64_t columns,
                     bool is_transposed, std::uint64_t seed) {
  static const Fused centred = fuse([](Array fraction) { return fraction * 2 - 1; });
  const Shape stored = is_transposed ? Shape{shape.batches, columns, rows} : Shape{shape.batches, rows, columns};
  const Array values = centred(Array::uniform(Array::full(gpu, DType::i32, {1}, 0), stored, seed)).cast(shape.dtype);
  return is_transposed ? values.transpose({0, 2, 1}) : values;
}

/// Its values need no rounding, which a kernel is free to skip.
Quantized exactly_quantized(const Array& weight, int bits) {
  const Quantized fitted = Quantized::from(weight, {.bits = bits});
  const auto all = [&](double value) {
    return Array::full(weight.gpu(), weight.dtype(), fitted.scales().shape(), value);
  };
  return {weight.shape(), {.bits = bits}, fitted.words(), all(2.0 / (1 << bits)), all(-1)};
}

Array as_weight(const Array& right) { return right.transpose({0, 2, 1}).reshape({right.shape()[2], right.shape()[1]}); }
Array as_right(const Array& weight) {
  return weight.reshape({1, weight.shape()[0], weight.shape()[1]}).transpose({0, 2, 1});
}

Contest beside_gemm(const Cublas& cublas, const ProductShape& shape, const Array& left, const Array& right) {
  const bool is_linear = shape.batches == 1 && shape.transposes_right;
  const Array weight = is_linear ? as_weight(right) : Array();
  const Quantized packed = shape.bits != 0 ? exactly_quantized(weight, shape.bits) : Quantized();
  if (shape.bits != 0) weight.assign(packed.dequantize());
  const Array theirs = Array::full(left.gpu(), shape.dtype, {shape.batches, shape.m, shape.n}, 0);
  const auto stored = [](const Array& operand, bool is_transposed) {
    return (is_transposed ? operand.transpose({0, 2, 1}) : operand).buffer();
  };
  return {.left = left,
          .right = right,
          .ours = [=] { return packed      ? linear(left, packed)
                               : is_linear ? linear(left, weight)
                                           : left.matmul(right); },
          .peer = [&cublas, shape, a = stored(left, shape.transposes_left), b = stored(right, shape.transposes_right),
                   c = theirs.buffer()] { cublas.multiply(shape, a, b, c); },
          .theirs = theirs,
          .share = shape.format == "tf32"      ? 0x1p-9
                   : shape.dtype == DType::f32 ? 0
                                               : 0x1p-20};
}

/// The peer has no scales for int8, and gives i32. For blocks it has a scale for each row, and so other values.
Contest in_8_bits(const Cublas& cublas, const ProductShape& shape, const Array& left, const Array& right) {
  const bool is_integer = shape.format == "int8", has_blocks = shape.format == "fp8_blocks";
  const auto rounded = [&](const Array& matrix, ScaleBlock block) {
    if (!is_integer) return Scaled::from(matrix, DType::f8_e4m3, block);
    return Scaled((matrix * 127).cast(DType::i8), Array::full(matrix.gpu(), DType::f32, {matrix.shape()[0]}, 1), {});
  };
  const ScaleBlock plain = {shape.format == "fp8" ? 0 : 1, 0};
  const Array rows = left.reshape({shape.m, shape.k}), weight = as_weight(right);
  const Scaled x = rounded(rows, has_blocks ? ScaleBlock{1, 128} : plain);
  const Scaled w = rounded(weight, has_blocks ? ScaleBlock{128, 128} : plain);
  const Array theirs = Array::full(left.gpu(), is_integer ? DType::i32 : DType::bf16, {1, shape.m, shape.n}, 0);
  Contest contest = {.left = x.dequantize().reshape(left.shape()),
                     .right = as_right(w.dequantize()),
                     .ours = [=] { return linear(x, w).reshape({1, shape.m, shape.n}); },
                     .peer = {},
                     .theirs = has_blocks ? Array() : theirs,
                     .share = is_integer ? 0x1p-20 : 0x1p-10};
  if (is_integer) {
    contest.peer = [&cublas, shape, a = x.values().contiguous().buffer(), b = w.values().contiguous().buffer(),
                    c = theirs.buffer()] { cublas.multiply(shape, a, b, c); };
    return contest;
  }
  const Scaled peers_x = has_blocks ? rounded(rows, plain) : x, peers_w = has_blocks ? rounded(weight, plain) : w;
  contest.peer = [multiply = cublas.scaled_product(peers_x, peers_w, theirs.buffer()),
                  kept = std::pair(peers_x, peers_w)] { multiply(); };
  return contest;
}

std::int64_t bytes_of(const Quantized& weight) {
  const tensor::QuantizedData& data = tensor::QuantizedData::of("bytes", weight);
  return data.words.buffer().bytes() + data.scales.buffer().bytes() +
         (data.extras.has_value() ? data.extras.buffer().bytes() : 0);
}

/// Random levels, made on the device in the layout that `Gguf::quantized` gives.
Quantized random_blocks(const Gpu& gpu, const ProductShape& shape) {
  const tiles::BlockFormat format = tiles::find_block_format(shape.format).value_or(tiles::BlockFormat());
  const auto random = [&](DType dtype, std::int64_t columns, double low, double span) {
    return (Array::uniform(Array::full(gpu, DType::i32, {1}, 0), {shape.n, columns}, 3) * span + low).cast(dtype);
  };
  const std::int64_t each = format.affine ? 2 : 1, words = format.words_in_row(shape.k);
  const Array halves = random(DType::u16, 2 * words, 0, 65536);
  const bool has_exponents = format.scales_dtype == DType::u8;
  return tensor::QuantizedData{
      {shape.n, shape.k},
      format,
      Array::wrap(gpu, halves.buffer().untyped(), DType::u32, {shape.n, words}),
      random(format.scales_dtype, each * shape.k / format.scale_span(), has_exponents ? 122 : 0.001,
             has_exponents ? 3 : 0.001),
      format.extras_dtype() ? random(DType::i8, each * shape.k / format.group, 1, 62) : Array()}
      .to_handle();
}

Contest beside_own_format(const ProductShape& shape, const Array& left, const Array& right) {
  const Quantized own = Quantized::from(as_weight(right), {.bits = shape.bits}),
                  blocks = random_blocks(left.gpu(), shape);
  return {.left = left,
          .right = as_right(blocks.dequantize()),
          .ours = [=] { return linear(left, blocks); },
          .peer = [=] { linear(left, own).dispose(); },
          .share = 0x1p-9,
          .relative_bytes = static_cast<double>(bytes_of(blocks)) / static_cast<double>(bytes_of(own))};
}

}  // namespace

Contest contest_for(const Gpu& gpu, const Cublas& cublas, const ProductShape& shape) {
  gpu.set_tf32(shape.format == "tf32");
  const Array left = random_operand(gpu, shape, shape.m, shape.k, shape.transposes_left, 1);
  const Array right = random_operand(gpu, shape, shape.k, shape.n, shape.transposes_right, 2);
  if (shape.format.empty() || shape.format == "tf32") return beside_gemm(cublas, shape, left, right);
  return shape.bits != 0 ? beside_own_format(shape, left, right) : in_8_bits(cublas, shape, left, right);
}

}  // namespace giz::bench
