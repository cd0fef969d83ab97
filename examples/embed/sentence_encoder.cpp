#include "examples/embed/sentence_encoder.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace examples {
namespace {

using giz::Array;
using giz::DType;
using giz::Tensor;

bool takes_first_token_of(const Json& pooling) {
  if (pooling["pooling_mode"]) return pooling["pooling_mode"].one_of({"mean", "cls"}) == "cls";
  const bool first = pooling["pooling_mode_cls_token"].flag(false);
  const std::string used = first ? "pooling_mode_cls_token" : "pooling_mode_mean_tokens";
  for (const auto& [name, value] : pooling.members())
    if (name.starts_with("pooling_mode_") && name != used) value.expect_unset();
  return first;
}

}  // namespace

Pooling::Pooling(const ModelFiles& files, const BertConfig& config) : most_tokens(config.positions) {
  if (const std::optional<Json> limits = files.optional_json("sentence_bert_config.json")) {
    (*limits)["do_lower_case"].expect_unset();
    most_tokens = std::min(most_tokens, (*limits)["max_seq_length"].size(most_tokens));
  }
  const std::optional<Json> modules = files.optional_json("modules.json");
  if (!modules) return;
  for (const Json& module : modules->items()) {
    const std::string& type = module["type"].text();
    if (type.ends_with(".Pooling")) {
      takes_first_token = takes_first_token_of(files.json(module["path"].text() + "/config.json"));
    } else if (type.ends_with(".Normalize")) {
      normalizes = true;
    } else if (!type.ends_with(".Transformer")) {
      module["type"].expect_unset();
    }
  }
}

Array normalized(const Array& vectors) {
  static const giz::Fused scale = giz::fuse([](Array x, Array squares) { return x / squares.sqrt().maximum(1e-12); });
  return scale(vectors, (vectors * vectors).sum(-1, true));
}

Array SentenceEncoder::encode(const std::vector<Ids>& sentences, std::int64_t batch_tokens) const {
  // Sentences of like length share a batch, so that little of it is padding.
  std::vector<std::int32_t> order(sentences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int32_t row) { return std::pair(-std::ssize(sentences[row]), row); });

  const Array vectors = Array::full(gpu_, DType::f32, {std::ssize(sentences), width_}, 0);
  for (std::span<const std::int32_t> rest = order; !rest.empty() && !sentences[rest.front()].empty();) {
    const std::int64_t longest = std::ssize(sentences[rest.front()]);
    const auto batch = rest.first(std::clamp<std::int64_t>(batch_tokens / longest, 1, std::ssize(rest)));
    vectors.assign_at(0, Tensor::from_ints(batch).on(gpu_), encode_batch(sentences, batch));
    rest = rest.subspan(batch.size());
  }
  return pooling_.normalizes ? normalized(vectors) : vectors;
}

Array SentenceEncoder::encode_batch(const std::vector<Ids>& sentences, giz::List<std::int32_t> rows) const {
  const std::int64_t count = std::ssize(rows), longest = std::ssize(sentences[rows[0]]);
  Ids padded(count * longest), sizes;
  for (const std::int32_t row : rows) {
    std::ranges::copy(sentences[row], padded.begin() + std::ssize(sizes) * longest);
    sizes.push_back(static_cast<std::int32_t>(sentences[row].size()));
  }
  const Array lengths = Tensor::from_ints(sizes).on(gpu_);
  const Array tokens = bert_(Tensor::from_ints(padded).reshape({count, longest}).on(gpu_), lengths);
  if (pooling_.takes_first_token) return tokens.slice({0, 0}, {count, 1}).reshape({count, width_}).cast(DType::f32);
  return giz::mean_pool(tokens, Array::arange(gpu_, DType::i32, longest).less(lengths.reshape({count, 1})));
}

}  // namespace examples
