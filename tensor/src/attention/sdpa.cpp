// The arguments of sdpa: checking them, and bringing them to the layout that its kernels read.
#include <giz/array/attention.hpp>

#include <cmath>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/attention/problem.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/items.hpp"

namespace giz {
namespace tensor::attention {
namespace {

void check_operands(const Argument& q, const Argument& k, const Argument& v) {
  q.expect_float_up_to_f32();
  for (const Argument* operand : {&q, &k, &v}) {
    operand->expect_like(q);
    operand->expect_rank(4);
  }
  if (k->size(0) != q->size(0) || k->size(3) != q->size(3))
    k.refuse("has the shape {} but `q` has {}. As [B, H, L, D], they must agree in B and D.", k->shape.to_string(),
             q->shape.to_string());
  if (v->shape != k->shape)
    v.refuse("has the shape {} but `k` has {}. They must be the same.", v->shape.to_string(), k->shape.to_string());
  if (k->size(1) == 0 ? q->size(1) != 0 : q->size(1) % k->size(1) != 0)
    k.refuse("has {} heads, which do not divide the {} of `q`. Heads are axis 1, as in [B, H, L, D].", k->size(1),
             q->size(1));
  if (q->size(3) > widest_head)
    q.refuse("has heads of {} elements, but the most is {}. Use matmul and softmax for larger ones.", q->size(3),
             widest_head);
  if (q->size(1) > longest_axis) q.refuse("has {} heads, but the most is 2^30.", q->size(1));
  if (k->size(2) > longest_axis) k.refuse("has {} keys, but the most is 2^30.", k->size(2));
  if (q->span() != 0 && q->size(2) * (q->size(1) / k->size(1)) > longest_axis)
    q.refuse("has the shape {}, with more than 2^30 queries for a head of `k`. Pass them in parts.",
             q->shape.to_string());
}

const ArrayData* checked_mask(const std::optional<Array>& given, const Argument& q, const Argument& k) {
  if (!given) return nullptr;
  const Argument mask("sdpa", "mask", *given);
  mask.expect_same_device(q);
  if (mask->dtype != DType::boolean && mask->dtype != q->dtype)
    mask.refuse("is {}, but must be boolean, or {} like `q`. Convert it first with cast.", name_of(mask->dtype),
                name_of(q->dtype));
  mask.expect_broadcasts_to({q->size(0), q->size(1), q->size(2), k->size(2)});
  return &*mask;
}

const ArrayData* checked_lengths(const std::optional<Array>& given, const Argument& q) {
  if (!given) return nullptr;
  const Argument lengths("sdpa", "key_lengths", *given);
  lengths.expect_same_device(q);
  lengths.expect_dtype(DType::i32);
  lengths.expect_shape({q->size(0)});
  return &*lengths;
}

/// The array itself if its heads are whole, aligned runs; otherwise a copy, with zeros to fill the last run.
Array in_runs(const Array& array) {
  const ArrayData& data = data_of(array);
  if (lies_in_vectors(data, run_length)) return array;
  Shape shape = data.shape;
  shape[3] = round_up(shape[3], run_length);
  Array copy = shape == data.shape ? new_array("sdpa", data.gpu, data.dtype, shape)
                                   : Array::full(data.gpu, data.dtype, shape, 0);
  copy_elements(narrowed(data_of(copy), 3, 0, data.size(3)), data);
  return copy;
}

Array attend(const Array& queries, const Array& keys, const Array& values, const Attention& options) {
  const Argument q("sdpa", "q", queries), k("sdpa", "k", keys), v("sdpa", "v", values);
  check_operands(q, k, v);
  const ArrayData *mask = checked_mask(options.mask, q, k), *lengths = checked_lengths(options.key_lengths, q);
  if (options.scale && !std::isfinite(*options.scale))
    throw_usage("sdpa: `scale` is {}, but must be finite. Leave it out for 1 / sqrt(D).", *options.scale);

  const std::int64_t depth = q->size(3), padded = round_up(depth, run_length);
  Array output = new_array("sdpa", q->gpu, q->dtype, {q->size(0), q->size(2), q->size(1), padded});
  if (q->span() != 0) {
    const Array q_runs = in_runs(queries), k_runs = in_runs(keys), v_runs = in_runs(values);
    const float scale = options.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(depth))));
    run({data_of(q_runs), data_of(k_runs), data_of(v_runs), data_of(output), mask, lengths, scale, options.causal});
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
