// The arguments of sdpa: checking them, and bringing them to the form that its kernels read.
#include <giz/array/attention.hpp>

#include <cmath>
#include <numbers>

#include "core/src/library.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/attention/cache_arguments.hpp"
#include "tensor/src/attention/problem.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/items.hpp"

namespace giz {
namespace tensor::attention {
namespace {

void check_operands(const Argument& q, const Argument& k, const Argument& v) {
  q.expect_float_up_to_f32();
  expect_cache_dtypes(k, v, q);
  for (const Argument* operand : {&q, &k, &v}) operand->expect_rank(4);
  if (v->size(0) != k->size(0) || v->size(1) != k->size(1) || v->size(2) != k->size(2))
    v.refuse("has the shape {} but `k` has {}. They must be the same but for D.", v->shape.to_string(),
             k->shape.to_string());
  if (k->size(1) == 0 ? q->size(1) != 0 : q->size(1) % k->size(1) != 0)
    k.refuse("has {} heads, which do not divide the {} of `q`. Heads are axis 1, as in [B, H, L, D].", k->size(1),
             q->size(1));
  for (const auto& [operand, most] : {std::pair(&q, most_key_columns), std::pair(&v, most_value_columns)})
    if ((*operand)->size(3) > most)
      operand->refuse("has heads of {} elements, but the most is {}. Use matmul and softmax for larger ones.",
                      (*operand)->size(3), most);
  if (q->size(1) > longest_axis) q.refuse("has {} heads, but the most is 2^30.", q->size(1));
  if (k->size(2) > longest_axis) k.refuse("has {} keys, but the most is 2^30.", k->size(2));
  if (q->size(1) != 0 && q->size(2) > longest_axis / (q->size(1) / k->size(1)))
    q.refuse("has the shape {}, with more than 2^30 queries for a head of `k`. Pass them in parts.",
             q->shape.to_string());
}

/// Fills in where the queries and keys lie, and the sizes.
void read_layout(Problem& problem, const Argument& q, const Argument& k, const Attention& options) {
  const Extents queries = checked_extents("sdpa", true, options.query_lengths, options.query_offsets, q, q->size(0));
  const std::int64_t batches = queries.batches;
  if (batches > longest_axis) q.refuse("has {} batches, but the most is 2^30.", batches);
  if (options.pages && options.key_offsets) throw_usage("sdpa: `pages` go with `key_lengths`, and not `key_offsets`.");
  const Extents keys = checked_extents("sdpa", false, options.key_lengths, options.key_offsets, k, batches);
  if (keys.batches != batches)
    throw_usage("sdpa: `key_offsets` are for {} batches, but the queries have {}.", keys.batches, batches);
  if (k->size(3) != q->size(3) || (!options.pages && !options.key_offsets && k->size(0) != batches))
    k.refuse("has the shape {} but `q` has {}, for {} batches. As [B, H, L, D], they must agree in B and D.",
             k->shape.to_string(), q->shape.to_string(), batches);
  problem.variant.queries = queries.kind;
  problem.variant.keys = keys.kind;
  problem.query_extents = queries.numbers;
  problem.key_extents = keys.numbers;

  Sizes& sizes = problem.sizes;
  sizes = {.batches = batches, .heads = q->size(1), .key_heads = k->size(1), .queries = q->size(2), .keys = k->size(2)};
  if (options.pages) {
    constexpr int long_run = 16;
    problem.pages = checked_pages("sdpa", *options.pages, k, batches);
    problem.variant.page_run = k->size(2) % long_run == 0 ? long_run : 1;
    sizes.keys *= data_of(problem.pages).size(1);
  }
  sizes.usual_queries = options.query_offsets ? ceil_div(sizes.queries, batches) : sizes.queries;
  sizes.usual_keys = options.key_offsets ? ceil_div(sizes.keys, batches) : sizes.keys;
  sizes.batch_invariant = q->gpu.batch_invariant();
}

Shape shape_of_scores(const Sizes& sizes) { return {sizes.batches, sizes.heads, sizes.queries, sizes.keys}; }

void check_visibility(const Argument& q, const Sizes& sizes, const Attention& options) {
  if (options.window && *options.window < 1)
    throw_usage("sdpa: `window` is {}, but must be at least 1. Leave it out to see all keys.", *options.window);
  if (options.mask) {
    const Argument mask("sdpa", "mask", *options.mask);
    mask.expect_same_device(q);
    if (mask->dtype != DType::boolean && mask->dtype != q->dtype)
      mask.refuse("is {}, but must be boolean, or {} like `q`. Convert it first with cast.", name_of(mask->dtype),
                  name_of(q->dtype));
    mask.expect_broadcasts_to(shape_of_scores(sizes));
  }
  if (options.blocks) {
    const Argument words("sdpa", "blocks", options.blocks->words());
    words.expect_same_device(q);
    const Shape &shape = options.blocks->shape(), scores = shape_of_scores(sizes);
    if (shape[3] != sizes.keys || broadcast_together(shape, scores) != scores)
      words.refuse("has the shape {}, but the scores have {}. Only its first three axes broadcast.", shape.to_string(),
                   scores.to_string());
  }
}

void read_scores(Problem& problem, const Argument& q, const Argument& k, const Attention& options) {
  Variant& variant = problem.variant;
  if (options.scale && !std::isfinite(*options.scale))
    throw_usage("sdpa: `scale` is {}, but must be finite. Leave it out for 1 / sqrt(D).", *options.scale);
  problem.scale = options.scale.value_or(static_cast<float>(1 / std::sqrt(std::max<std::int64_t>(q->size(3), 1))));
  if (options.soft_cap && !(*options.soft_cap > 0 && std::isnormal(*options.soft_cap)))
    throw_usage("sdpa: `soft_cap` is {}, but must be positive and finite. Leave it out for none.", *options.soft_cap);
  problem.soft_cap = options.soft_cap.value_or(1);
  variant.has_soft_cap = options.soft_cap.has_value();
  problem.key_scales = checked_scales("sdpa", "key_scales", options.key_scales, k);
  problem.value_scales = checked_scales("sdpa", "value_scales", options.value_scales, k);
  variant.has_key_scales = options.key_scales.has_value();
  variant.has_value_scales = options.value_scales.has_value();
  if (options.sinks) {
    const Argument sinks("sdpa", "sinks", *options.sinks);
    sinks.expect_same_device(q);
    if (sinks->dtype != DType::f32) sinks.expect_same_dtype(q);
    sinks.expect_shape({q->size(1)});
    problem.sinks = *options.sinks;
    variant.sink_dtype = sinks->dtype;
  }
  if (options.score) {
    problem.score = trace_index_function("sdpa", "score_with", q->gpu, *options.score, 1, options.score_with);
    variant.score = problem.score.bound.expression;
    variant.looks_up_keys = looks_up_by(*variant.score, place_indices);
    if (!is_float(variant.score->result()))
      throw_usage("sdpa: `score` gives {}, but must give a float. To hide keys, use `blocks`.",
                  name_of(variant.score->result()));
  } else if (!options.score_with.empty()) {
    throw_usage("sdpa: `score_with` has arrays, but there is no `score` to read them.");
  }
  variant.has_bias = options.mask && data_of(*options.mask).dtype != DType::boolean;
  const float rate = options.soft_cap.value_or(problem.scale) * std::numbers::log2e_v<float>;
  variant.defers_scale = variant.fast && variant.score == nullptr && !variant.has_bias && rate > 0 &&
                         std::isnormal(rate) && (variant.has_soft_cap || !variant.has_key_scales);
}

/// A bias gains only time by its cells, whose pass over all of it must be a small part of the work that they can save.
bool cells_pay(const Sizes& sizes, const ArrayData& bias) {
  constexpr int few_keys = 256, plenty_of_buffers = 16;
  const Target& target = bias.gpu.target();
  if (sizes.keys <= few_keys || target.max_buffers < plenty_of_buffers) return false;
  // The checker would report the reads of hidden keys that were never written.
  if (target.is_processor() || bias.gpu.kind() == "check" || library::wants_every_choice(bias.gpu)) return true;
  // As bytes that a GPU reads in the same time.
  constexpr double launch = 12e6, rows_for_each_read = 128, least_gain = 4;
  const auto real = [](std::int64_t number) { return static_cast<double>(number); };
  const double size = real(size_of(bias.dtype)), reads = std::max(real(sizes.rows()) / rows_for_each_read, 1.0);
  const double cache =
      size * real(sizes.batches * sizes.key_heads) * real(sizes.keys) * (sizes.depth + sizes.value_depth);
  return reads * cache >= least_gain * (launch + size * real(bias.shape.elements()));
}

/// Queues the packing of `mask`.
void read_visibility(Problem& problem, const Attention& options) {
  Sizes& sizes = problem.sizes;
  problem.causal = options.causal || options.window;
  problem.variant.has_window = options.window.has_value();
  problem.window = std::min(options.window.value_or(longest_axis), longest_axis);
  sizes.usual_keys = std::min(sizes.usual_keys, problem.window + sizes.usual_queries);
  if (options.blocks) problem.masks.push_back(packed_array_of(*options.blocks));
  if (options.mask) {
    const ArrayData whole = broadcast(data_of(*options.mask), shape_of_scores(sizes));
    ArrayData own = whole;
    for (std::size_t axis = 0; axis < 3; ++axis)
      if (whole.strides[axis] == 0) own.shape[axis] = 1;
    if (problem.variant.has_bias) problem.bias = make_array(whole);
    problem.variant.bias_has_cells = problem.variant.has_bias && cells_pay(sizes, own);
    if (!problem.variant.has_bias || problem.variant.bias_has_cells)
      problem.masks.push_back(pack_mask(make_array(own)));
  }
  problem.variant.bit_masks = static_cast<int>(problem.masks.size()) - (problem.variant.bias_has_cells ? 1 : 0);
}

/// The array itself if its heads are whole, aligned runs; otherwise a copy, with zeros to fill the last run.
Array in_runs(const Array& array, int run) {
  const ArrayData& data = data_of(array);
  if (data.size(3) > 0 && lies_in_vectors(data, run)) return array;
  Shape shape = data.shape;
  shape[3] = round_up(std::max<std::int64_t>(shape[3], 1), run);
  Array copy = shape == data.shape ? new_array("sdpa", data.gpu, data.dtype, shape)
                                   : Array::full(data.gpu, data.dtype, shape, 0);
  copy_elements(narrowed(data_of(copy), 3, 0, data.size(3)), data);
  return copy;
}

Array attend(const Array& queries, const Array& keys, const Array& values, const Attention& options) {
  const Argument q("sdpa", "q", queries), k("sdpa", "k", keys), v("sdpa", "v", values);
  check_operands(q, k, v);
  Problem problem;
  problem.variant = {.dtype = q->dtype, .cache_dtype = k->dtype, .fast = q->dtype != DType::f32 && !q->gpu.exact()};
  read_layout(problem, q, k, options);
  check_visibility(q, problem.sizes, options);
  read_scores(problem, q, k, options);

  const int run = is_float8(k->dtype) ? 2 * run_length : run_length;
  const std::int64_t depth = v->size(3), padded = round_up(depth, run);
  Array output = new_array("sdpa", q->gpu, q->dtype, {q->size(0), q->size(2), q->size(1), padded});
  if (data_of(output).span() != 0) {
    read_visibility(problem, options);
    problem.q = in_runs(queries, run);
    problem.k = in_runs(keys, run);
    problem.v = in_runs(values, run);
    problem.output = output.transpose({0, 2, 1, 3});
    problem.sizes.depth = static_cast<int>(data_of(problem.q).size(3));
    problem.sizes.value_depth = static_cast<int>(padded);
    attention::run(std::move(problem));
  }
  if (padded != depth) output = make_array(narrowed(data_of(output), 3, 0, depth)).contiguous();
  return output.transpose({0, 2, 1, 3});
}

}  // namespace
}  // namespace tensor::attention

Array sdpa(const Array& q, const Array& k, const Array& v, const Attention& options) {
  return tensor::attention::attend(q, k, v, options);
}

}  // namespace giz
