// From the tokens of sentences to one vector for each, as the sentence-transformers library defines it.
#pragma once

#include "examples/common/model_files.hpp"
#include "examples/common/tokenizer/stages.hpp"
#include "examples/embed/bert.hpp"

namespace examples {

/// What a model's modules.json puts around BERT. Without that file it is the mean of all tokens.
struct Pooling {
  Pooling(const ModelFiles& files, const BertConfig& config);

  std::int64_t most_tokens;
  bool takes_first_token = false, normalizes = false;
};

/// Scales each row to length 1.
[[nodiscard]] giz::Array normalized(const giz::Array& vectors);

class SentenceEncoder {
 public:
  SentenceEncoder(const BertConfig& config, Pooling pooling, Weights& weights)
      : gpu_(weights.gpu()), width_(config.width), pooling_(pooling), bert_(config, weights) {}

  /// f32 [sentences, width]. A batch has at most `batch_tokens`, padding included, or else one sentence.
  [[nodiscard]] giz::Array encode(const std::vector<Ids>& sentences, std::int64_t batch_tokens) const;

 private:
  /// `rows` names the batch's sentences, with the longest first.
  [[nodiscard]] giz::Array encode_batch(const std::vector<Ids>& sentences, giz::List<std::int32_t> rows) const;

  giz::Gpu gpu_;
  std::int64_t width_;
  Pooling pooling_;
  Bert bert_;
};

}  // namespace examples
