// The kernels that pack a weight, and unpack its rows.
#include "tensor/src/quantized/conversion.hpp"
#include "codegen/src/math/parts.hpp"

#include <limits>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

constexpr int threads = 128;
constexpr float infinity = std::numeric_limits<float>::infinity();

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
               std::int64_t in_row, std::int64_t block_rows = 1) {
  if (rows * in_row == 0) return;
  std::vector<Scalar> scalars = {rows_of(weight), weight.back()};
  tiles::Divisor::append_arguments(scalars, DType::i32, block_rows);
  scalars.insert(scalars.end(), {rows * in_row, in_row});
  gpu.run(find_kernel(gpu, spec), giz::ceil_div(rows * in_row, threads), threads, buffers, scalars);
}

/// The parameters that all three kernels start with.
struct WeightShape {
  explicit WeightShape(Builder& k)
      : rows(k.scalar(DType::i64)), columns(k.scalar(DType::i32)), block_rows(k, DType::i32) {}
  [[nodiscard]] Value start_of(const Value& row) const { return row * cast(columns, DType::i64); }
  Value rows, columns;
  tiles::Divisor block_rows;
};

/// The f32 `number`, which is not negative, in `dtype` and then moved by `steps` of that dtype.
Value stepped(const Value& number, DType dtype, const Value& steps) {
  const DType bits = dtype == DType::f32 ? DType::u32 : DType::u16;
  const Value moved = cast(bitcast(cast(number, dtype), bits), DType::i32) + steps;
  return cast(bitcast(cast(moved, bits), dtype), DType::f32);
}

/// (a - b) / divisor, where the difference may pass the largest f32.
Value difference_over(const Value& a, const Value& b, const Operand& divisor) {
  const Value difference = a - b, is_halved = abs(difference) == infinity;
  return select(is_halved, a * 0.5F - b * 0.5F, difference) / divisor * select(is_halved, 2.0F, 1.0F);
}

/// Whether the level dequantizes to an infinity. All three are f32.
Value overflows(const Value& level, const Value& scale, const Value& bias, DType dtype) {
  return abs(cast(cast(math::exact_fma(level, scale, bias), dtype), DType::f32)) == infinity;
}

/// One thread finds the scale and the bias of one group.
struct SpanKernel {
  DType dtype;
  BlockFormat format;

  auto operator<=>(const SpanKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.quantize.span.{}.{}", name_of(dtype), format.key()); }

  /// A number of `dtype` with which the levels reach from `bias` to `end`.
  [[nodiscard]] Value scale_between(Builder& k, const Target& target, const Value& bias, const Value& end) const {
    const Value top = k.constant(DType::f32, format.highest_level());
    const auto rounded = [&](const Value& number) { return cast(cast(number, dtype), DType::f32); };
    const auto reaching = [&](const Value& scale) {
      return stepped(scale, dtype, cast(math::exact_fma(top, scale, bias) < end, DType::i32));
    };
    Value ideal = difference_over(end, bias, top);
    // Such a target may take a subnormal scale for zero.
    if (!target.exact_f32) ideal = select(end > bias, max(ideal, std::numeric_limits<float>::min()), ideal);
    // In f32 the difference and the quotient may each have been rounded down.
    const Value scale = reaching(reaching(rounded(ideal)));
    // Where the top level is then past the dtype's range, the one below it is made to land just short of `end`.
    const Value wider = rounded(difference_over(end, bias, top - 1));
    const Value short_of_end = stepped(wider, dtype, -cast(math::exact_fma(top - 1, wider, bias) > end, DType::i32));
    return select(overflows(top, scale, bias, dtype), max(scale, short_of_end), scale);
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory weight = k.input(dtype), scales = k.output(dtype), biases = format.affine ? k.output(dtype) : Memory();
    const WeightShape shape(k);
    for_each_item(k, [&](const Item& group) {
      const Variable lowest = k.variable(infinity), highest = k.variable(-infinity);
      const Value start = shape.start_of(group.row), first = group.place * format.group;
      k.loop(first, first + min(shape.columns - first, format.group), 1, [&](const Value& column) {
        const Value value = cast(weight.load(start + cast(column, DType::i64)), DType::f32);
        lowest.set(min(lowest, value));
        highest.set(max(highest, value));
      });
      const Value bias = format.affine ? lowest.get() : k.constant(DType::f32, 0);
      const Value end = format.affine ? highest.get() : max(abs(lowest), abs(highest));
      scales.store(group.index, cast(scale_between(k, target, bias, end), dtype));
      if (biases) biases.store(group.index, cast(bias, dtype));
    });
    return k.finish();
  }
};

/// One thread packs one word.
struct PackKernel {
  DType dtype;
  BlockFormat format;

  auto operator<=>(const PackKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.quantize.pack.{}.{}", name_of(dtype), format.key()); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory words = k.output(DType::u32), weight = k.input(dtype), scales = k.input(dtype);
    const Memory biases = format.affine ? k.input(dtype) : Memory();
    const WeightShape shape(k);
    for_each_item(k, [&](const Item& item) {
      const Value first_group = item.row * cast(ceil_div(shape.columns, format.group), DType::i64);
      const int highest = format.highest_level();
      const Variable word = k.variable(0);
      k.loop(0, format.in_word(), 1, [&](const Value& at) {
        const Value column = item.place * format.in_word() + at;
        const Value group = first_group + cast(column / format.group, DType::i64);
        const Value scale = cast(scales.load(group), DType::f32);
        const Value bias = biases ? cast(biases.load(group), DType::f32) : k.constant(DType::f32, 0);
        const Value value = cast(weight.load(shape.start_of(item.row) + cast(column, DType::i64)), DType::f32);
        const Value steps = round(select(scale == 0, 0, difference_over(value, bias, scale)));
        const Value nearest = min(max(steps, -format.zero), highest);
        const Value inward = nearest - select(nearest < 0, -1.0F, 1.0F);
        const Value level = cast(select(overflows(nearest, scale, bias, dtype), inward, nearest), DType::i32);
        const Value field = level & format.mask();
        word.set(word | field << at * format.bits);
      });
      words.store(item.index, cast(word, DType::u32));
    });
    return k.finish();
  }
};

/// One thread unpacks one word, of the row that its id names or else of every row in turn.
struct UnpackKernel {
  DType dtype;
  BlockFormat format;
  bool has_ids;
  /// Rows end inside a word.
  bool is_ragged;

  auto operator<=>(const UnpackKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.{}.{}.{}{}", has_ids ? "embedding" : "dequantize", name_of(dtype), format.key(),
                     is_ragged ? ".ragged" : "");
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), threads, target);
    const Memory output = k.output(dtype), ids = has_ids ? k.input(DType::i32) : Memory();
    BlockMatrix::Buffers buffers =
        declare_buffers(format, [&](DType stored, auto /*member*/) { return k.input(stored); });
    const WeightShape shape(k);
    if (format.scaling == tiles::Scaling::blocks) buffers.block_rows = shape.block_rows;
    const BlockMatrix weights(k, format, dtype, buffers, shape.columns);
    for_each_item(k, [&](const Item& item) {
      const Value row = ids ? cast(ids.load(item.row), DType::i64) : item.row;
      const Value not_negative = row >= 0, exists = not_negative && row < shape.rows;
      if (ids) k.require(exists, "embedding: an id lies outside the table's rows");
      const Value column = item.place * format.in_word(), values = weights.load(row, exists, column, format.in_word());
      if (!is_ragged) return output.store(item.index * format.in_word(), values);
      const Value inside = column + iota(k, format.in_word()) < shape.columns;
      output.store_vector(shape.start_of(item.row) + widened(column), values, inside, Alignment::element);
    });
    return k.finish();
  }
};

}  // namespace

void quantize(const ArrayData& weight, const QuantizedData& packed) {
  BlockFormat format = packed.format;
  format.aligned = true;  // These kernels are the same either way.
  const ArrayData &words = data_of(packed.words), &scales = data_of(packed.scales);
  std::vector<Buffer> buffers = {weight.from_first(), scales.buffer};
  if (format.affine) buffers.push_back(data_of(packed.extras).buffer);
  run_items(weight.gpu, SpanKernel{weight.dtype, format}, buffers, weight.shape, rows_of(scales.shape),
            scales.size(-1));
  buffers.insert(buffers.begin(), words.buffer);
  run_items(weight.gpu, PackKernel{weight.dtype, format}, buffers, weight.shape, rows_of(words.shape), words.size(-1));
}

Array dequantize_rows(std::string_view operation, const QuantizedData& weight, const Array& ids, const Shape& shape,
                      std::optional<DType> rounded_to) {
  const DType dtype = rounded_to.value_or(weight.dtype());
  const Gpu& gpu = data_of(weight.words).gpu;
  Array result = new_array(operation, gpu, dtype, shape);
  std::vector<Buffer> buffers = {data_of(result).buffer};
  const bool has_ids = ids.has_value();
  if (has_ids) buffers.push_back(data_of(ids).from_first());
  for (const Array* part : {&weight.words, &weight.scales, &weight.extras})
    if (part->has_value()) buffers.push_back(data_of(*part).from_first());
  const std::int64_t columns = weight.shape.back(), in_word = weight.format.in_word();
  run_items(gpu, UnpackKernel{dtype, weight.format, has_ids, columns % in_word != 0}, buffers, weight.shape,
            rows_of(shape), giz::ceil_div(columns, in_word), weight.block_rows);
  if (!weight.order.has_value()) return result;
  Array in_order = new_array(operation, gpu, dtype, shape);
  in_order.assign_at(-1, weight.order, result);
  return in_order;
}

}  // namespace giz::tensor
