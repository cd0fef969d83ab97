// The Quantized handle: checking its parts, packing a weight, and unpacking rows.
#include <limits>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/kernels/coordinates.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/quantized/packed.hpp"

namespace giz {
namespace tensor {
namespace {

constexpr int threads = 128;

/// Where a thread's item lies, when each row has `in_row` of them.
struct Item {
  Value index, row, place;
};

/// Declares the number of items and of those in a row, and runs `body(item)` in one thread for each.
template <class F>
void for_each_item(Builder& k, F body) {
  const Value items = k.scalar(DType::i64), in_row = k.scalar(DType::i64), index = k.global_index(DType::i64);
  k.await_grid();
  k.when(index < items, [&] {
    const Value row = index / in_row;
    body(Item{index, row, cast(index - row * in_row, DType::i32)});
  });
}

template <KernelSpec Spec>
void run_items(const Gpu& gpu, const Spec& spec, List<Buffer> buffers, const Shape& weight, std::int64_t rows,
               std::int64_t in_row) {
  if (rows * in_row == 0) return;
  gpu.run(find_kernel(gpu, spec), giz::ceil_div(rows * in_row, threads), threads, buffers,
          {weight[0], weight[1], rows * in_row, in_row});
}

/// The parameters that all three kernels start with.
struct WeightShape {
  explicit WeightShape(Builder& k) : rows(k.scalar(DType::i64)), columns(k.scalar(DType::i32)) {}
  [[nodiscard]] Value start_of(const Value& row) const { return row * cast(columns, DType::i64); }
  Value rows, columns;
};

int highest_level(const Packing& packing) { return (1 << (packing.affine ? packing.bits : packing.bits - 1)) - 1; }

/// One thread finds the scale and the bias of one group.
struct SpanKernel {
  DType dtype;
  Packing packing;

  auto operator<=>(const SpanKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.quantize.span.{}.{}", name_of(dtype), packing.key()); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory weight = k.input(dtype), scales = k.output(dtype),
                 biases = packing.affine ? k.output(dtype) : Memory();
    const WeightShape shape(k);
    for_each_item(k, [&](const Item& group) {
      constexpr float infinity = std::numeric_limits<float>::infinity();
      const Variable lowest = k.variable(infinity), highest = k.variable(-infinity);
      const Value start = shape.start_of(group.row), first = group.place * packing.group;
      k.loop(first, first + min(shape.columns - first, packing.group), 1, [&](const Value& column) {
        const Value value = cast(weight.load(start + cast(column, DType::i64)), DType::f32);
        lowest.set(min(lowest, value));
        highest.set(max(highest, value));
      });
      const Value low = lowest.get(), high = highest.get(), low_step = low / highest_level(packing);
      const Value high_step =
          high / highest_level(packing);  // Divided first, so that their difference cannot overflow.
      scales.store(group.index, cast(packing.affine ? high_step - low_step : max(high_step, 0 - low_step), dtype));
      if (biases) biases.store(group.index, cast(low, dtype));
    });
    return k.finish();
  }
};

/// One thread packs one word.
struct PackKernel {
  DType dtype;
  Packing packing;

  auto operator<=>(const PackKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.quantize.pack.{}.{}", name_of(dtype), packing.key()); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory words = k.output(DType::u32), weight = k.input(dtype), scales = k.input(dtype);
    const Memory biases = packing.affine ? k.input(dtype) : Memory();
    const WeightShape shape(k);
    for_each_item(k, [&](const Item& item) {
      const Value first_group = item.row * cast(ceil_div(shape.columns, packing.group), DType::i64);
      const int highest = highest_level(packing);
      const Variable word = k.variable(0);
      k.loop(0, packing.in_word(), 1, [&](const Value& at) {
        const Value column = item.place * packing.in_word() + at;
        const Value group = first_group + cast(column / packing.group, DType::i64);
        const Value scale = cast(scales.load(group), DType::f32);
        Value value = cast(weight.load(shape.start_of(item.row) + cast(column, DType::i64)), DType::f32);
        if (biases) value = value - cast(biases.load(group), DType::f32);
        const Value level = cast(round(select(scale == 0, 0, value / scale)), DType::i32);
        const Value field = min(max(level, packing.affine ? 0 : -highest - 1), highest) & ((1 << packing.bits) - 1);
        word.set(word | field << at * packing.bits);
      });
      words.store(item.index, cast(word, DType::u32));
    });
    return k.finish();
  }
};

/// One thread unpacks one word, of the row that its id names or else of every row in turn.
struct UnpackKernel {
  DType dtype;
  Packing packing;
  bool has_ids;

  auto operator<=>(const UnpackKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.{}.{}.{}", has_ids ? "embedding" : "dequantize", name_of(dtype), packing.key());
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory output = k.output(dtype), ids = has_ids ? k.input(DType::i32) : Memory();
    const WeightShape shape(k);
    const PackedWeights weights(k, packing, dtype, shape.columns);
    for_each_item(k, [&](const Item& item) {
      const Value row = ids ? cast(ids.load(item.row), DType::i64) : item.row;
      const Value not_negative = row >= 0, exists = not_negative && row < shape.rows;
      if (ids) k.require(exists, "embedding: an id lies outside the table's rows");
      const Value values = weights.load(row, exists, item.place * packing.in_word(), packing.in_word());
      output.store(item.index * packing.in_word(), values);
    });
    return k.finish();
  }
};

void check_layout(std::string_view operation, const Shape& shape, const Quantization& quantization) {
  constexpr std::int64_t longest_row = 1 << 30;
  if (quantization.bits != 4 && quantization.bits != 8)
    throw_usage("{}: `bits` is {}, but must be 4 or 8", operation, quantization.bits);
  if (quantization.group < 1 || quantization.group > longest_row)
    throw_usage("{}: `group` is {}, but must be from 1 to 2^30", operation, quantization.group);
  if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0 || shape[1] > longest_row)
    throw_usage("{}: the shape is {}, but must be [out, in], with `in` at most 2^30", operation, shape.to_string());
  if (shape[1] * quantization.bits % 32 != 0) {
    throw_usage("{}: a row of {} columns of {} bits is not whole 32-bit words. Pad it to a multiple of {} columns",
                operation, shape[1], quantization.bits, 32 / quantization.bits);
  }
}

Shape words_shape(const Shape& shape, const Quantization& q) { return {shape[0], shape[1] * q.bits / 32}; }
Shape groups_shape(const Shape& shape, const Quantization& q) { return {shape[0], giz::ceil_div(shape[1], q.group)}; }

Array unpack(std::string_view operation, const QuantizedData& weight, const Array& ids, const Shape& shape) {
  const ArrayData& scales = data_of(weight.scales);
  Array result = new_array(operation, scales.gpu, scales.dtype, shape);
  std::vector<Buffer> buffers = {data_of(result).buffer};
  if (ids) buffers.push_back(data_of(ids).from_first());
  PackedWeights::list_buffers(weight, buffers);
  run_items(scales.gpu, UnpackKernel{scales.dtype, Packing::of(weight), static_cast<bool>(ids)}, buffers, weight.shape,
            ids ? data_of(ids).shape.elements() : shape[0], data_of(weight.words).size(1));
  return result;
}

}  // namespace
}  // namespace tensor

using namespace tensor;

const QuantizedData& detail::QuantizedData::of(std::string_view operation, const Quantized& weight) {
  if (!weight) throw_usage("{}: the Quantized handle is empty or was moved from", operation);
  return *weight.data_;
}

Quantized::Quantized(Shape shape, Quantization quantization, Array words, Array scales, std::optional<Array> biases) {
  check_layout("Quantized", shape, quantization);
  const Argument packed("Quantized", "words", words), steps("Quantized", "scales", scales);
  packed.expect_dtype(DType::u32);
  packed.expect_shape(words_shape(shape, quantization));
  steps.expect_float();
  steps.expect_same_device(packed);
  steps.expect_shape(groups_shape(shape, quantization));
  if (biases.has_value() != quantization.affine)
    throw_usage("Quantized: `biases` must be given if `affine` is true, and only then. It is {}", quantization.affine);
  if (biases) {
    const Argument offsets("Quantized", "biases", *biases);
    offsets.expect_like(steps);
    offsets.expect_shape(steps->shape);
  }
  data_ = std::make_shared<const QuantizedData>(QuantizedData{
      shape, quantization, words.contiguous(), scales.contiguous(), biases ? biases->contiguous() : Array()});
}

Quantized Quantized::from(const Array& weight, Quantization quantization) {
  constexpr std::string_view operation = "Quantized::from";
  const Argument w(operation, "weight", weight);
  w.expect_float();
  check_layout(operation, w->shape, quantization);
  const Shape groups = groups_shape(w->shape, quantization), in_words = words_shape(w->shape, quantization);
  const Array words = new_array(operation, w->gpu, DType::u32, in_words),
              scales = new_array(operation, w->gpu, w->dtype, groups);
  std::optional<Array> biases;
  if (quantization.affine) biases = new_array(operation, w->gpu, w->dtype, groups);

  const Packing packing = {quantization.bits, quantization.group, quantization.affine, true};
  std::vector<Buffer> buffers = {weight.contiguous().buffer(), scales.buffer()};
  if (biases) buffers.push_back(biases->buffer());
  run_items(w->gpu, SpanKernel{w->dtype, packing}, buffers, w->shape, groups[0], groups[1]);
  buffers.insert(buffers.begin(), words.buffer());
  run_items(w->gpu, PackKernel{w->dtype, packing}, buffers, w->shape, in_words[0], in_words[1]);
  return {w->shape, quantization, words, scales, biases};
}

Array Quantized::dequantize() const {
  const QuantizedData& weight = QuantizedData::of("dequantize", *this);
  return unpack("dequantize", weight, {}, weight.shape);
}

Shape Quantized::shape() const { return QuantizedData::of("shape", *this).shape; }
Quantization Quantized::quantization() const { return QuantizedData::of("quantization", *this).quantization; }
Array Quantized::words() const { return QuantizedData::of("words", *this).words; }
Array Quantized::scales() const { return QuantizedData::of("scales", *this).scales; }

std::optional<Array> Quantized::biases() const {
  const Array& biases = QuantizedData::of("biases", *this).biases;
  return biases ? std::optional(biases) : std::nullopt;
}

Array embedding(const Quantized& table, const Array& ids) {
  const QuantizedData& weight = QuantizedData::of("embedding", table);
  const Argument rows("embedding", "ids", ids);
  rows.expect_dtype(DType::i32);
  rows.expect_same_device(Argument("embedding", "table", weight.words));
  if (rows->shape.size() == Shape::max_rank)
    rows.refuse("has rank {}, so the result would have too many axes. Reshape it.", Shape::max_rank);
  Shape shape = rows->shape;
  shape.push_back(weight.shape[1]);
  return unpack("embedding", weight, ids.contiguous(), shape);
}

}  // namespace giz
