// The Scaled handle, and the checks of its parts.
#include <algorithm>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/quantized/conversion.hpp"
#include "tensor/src/quantized/scaling.hpp"

namespace giz {
namespace tensor {
namespace {

BlockGrid checked_grid(std::string_view operation, const Argument& array, DType dtype, ScaleBlock block) {
  if (!is_float8(dtype) && dtype != DType::i8)
    throw_usage("{}: the values' dtype is {}, but must be f8_e4m3, f8_e5m2 or i8.", operation, name_of(dtype));
  if (std::min(block.rows, block.columns) < 0)
    throw_usage("{}: the block is {} by {}, but no side may be negative.", operation, block.rows, block.columns);
  array.expect_rank_at_least(1);
  const BlockGrid grid(array->shape, block);
  if (std::max(grid.columns, grid.matrices * grid.rows * grid.across) > longest_quantized_row)
    array.refuse("has the shape {}, but its columns, and its rows times their blocks, may be at most 2^30. Split it.",
                 array->shape.to_string());
  return grid;
}

Shape shape_of_scales(Shape values, const BlockGrid& grid) {
  if (values.size() > 1) values[values.size() - 2] = grid.down;
  return with_columns(values, grid.across);
}

std::vector<std::int64_t> without_ones(const Shape& shape) {
  std::vector<std::int64_t> sizes(shape.begin(), shape.end());
  std::erase(sizes, 1);
  return sizes;
}

Array new_padded(std::string_view operation, const Gpu& gpu, DType dtype, const Shape& shape) {
  const Shape padded = with_columns(shape, round_up(shape.back(), 32));
  return padded == shape ? new_array(operation, gpu, dtype, shape) : Array::full(gpu, dtype, padded, 0);
}

Array without_padding(const Array& padded, const Shape& shape) {
  const std::vector<std::int64_t> end(shape.begin(), shape.end());
  return padded.slice(std::vector<std::int64_t>(end.size()), end);
}

}  // namespace
}  // namespace tensor

using namespace tensor;

const ScaledData& detail::ScaledData::of(std::string_view operation, const Scaled& operand) {
  if (!operand) throw_usage("{}: the Scaled handle is empty or was moved from.", operation);
  return *operand.data_;
}

Scaled detail::ScaledData::to_handle() && {
  Scaled handle;
  handle.data_ = std::make_shared<const ScaledData>(std::move(*this));
  return handle;
}

QuantizedData detail::ScaledData::blocks() const {
  const BlockGrid grid(shape, block);
  const ArrayData& bytes = data_of(padded);
  const auto group = static_cast<int>(grid.across > 1 ? grid.block.columns : longest_quantized_row);
  QuantizedData view = {shape,
                        tiles::find_block_format(name_of(bytes.dtype), group).value_or(BlockFormat()),
                        dense_array(bytes.gpu, bytes.from_first(), DType::u32, {rows_of(shape), bytes.size(-1) / 4}),
                        scales,
                        {}};
  if (!scales.dense()) {
    view.block_rows = longest_quantized_row;
  } else if (grid.matrices == 1 || grid.rows % grid.block.rows == 0) {
    view.block_rows = grid.block.rows;
  } else {
    // No division finds a row's block behind short ones, so each row gets today's scales.
    const Array repeated = scales.reshape({grid.matrices, grid.down, 1, grid.across})
                               .broadcast_to({grid.matrices, grid.down, grid.block.rows, grid.across})
                               .reshape({grid.matrices, grid.down * grid.block.rows, grid.across});
    view.scales = repeated.slice({0, 0}, {grid.matrices, grid.rows}).contiguous();
  }
  return view;
}

Scaled::Scaled(const Array& values, const Array& scales, ScaleBlock block) {
  const Argument bytes("Scaled", "values", values), factors("Scaled", "scales", scales);
  const BlockGrid grid = checked_grid("Scaled", bytes, bytes->dtype, block);
  const Shape wanted = shape_of_scales(bytes->shape, grid);
  factors.expect_float();
  factors.expect_same_device(bytes);
  const bool is_one_for_all = factors->shape.elements() == 1 && grid.down * grid.across == 1;
  if (!is_one_for_all && without_ones(factors->shape) != without_ones(wanted)) factors.expect_shape(wanted);
  Array padded = values;
  if (!bytes->dense() || bytes->alignment() < widest_access || bytes->size(-1) % 32 != 0) {
    padded = new_padded("Scaled", bytes->gpu, bytes->dtype, bytes->shape);
    without_padding(padded, bytes->shape).assign(values);
  }
  const Array dense = scales.cast(DType::f32).contiguous();
  *this = ScaledData{block, padded, is_one_for_all ? dense.reshape({1}).broadcast_to(wanted) : dense.reshape(wanted),
                     bytes->shape}
              .to_handle();
}

Scaled Scaled::from(const Array& x, DType dtype, ScaleBlock block) {
  constexpr std::string_view operation = "Scaled::from";
  const Argument source(operation, "x", x);
  source.expect_float();
  const Shape& shape = source->shape;
  const BlockGrid grid = checked_grid(operation, source, dtype, block);
  const Array padded = new_padded(operation, source->gpu, dtype, shape);
  if (shape.elements() == 0)
    return ScaledData{block, padded, Array::full(source->gpu, DType::f32, shape_of_scales(shape, grid), 1), shape}
        .to_handle();
  const Array scales = new_array(operation, source->gpu, DType::f32, shape_of_scales(shape, grid));
  scale_blocks(x.contiguous(), grid, padded, scales);
  return ScaledData{block, padded, scales, shape}.to_handle();
}

Array Scaled::dequantize() const {
  const QuantizedData blocks = ScaledData::of("dequantize", *this).blocks();
  return dequantize_rows("dequantize", blocks, {}, blocks.shape);
}

Shape Scaled::shape() const { return ScaledData::of("shape", *this).shape; }
DType Scaled::dtype() const { return ScaledData::of("dtype", *this).padded.dtype(); }
ScaleBlock Scaled::block() const { return ScaledData::of("block", *this).block; }
Array Scaled::scales() const { return ScaledData::of("scales", *this).scales; }

Array Scaled::values() const {
  const ScaledData& data = ScaledData::of("values", *this);
  return without_padding(data.padded, data.shape);
}

Array embedding(const Scaled& table, const Array& ids) {
  return look_up_rows(ScaledData::of("embedding", table).blocks(), ids);
}

}  // namespace giz
