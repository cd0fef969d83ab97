// The sizes and constants of a decoder: Llama's architecture, and how Qwen and Granite vary it.
#pragma once

#include <optional>
#include <vector>

#include "examples/common/json.hpp"

namespace examples {

struct DecoderConfig {
  /// From config.json.
  [[nodiscard]] static DecoderConfig of(const Json& config);
  [[nodiscard]] static DecoderConfig of(const giz::Gguf& file, const Json& metadata);

  /// The elements of all its matrices.
  [[nodiscard]] double parameters() const;

  std::int64_t vocabulary = 0, context = 0, width = 0, inner_width = 0;
  std::int64_t heads = 0, key_heads = 0, head_width = 0, layers = 0;
  float epsilon = 0;
  /// The table of embeddings also gives the logits.
  bool is_tied = false;
  /// Of the rotation, for each pair in a head.
  std::vector<float> frequencies;
  /// A pair is two neighbours, and not an element of each half of the head.
  bool is_interleaved = false;

  bool has_qkv_bias = false, has_out_bias = false;
  /// Each head of the queries and keys has a norm before it turns.
  bool norms_heads = false;
  /// For each layer: how many tokens one sees, if not all before it.
  std::vector<std::optional<std::int64_t>> windows;
  /// Each has a feed-forward of `inner_width`. With 0 there is just one, and no router.
  std::int64_t experts = 0, experts_per_token = 0;

  float embedding_scale = 1, residual_scale = 1, logit_divisor = 1;
  std::optional<float> attention_scale;
};

}  // namespace examples
