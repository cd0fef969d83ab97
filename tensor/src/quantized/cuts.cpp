// Some rows or columns of a packed weight, as a weight of their own.
#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz {
namespace tensor {
namespace {

/// The last two axes, counted from the end.
enum class CutAxis : std::uint8_t { columns = 1, rows = 2 };

struct Cut {
  std::string_view operation;
  CutAxis axis;
  std::int64_t begin, end;

  [[nodiscard]] std::size_t axis_in(const Shape& shape) const { return shape.size() - static_cast<std::size_t>(axis); }

  /// `step` elements along the axis are packed together.
  void check(const Shape& shape, std::int64_t step) const {
    const std::string_view what = axis == CutAxis::rows ? "rows" : "columns";
    const std::int64_t size = shape[axis_in(shape)];
    if (begin < 0 || begin >= end || end > size)
      throw_usage("{}: `begin` is {} and `end` {}, but they must span some of the {} {}.", operation, begin, end, size,
                  what);
    if (begin % step != 0 || (end % step != 0 && end != size))
      throw_usage("{}: the {} from {} up to {} are not whole groups of {}.", operation, what, begin, end, step);
  }

  [[nodiscard]] Array view(const Array& array, std::int64_t from, std::int64_t to) const {
    const Shape shape = array.shape();
    std::vector<std::int64_t> first(shape.size()), last(shape.begin(), shape.end());
    first[axis_in(shape)] = from;
    last[axis_in(shape)] = to;
    return array.slice(first, last);
  }

  /// A view would keep the whole in memory.
  [[nodiscard]] Array copy(const Array& array, std::int64_t from, std::int64_t to) const {
    return make_array(dense_copy(operation, data_of(view(array, from, to))));
  }
};

/// Every part of a weight is dense, with as much for each row.
Array part_by_rows(const QuantizedData& weight, const Array& part) {
  const std::int64_t pitch = part.shape().elements() / std::max<std::int64_t>(rows_of(weight.shape), 1);
  return part.reshape(with_columns(weight.shape, pitch));
}

Array cut_words(const QuantizedData& weight, const Cut& cut) {
  const BlockFormat& format = weight.format;
  const Array words = part_by_rows(weight, weight.words);
  const std::int64_t in_word = format.in_word(), columns = cut.end - cut.begin;
  if (format.high_bits == 0) return cut.copy(words, cut.begin / in_word, cut.end / in_word);
  const Array kept = Array::full(words.gpu(), DType::u32, with_columns(weight.shape, format.words_in_row(columns)), 0);
  const std::int64_t low = columns / in_word, high = columns * format.high_bits / 32;
  const std::int64_t first_high = weight.shape.back() / in_word + cut.begin * format.high_bits / 32;
  cut.view(kept, 0, low).assign(cut.view(words, cut.begin / in_word, cut.end / in_word));
  cut.view(kept, low, low + high).assign(cut.view(words, first_high, first_high + high));
  return kept;
}

Scaled cut_scaled(const Scaled& weight, const Cut& cut) {
  static_cast<void>(ScaledData::of(cut.operation, weight));
  const Shape shape = weight.shape();
  if (shape.size() < 2)
    throw_usage("{}: `w` has the shape {}, but must have rank 2 or more.", cut.operation, shape.to_string());
  const ScaleBlock block = weight.block();
  const std::int64_t side = cut.axis == CutAxis::rows ? block.rows : block.columns;
  const bool is_one_block = side == 0 || side >= shape[cut.axis_in(shape)];
  cut.check(shape, is_one_block ? 1 : side);
  const Array scales = is_one_block ? cut.copy(weight.scales(), 0, 1)
                                    : cut.copy(weight.scales(), cut.begin / side, ceil_div(cut.end, side));
  return {cut.copy(weight.values(), cut.begin, cut.end), scales, block};
}

}  // namespace
}  // namespace tensor

using namespace tensor;

Quantized copy_of_rows(const Quantized& w, std::int64_t begin, std::int64_t end) {
  const Cut cut = {"copy_of_rows", CutAxis::rows, begin, end};
  const QuantizedData& whole = QuantizedData::of(cut.operation, w);
  cut.check(whole.shape, 1);
  QuantizedData kept = whole;
  kept.shape[cut.axis_in(whole.shape)] = end - begin;
  for (Array* const part : {&kept.words, &kept.scales, &kept.extras})
    if (part->has_value()) *part = cut.copy(part_by_rows(whole, *part), begin, end);
  return std::move(kept).to_handle();
}

Quantized copy_of_columns(const Quantized& w, std::int64_t begin, std::int64_t end) {
  const Cut cut = {"copy_of_columns", CutAxis::columns, begin, end};
  const QuantizedData& whole = QuantizedData::of(cut.operation, w);
  if (whole.order.has_value())
    throw_usage("copy_of_columns: GPTQ's desc_act has scattered each group over the whole row.");
  const BlockFormat& format = whole.format;
  const std::int64_t span = format.scale_span(), spans = ceil_div(whole.shape.back(), span);
  const bool may_be_short = !format.is_named() || format.scaling == tiles::Scaling::zero_points;
  cut.check(whole.shape, std::lcm<std::int64_t>(spans == 1 && may_be_short ? 1 : span, format.in_word()));

  QuantizedData kept = whole;
  kept.shape = with_columns(whole.shape, end - begin);
  kept.format.aligned = (end - begin) % 32 == 0;
  kept.words = cut_words(whole, cut);
  for (Array* const part : {&kept.scales, &kept.extras}) {
    if (!part->has_value()) continue;
    const Array rows = part_by_rows(whole, *part);
    const std::int64_t in_span = rows.shape().back() / spans;
    *part = cut.copy(rows, begin / span * in_span, ceil_div(end, span) * in_span);
  }
  return std::move(kept).to_handle();
}

Scaled copy_of_rows(const Scaled& w, std::int64_t begin, std::int64_t end) {
  return cut_scaled(w, {"copy_of_rows", CutAxis::rows, begin, end});
}

Scaled copy_of_columns(const Scaled& w, std::int64_t begin, std::int64_t end) {
  return cut_scaled(w, {"copy_of_columns", CutAxis::columns, begin, end});
}

}  // namespace giz
