// linear: checking its arguments, and bringing each kind of operand to one form.
#include <cmath>

#include "tensor/src/indexed/move.hpp"
#include "tensor/src/product/arguments.hpp"
#include "tensor/src/product/options.hpp"
#include "tensor/src/product/routes.hpp"
#include "tensor/src/quantized/conversion.hpp"

namespace giz {
namespace tensor::product {
namespace {

/// A weight of any kind.
struct Weight {
  Shape shape;
  /// As one matrix, or as one for each expert.
  Matrices matrices;
  /// One of its arrays, which tells its device.
  Array part;
};

Weight dense_weight(const Array& array) {
  const Argument w("linear", "w", array);
  w.expect_rank_at_least(2);
  Weight weight = {w->shape, matrices_of(*w, -2, -1), array};
  weight.matrices.batch_strides[0] = w->rank() > 2 ? w->stride(0) : 0;
  return weight;
}

/// Its elements are read as `dtype`.
Weight packed_weight(const QuantizedData& packed, DType dtype) {
  const Shape& shape = packed.shape;
  Weight weight = {
      shape, {.k = shape.back(), .row_stride = 1, .k_stride = 1, .packed = &packed, .dtype = dtype}, packed.words};
  weight.matrices.batch_strides[0] = shape.size() > 2 ? shape[1] : 0;
  return weight;
}

void check_weight(const Shape& x, const Shape& w, const Linear& options) {
  if (w.size() != (options.experts ? 3 : 2)) {
    throw_usage("linear: `w` has the shape {}, but must have rank 2, or rank 3 with `experts`.", w.to_string());
  }
  if (w.back() != x.back()) {
    throw_usage(
        "linear: `w` has the shape {}, but `x` has the shape {}: it must be [out, {}]. For [in, out], use matmul.",
        w.to_string(), x.to_string(), x.back());
  }
  if (const std::int64_t rows = w[w.size() - 2]; options.gated && rows % 2 != 0)
    throw_usage("linear: `w` has {} rows, but `gated` needs two equal halves.", rows);
}

/// The axes of the result before its last.
Shape rows_of_result(const Argument& x, const Shape& w, const std::optional<Array>& experts) {
  const Shape rows = leading(x->shape, 1);
  if (!experts) return rows;
  const Argument ids("linear", "experts", *experts);
  ids.expect_integer();
  ids.expect_same_device(x);
  ids.expect_rank_at_least(1);
  if (ids->rank() == Shape::max_rank) ids.refuse("has rank {}, so the result would have too many axes.", ids->rank());
  if (rows != ids->shape && rows != leading(ids->shape, 1)) {
    ids.refuse("has the shape {}, but `x` has the shape {}: for [..., P] it must be [..., in] or [..., P, in].",
               ids->shape.to_string(), x->shape.to_string());
  }
  if (w[0] < 1 || w[0] > most_experts)
    throw_usage("linear: `w` has {} experts, but must have from 1 to {}.", w[0], most_experts);
  return ids->shape;
}

constexpr std::int64_t least_k_to_overflow = 1 << 17;

/// Scales that change along K go to the mainloop, and the others to the epilogue.
void set_scales(Problem& problem) {
  constexpr std::int64_t wide_block = tiles::Promotion::span;
  const auto group = [](const QuantizedData& each) {
    return each.format.group < each.shape.back() ? each.format.group : 0;
  };
  Promoting promoting = {group(*problem.left.scaled)};
  problem.epilogue.scales_rows = promoting.left_group == 0;
  if (problem.right.packed != nullptr) {
    problem.promoting = promoting;
    return;
  }
  const QuantizedData& right = *problem.right.scaled;
  promoting.right_group = group(right);
  problem.epilogue.scales_columns = promoting.right_group == 0;
  const bool is_one_matrix = rows_of(right.shape) == problem.sizes.n;
  if (promoting.right_group != 0 && right.block_rows % wide_block == 0 &&
      (is_one_matrix || problem.sizes.n % wide_block == 0))
    promoting.right_rows = wide_block;
  const bool has_short_sums = is_float(problem.left.dtype)
                                  ? problem.plain_spec().unit(problem.gpu.target())->sum_fraction_bits != 0
                                  : problem.sizes.k >= least_k_to_overflow;
  if (has_short_sums || promoting != Promoting()) problem.promoting = promoting;
}

void set_experts(Problem& problem, const Array& ids, std::int64_t count) {
  const std::int64_t picks = problem.sizes.m;
  problem.experts = {data_of(narrow_indices(ids).contiguous()).from_first(), count, picks / problem.left.rows};
  problem.right.batch_sizes[0] = count;
  // Most experts get no more than this, if the picks fall by chance.
  const double mean = static_cast<double>(picks) / static_cast<double>(count);
  problem.by_shape.m = std::min(static_cast<std::int64_t>(std::ceil(mean + 1.5 * std::sqrt(mean))), picks);
  problem.by_shape.batches = std::min(picks, count);
}

/// `scaled` has the scales of an 8-bit `x`.
Array multiply_by_weight(const Array& x_array, const Weight& w, const Linear& options,
                         const QuantizedData* scaled = nullptr) {
  const Argument x("linear", "x", x_array);
  if (scaled == nullptr) x.expect_float();
  x.expect_rank_at_least(1);
  x.expect_same_device(Argument("linear", "w", w.part));
  expect_same_width("linear", "w", w.matrices.packed != nullptr ? w.matrices.packed->dtype() : w.matrices.dtype, x);
  check_weight(x->shape, w.shape, options);
  const std::int64_t columns = w.shape[w.shape.size() - 2] / (options.gated ? 2 : 1);
  const Shape shape = followed_by(rows_of_result(x, w.shape, options.experts), {columns});
  check_options("linear", x, leading(w.shape, 1), options, shape);

  const Sizes sizes = {1, rows_of(shape), columns, w.shape.back()};
  Problem problem = {.gpu = x->gpu,
                     .sizes = sizes,
                     .by_shape = sizes,
                     .left = {.dtype = x->dtype},
                     .right = w.matrices,
                     .right_kind = RightKind::weight};
  set_epilogue("linear", problem, options);
  Array result = new_array("linear", x->gpu, problem.epilogue.result, shape);
  if (shape.elements() == 0) return result;
  // Experts' slabs are counted as if they were full.
  check_sizes("linear", {1, options.experts ? 2 * sizes.m : sizes.m, rows_of(w.shape), sizes.k});

  Array rows = as_rows(x_array);
  if (const QuantizedData* packed = problem.right.packed; packed != nullptr && packed->order.has_value())
    rows = rows.take_along(packed->order.reshape({1, -1}), 1);
  problem.left = matrices_of(data_of(rows), 0, 1);
  problem.left.scaled = scaled;
  problem.right.rows = columns;
  problem.right.batch_sizes[1] = problem.epilogue.matrices;
  problem.right.batch_strides[1] = columns * problem.right.row_stride;
  if (scaled != nullptr) set_scales(problem);
  if (options.experts) set_experts(problem, *options.experts, w.shape[0]);
  add_inputs(problem, options, shape);
  run(std::move(problem), data_of(result).buffer);
  return result;
}

Linear with_dtype(Linear options) {
  options.dtype = options.dtype.value_or(DType::bf16);
  return options;
}

/// For a product that no 8-bit unit takes. bf16 has the range of f32 and the speed of a unit, so a result of bf16 gets
/// such operands, unless the weight is stored with more bits.
bool rounds_to_bf16(const Gpu& gpu, const Linear& options, DType weight = DType::bf16) {
  const Target& target = gpu.target();
  return options.dtype == DType::bf16 && weight == DType::bf16 && !gpu.exact() &&
         (tiles::find_unit(target, DType::bf16) != nullptr || tiles::simd_unit(target, DType::bf16) != nullptr);
}

Array dequantized(const Scaled& operand, const Linear& options, DType weight = DType::bf16) {
  const ScaledData& x = ScaledData::of("linear", operand);
  const bool rounds = rounds_to_bf16(data_of(x.padded).gpu, options, weight);
  return dequantize_rows("linear", x.blocks(), {}, x.shape, rounds ? DType::bf16 : DType::f32);
}

bool suits_8_bit_unit(const ScaledData& x, const ScaledData& w) {
  const Gpu& gpu = data_of(x.padded).gpu;
  const auto has_one_span = [](const ScaledData& each) { return each.block.columns >= each.shape.back(); };
  const auto has_whole_spans = [&](const ScaledData& each) {
    return has_one_span(each) || each.block.columns % tiles::Promotion::span == 0;
  };
  if (gpu.exact() || x.shape.back() == 0) return false;
  // A processor's unit keeps its integer sums to the end.
  if (x.padded.dtype() == w.padded.dtype() && tiles::simd_unit(gpu.target(), x.padded.dtype()) != nullptr)
    return has_one_span(x) && has_one_span(w) && x.padded.shape().back() < least_k_to_overflow;
  return has_whole_spans(x) && has_whole_spans(w) &&
         tiles::find_unit(gpu.target(), x.padded.dtype(), w.padded.dtype()) != nullptr;
}

/// Scales for every few bytes keep a processor's vectors busier than its tiles are with bf16, but for a few rows.
bool outruns_bytes(const Gpu& gpu, const ScaledData& x, const Linear& options) {
  constexpr int most_byte_rows = 32;
  return has_simd_tiles(gpu.target()) && rounds_to_bf16(gpu, options) && rows_of(x.shape) > most_byte_rows &&
         !options.experts && !gpu.batch_invariant();
}

/// With a packed weight: by a processor's dot products of bytes, or else with a dequantized x.
Array multiply_by_packed(const Scaled& x, const QuantizedData& w, const Linear& options) {
  const ScaledData& left = ScaledData::of("linear", x);
  const Gpu& gpu = data_of(left.padded).gpu;
  const std::int64_t k = left.shape.back();
  const bool has_whole_spans = k > 0 && k % tiles::simd_byte_span == 0 &&
                               (left.block.columns >= k || left.block.columns % tiles::simd_byte_span == 0);
  if (has_whole_spans && !gpu.exact() && !w.order.has_value() && !outruns_bytes(gpu, left, options) &&
      simd_bytes_family.suits(gpu.target(), {.dtype = left.padded.dtype(), .format = w.format})) {
    const QuantizedData blocks = left.blocks();
    return multiply_by_weight(left.padded, packed_weight(w, DType::i8), options, &blocks);
  }
  const Array values = dequantized(x, options);
  return multiply_by_weight(values, packed_weight(w, values.dtype()), options);
}

}  // namespace
}  // namespace tensor::product

using namespace tensor;
using namespace tensor::product;

Array linear(const Array& x, const Array& w, const Linear& options) {
  Argument("linear", "x", x).expect_float();
  if (const Argument weight("linear", "w", w); !is_float8(weight->dtype)) weight.expect_float();
  return multiply_by_weight(x, dense_weight(w), options);
}

Array linear(const Array& x, const Quantized& w, const Linear& options) {
  const DType dtype = Argument("linear", "x", x)->dtype;
  return multiply_by_weight(x, packed_weight(QuantizedData::of("linear", w), dtype), options);
}

Array linear(const Array& x, const Scaled& w, const Linear& options) {
  const DType dtype = Argument("linear", "x", x)->dtype;
  return multiply_by_weight(x, packed_weight(ScaledData::of("linear", w).blocks(), dtype), options);
}

Array linear(const Scaled& x, const Scaled& w, const Linear& options) {
  const ScaledData &left = ScaledData::of("linear", x), &right = ScaledData::of("linear", w);
  const Linear own = with_dtype(options);
  if (!suits_8_bit_unit(left, right)) return multiply_by_packed(x, right.blocks(), own);
  check_weight(left.shape, right.shape, own);
  const QuantizedData left_blocks = left.blocks(), right_blocks = right.blocks();
  Weight weight = dense_weight(right.padded);
  weight.matrices.scaled = &right_blocks;
  return multiply_by_weight(left.padded, weight, own, &left_blocks);
}

Array linear(const Scaled& x, const Array& w, const Linear& options) {
  const Linear own = with_dtype(options);
  return linear(dequantized(x, own, Argument("linear", "w", w)->dtype), w, own);
}

Array linear(const Scaled& x, const Quantized& w, const Linear& options) {
  return multiply_by_packed(x, QuantizedData::of("linear", w), with_dtype(options));
}

}  // namespace giz
