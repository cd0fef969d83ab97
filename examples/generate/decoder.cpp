#include "examples/generate/decoder.hpp"

#include <cmath>

namespace examples {
namespace {

using giz::Array;

/// Adds a share of what a layer gives, which may have a wider dtype, to the residual stream.
giz::Fused add_to_stream(float share) {
  static constexpr auto add = [](Array sum, Array stream) {
    return (sum + stream.cast(sum.dtype())).cast(stream.dtype());
  };
  static const giz::Fused whole = giz::fuse(add);
  return share == 1 ? whole : giz::fuse([share](Array sum, Array stream) { return add(sum * share, stream); });
}

}  // namespace

Array Decoder::run(const Pass& pass, const std::vector<LayerCache>& cache) const {
  Array x = embeddings_.rows(pass.ids.reshape({-1})).cast(dtype_);
  if (config_.embedding_scale != 1) x = x * config_.embedding_scale;
  for (std::size_t number = 0; number < layers_.size(); ++number) {
    x = attend(x, layers_[number].attention, pass, cache[number]);
    x = feed_forward(x, layers_[number].feed_forward);
  }
  return x;
}

Array Decoder::logits_of(const Array& x) const {
  const Array logits = head_.multiply(x.rms_norm(final_norm_, config_.epsilon), {.dtype = giz::DType::f32});
  return config_.logit_divisor == 1 ? logits : logits / config_.logit_divisor;
}

Array Decoder::attend(const Array& x, const Attention& layer, const Pass& pass, const LayerCache& cache) const {
  static const giz::Fused norm_all_but_values = giz::fuse(
      [](Array head, Array normed, Array gains, Array is_value) { return where(is_value, head, normed * gains); });
  const giz::Shape tokens = pass.ids.shape();
  Array qkv = layer.qkv.multiply(x.rms_norm(layer.norm, config_.epsilon), {.bias = layer.qkv_bias})
                  .reshape({tokens[0], tokens[1], -1, config_.head_width});
  if (config_.norms_heads)
    qkv = norm_all_but_values(qkv, qkv.rms_norm({}, config_.epsilon), layer.head_gains, is_value_head_);
  const std::int64_t width = config_.head_width, padding = padded_width() - width;
  if (padding > 0) qkv = giz::pad(qkv, {{0, 0}, {0, 0}, {0, 0}, {0, padding}});
  const Array q = giz::rope_into_cache(qkv.transpose({0, 2, 1, 3}), cache.keys, cache.values,
                                       {.positions = pass.positions,
                                        .frequencies = frequencies_,
                                        .interleaved = config_.is_interleaved,
                                        .dimensions = width,
                                        .query_lengths = pass.query_lengths,
                                        .pages = pass.pages,
                                        .query_offsets = pass.query_offsets});
  const Array attended = giz::sdpa(q, cache.keys, cache.values,
                                   {.scale = config_.attention_scale.value_or(static_cast<float>(1 / std::sqrt(width))),
                                    .causal = true,
                                    .key_lengths = pass.lengths,
                                    .window = layer.window,
                                    .query_lengths = pass.query_lengths,
                                    .pages = pass.pages,
                                    .query_offsets = pass.query_offsets});
  const Array heads = attended.index({giz::ellipsis, giz::Slice{0, width}}).transpose({0, 2, 1, 3});
  return gather(x, layer.out, heads.reshape({tokens.elements(), -1}), layer.out_bias);
}

Array Decoder::feed_forward(const Array& x, const FeedForward& layer) const {
  static const giz::Fused swiglu = giz::fuse([](Array gate, Array up) { return gate.silu() * up; });
  const Array normed = x.rms_norm(layer.norm, config_.epsilon);
  if (config_.experts == 0)
    return gather(x, layer.down, layer.gate_and_up.multiply(normed, {.then = swiglu, .gated = true}));
  static const giz::Fused weigh = giz::fuse([](Array sum, Array share) { return sum * share; });
  const auto [scores, chosen] =
      split_.of_first(layer.router.multiply(normed, {.dtype = giz::DType::f32})).top_k(config_.experts_per_token);
  const giz::DType summed = split_.is_alone() ? dtype_ : giz::DType::f32;
  const Array shares = scores.softmax().cast(summed).reshape({-1, config_.experts_per_token, 1});
  const Array inner = layer.gate_and_up.multiply(normed, {.then = swiglu, .gated = true, .experts = chosen});
  const Array weighed =
      layer.down.multiply(inner, {.then = weigh, .with = {shares}, .dtype = summed, .experts = chosen});
  return add_to_stream(config_.residual_scale)(split_.sum(weighed.sum(1)), x);
}

Array Decoder::gather(const Array& x, const Matrix& weight, const Array& input,
                      const std::optional<Array>& bias) const {
  const giz::Fused add = add_to_stream(config_.residual_scale);
  if (split_.is_alone()) return weight.multiply(input, {.bias = bias, .then = add, .with = {x}});
  const Array part =
      weight.multiply(input, {.bias = split_.is_first() ? bias : std::nullopt, .dtype = giz::DType::f32});
  return add(split_.sum(part), x);
}

}  // namespace examples
