// The tensors of MLX, GPTQ, AWQ and fp8 checkpoints, checked and brought into the layout of the tile layer's formats.
#include <giz/array/packed_files.hpp>

#include <algorithm>
#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/files/file.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz {
namespace tensor {
namespace {

/// The tensors of one layer.
class StoredLayer {
 public:
  StoredLayer(std::string_view operation, const SafeTensors& model, std::string_view layer)
      : operation_(operation), model_(model), layer_(layer) {}

  [[nodiscard]] std::string name(std::string_view part) const { return formatted("{}.{}", layer_, part); }
  [[nodiscard]] bool has(std::string_view part) const { return std::ranges::binary_search(model_.names(), name(part)); }
  [[nodiscard]] Tensor read(std::string_view part) const { return model_.tensor(name(part)); }

  [[noreturn]] void refuse(std::string_view part, std::string_view problem) const {
    const TensorInfo info = model_.info(name(part));
    refuse_file(info.file, "the tensor \"{}\" is {} {}, but for {} it must {}.", name(part), name_of(info.dtype),
                info.shape.to_string(), operation_, problem);
  }

  /// That of a matrix of 32-bit words.
  [[nodiscard]] Shape shape_of_words(std::string_view part) const {
    const TensorInfo info = model_.info(name(part));
    const bool is_words = info.dtype == DType::i32 || info.dtype == DType::u32;
    if (!is_words || info.shape.size() != 2 || std::ranges::max(info.shape) > longest_quantized_row / 8)
      refuse(part, "be a matrix of 32-bit integers, with sides up to 2^27");
    return info.shape;
  }

  void expect_shape(std::string_view part, const Shape& shape) const {
    if (model_.info(name(part)).shape != shape)
      refuse(part, formatted("have the shape {}. Take the options from the model's config.json", shape.to_string()));
  }

  void expect_floats(std::string_view part, const Shape& shape) const {
    const DType dtype = model_.info(name(part)).dtype;
    if (dtype != DType::f16 && dtype != DType::bf16 && dtype != DType::f32) refuse(part, "be f16, bf16 or f32");
    expect_shape(part, shape);
  }

 private:
  std::string_view operation_;
  const SafeTensors& model_;
  std::string_view layer_;
};

/// A matrix of words, each with several fields.
class StoredFields {
 public:
  StoredFields(const Tensor& words, int bits)
      : bits_(bits), pitch_(words.shape()[1]), words_(static_cast<std::size_t>(words.shape().elements())) {
    std::ranges::copy(words.bytes(), std::as_writable_bytes(std::span(words_)).begin());
  }

  [[nodiscard]] std::uint32_t at(std::int64_t row, std::int64_t word, std::int64_t field) const {
    return words_[row * pitch_ + word] >> field * bits_ & ((1U << bits_) - 1);
  }

 private:
  int bits_;
  std::int64_t pitch_;
  std::vector<std::uint32_t> words_;
};

void expect_bits(std::string_view operation, int bits) {
  if (bits != 4 && bits != 8) throw_usage("{}: `bits` is {}, but must be 4 or 8.", operation, bits);
}

/// Checks what GPTQ and AWQ have in common, for a weight of that `shape`.
BlockFormat zero_point_format(std::string_view operation, const StoredLayer& layer, const Shape& shape, int bits,
                              int group) {
  if (group == -1) group = static_cast<int>(std::max<std::int64_t>(shape[1], 1));
  if (group < 1 || group > longest_quantized_row)
    throw_usage("{}: `group` is {}, but must be from 1 to 2^30, or -1 for a whole row.", operation, group);
  const std::int64_t groups = ceil_div(shape[1], group);
  layer.expect_floats("scales", {groups, shape[0]});
  static_cast<void>(layer.shape_of_words("qzeros"));
  layer.expect_shape("qzeros", {groups, ceil_div(shape[0], 32 / bits)});
  return tiles::find_block_format(bits == 4 ? "uint4" : "uint8", group, shape[1] % 32 == 0).value_or(BlockFormat());
}

/// A new [rows, columns] of `element(row, column)`. The file has it transposed, so a band of rows goes along together.
template <class T, class F>
Array transposed_on(const Gpu& gpu, DType dtype, std::int64_t rows, std::int64_t columns, const F& element) {
  constexpr std::int64_t band = 16;
  std::vector<T> all(rows * columns);
  for (std::int64_t first = 0; first < rows; first += band)
    for (std::int64_t column = 0; column < columns; ++column)
      for (std::int64_t row = first; row < std::min(first + band, rows); ++row)
        all[row * columns + column] = static_cast<T>(element(row, column));
  return dense_array(gpu, gpu.upload_bytes(std::as_bytes(std::span(all))), dtype, {rows, columns});
}

/// From `level(row, column)` and `zero(row, group)`.
template <class Level, class Zero>
QuantizedData with_zero_points(const Gpu& gpu, const StoredLayer& layer, const Shape& shape, const BlockFormat& format,
                               const Level& level, const Zero& zero) {
  const std::int64_t rows = shape[0], groups = ceil_div(shape[1], format.group);
  const auto word = [&, in_word = format.in_word()](std::int64_t row, std::int64_t place) {
    std::uint32_t fields = 0;
    for (int at = 0; at < in_word; ++at) fields |= level(row, place * in_word + at) << at * format.bits;
    return fields;
  };
  const std::vector<float> scales = layer.read("scales").floats();
  const auto scale = [&](std::int64_t row, std::int64_t group) { return scales[group * rows + row]; };
  return {shape, format, transposed_on<std::uint32_t>(gpu, DType::u32, rows, format.words_in_row(shape[1]), word),
          transposed_on<float>(gpu, DType::f32, rows, groups, scale),
          transposed_on<std::uint8_t>(gpu, DType::u8, rows, groups, zero)};
}

/// The columns, sorted by their groups.
std::vector<std::int32_t> order_of_columns(const StoredLayer& layer, std::int64_t columns, int group) {
  std::vector<std::int32_t> order(columns);
  std::iota(order.begin(), order.end(), 0);
  if (!layer.has("g_idx")) return order;
  layer.expect_shape("g_idx", {columns});
  const std::vector<std::int64_t> groups = layer.read("g_idx").ints();
  std::ranges::sort(order, {}, [&](std::int32_t column) { return std::pair(groups[column], column); });
  for (std::int64_t at = 0; at < columns; ++at)
    if (groups[order[at]] != at / group)
      layer.refuse("g_idx", formatted("give each group but the last {} columns", group));
  return order;
}

}  // namespace
}  // namespace tensor

using namespace tensor;

Quantized load_mlx(const SafeTensors& model, const Gpu& gpu, std::string_view layer, const Quantization& quantization) {
  constexpr std::string_view operation = "load_mlx";
  expect_device(operation, gpu);
  expect_bits(operation, quantization.bits);
  if (quantization.group < 1 || !quantization.affine)
    throw_usage("load_mlx: `group` must be 1 or more, and `affine` true. They are {} and {}.", quantization.group,
                quantization.affine);
  const StoredLayer stored(operation, model, layer);
  const Shape words = stored.shape_of_words("weight"), shape = {words[0], words[1] * 32 / quantization.bits};
  const std::vector<std::string> names = {stored.name("weight"), stored.name("scales"), stored.name("biases")};
  if (model.info(names[1]).dtype == DType::u8)
    stored.refuse("scales", "be floats: the modes mxfp4, mxfp8 and nvfp4 are not read");
  for (const char* part : {"scales", "biases"})
    stored.expect_floats(part, {shape[0], ceil_div(shape[1], quantization.group)});
  if (model.info(names[2]).dtype != model.info(names[1]).dtype) stored.refuse("biases", "have the dtype of the scales");
  const std::map<std::string, Array> parts = model.load(gpu, names);
  return {shape, quantization, dense_array(gpu, data_of(parts.at(names[0])).buffer, DType::u32, words),
          parts.at(names[1]), parts.at(names[2])};
}

Scaled load_fp8(const SafeTensors& model, const Gpu& gpu, std::string_view layer, ScaleBlock block) {
  expect_device("load_fp8", gpu);
  if (std::min(block.rows, block.columns) < 1)
    throw_usage("load_fp8: the block is {} by {}, but must be at least 1 by 1.", block.rows, block.columns);
  const StoredLayer stored("load_fp8", model, layer);
  const TensorInfo weight = model.info(stored.name("weight"));
  if ((!is_float8(weight.dtype) && weight.dtype != DType::i8) || weight.shape.size() != 2)
    stored.refuse("weight", "be a matrix of 8-bit floats or of i8");
  if (stored.has("weight_zero_point") &&
      std::ranges::any_of(stored.read("weight_zero_point").floats(), std::identity()))
    stored.refuse("weight_zero_point", "be zeros");
  const std::string_view part = stored.has("weight_scale_inv") ? "weight_scale_inv" : "weight_scale";
  Shape scales = model.info(stored.name(part)).shape;
  if (scales.elements() == 1) {
    block = {0, 0};
  } else if (scales == Shape{weight.shape[0]} || scales == Shape{weight.shape[0], 1}) {
    block = {1, 0};
  } else {
    scales = {ceil_div(weight.shape[0], block.rows), ceil_div(weight.shape[1], block.columns)};
  }
  stored.expect_floats(part, scales);
  const std::map<std::string, Array> parts = model.load(gpu, {stored.name("weight"), stored.name(part)});
  return {parts.at(stored.name("weight")), parts.at(stored.name(part)), block};
}

Quantized load_gptq(const SafeTensors& model, const Gpu& gpu, std::string_view layer, const Gptq& options) {
  constexpr std::string_view operation = "load_gptq";
  expect_device(operation, gpu);
  expect_bits(operation, options.bits);
  const StoredLayer stored(operation, model, layer);
  const int in_word = 32 / options.bits;
  const Shape words = stored.shape_of_words("qweight"), shape = {words[1], words[0] * in_word};
  const BlockFormat format = zero_point_format(operation, stored, shape, options.bits, options.group);
  const std::vector<std::int32_t> order = order_of_columns(stored, shape[1], format.group);
  const StoredFields levels(stored.read("qweight"), options.bits), zeros(stored.read("qzeros"), options.bits);

  const auto level = [&, shift = options.bits == 4 ? 3 : 2](std::int64_t row, std::int64_t column) {
    return levels.at(order[column] >> shift, row, order[column] & (in_word - 1));
  };
  const auto zero = [&](std::int64_t row, std::int64_t group) {
    return (zeros.at(group, row / in_word, row % in_word) + (options.v2 ? 0 : 1)) & format.mask();
  };
  QuantizedData weight = with_zero_points(gpu, stored, shape, format, level, zero);
  if (!std::ranges::is_sorted(order)) weight.order = Tensor::from_ints(order).on(gpu);
  return std::move(weight).to_handle();
}

Quantized load_awq(const SafeTensors& model, const Gpu& gpu, std::string_view layer, const Awq& options) {
  constexpr std::string_view operation = "load_awq";
  constexpr int bits = 4, in_word = 8;
  expect_device(operation, gpu);
  const StoredLayer stored(operation, model, layer);
  const Shape words = stored.shape_of_words("qweight"), shape = {words[1] * in_word, words[0]};
  if (shape[1] % in_word != 0) stored.refuse("qweight", "have a multiple of 8 rows");
  const BlockFormat format = zero_point_format(operation, stored, shape, bits, options.group);
  // A word has the even ones of eight outputs, and then the odd ones.
  const auto reading = [&](std::string_view part) {
    return [fields = StoredFields(stored.read(part), bits)](std::int64_t row, std::int64_t along) {
      return fields.at(along, row >> 3, (row & 1) * 4 + (row >> 1 & 3));
    };
  };
  return with_zero_points(gpu, stored, shape, format, reading("qweight"), reading("qzeros")).to_handle();
}

}  // namespace giz
