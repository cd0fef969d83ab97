// BERT's encoder.
#pragma once

#include <giz/array.hpp>
#include <vector>

#include "examples/common/json.hpp"
#include "examples/common/weights.hpp"

namespace examples {

struct BertConfig {
  explicit BertConfig(const Json& config);

  std::int64_t vocabulary, positions, token_types, width, inner_width, heads, layers;
  float epsilon;
  bool gelu_by_tanh;
};

class Bert {
 public:
  Bert(const BertConfig& config, Weights& weights);

  /// `ids` is i32 [B, L], of which each row's first `lengths` [B] count. Gives a vector for each token: [B, L, width].
  [[nodiscard]] giz::Array operator()(const giz::Array& ids, const giz::Array& lengths) const;

 private:
  /// Of a product or a norm.
  struct Affine {
    giz::Array weight, bias;
  };
  struct Layer {
    Affine qkv, out, attention_norm, up, down, output_norm;
  };

  [[nodiscard]] giz::Array attend(const Layer& layer, const giz::Array& x, const giz::Array& lengths) const;
  [[nodiscard]] giz::Array add_and_norm(const giz::Array& x, const Affine& product, const giz::Array& residual,
                                        const Affine& norm) const;

  BertConfig config_;
  giz::Fused activation_;
  /// Every token has the first type, so that type's embedding is added to those of the positions.
  giz::Array words_, positions_;
  Affine embedding_norm_;
  std::vector<Layer> layers_;
};

}  // namespace examples
