#include "examples/generate/model/decoder_config.hpp"

#include <algorithm>
#include <cmath>
#include <giz/array/gguf.hpp>
#include <numbers>

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

/// Llama 3 reaches a longer context by slowing the pairs that turned only a few times in the one that it was trained
/// on.
float stretched(float frequency, const Json& scaling, std::int64_t context) {
  const float turns = static_cast<float>(context) * frequency / (2 * std::numbers::pi_v<float>);
  const float few = scaling["low_freq_factor"].positive(), many = scaling["high_freq_factor"].positive();
  if (many <= few) scaling["high_freq_factor"].refuse_as_damaged("above low_freq_factor");
  return std::lerp(frequency / scaling["factor"].positive(), frequency,
                   std::clamp((turns - few) / (many - few), 0.0F, 1.0F));
}

std::vector<float> plain_frequencies(float base, std::int64_t head_width) {
  std::vector<float> frequencies;
  for (std::int64_t element = 0; element < head_width; element += 2)
    frequencies.push_back(1 / std::pow(base, static_cast<float>(element) / static_cast<float>(head_width)));
  return frequencies;
}

std::vector<float> frequencies_of(const Json& config, std::int64_t head_width, std::int64_t context) {
  // Newer files have the base and the scaling in one entry. If the older entry is there too, it replaces that whole.
  const Json scaling = config[config["rope_scaling"].is_set() ? "rope_scaling" : "rope_parameters"];
  const float base = scaling["rope_theta"].positive(config["rope_theta"].positive(10000));
  const bool stretches = scaling[scaling["rope_type"] ? "rope_type" : "type"].one_of({"default", "llama3"}) == "llama3";
  const Json share = (scaling["partial_rotary_factor"] ? scaling : config)["partial_rotary_factor"];
  if (share.number(1) != 1) share.refuse_as_lacking();
  scaling["full_attention"].expect_unset();
  const std::string original = "original_max_position_embeddings";
  const std::int64_t first_context = config[original].size(scaling[original].size(context));
  std::vector<float> frequencies = plain_frequencies(base, head_width);
  if (stretches)
    for (float& frequency : frequencies) frequency = stretched(frequency, scaling, first_context);
  return frequencies;
}

/// After `width` and `heads`. `usual_width` is for a missing `head_width`.
void read_heads(DecoderConfig& to, const Json& key_heads, const Json& head_width, std::int64_t usual_width) {
  to.key_heads = key_heads.size(to.heads);
  to.head_width = head_width.size(usual_width);
  if (to.heads % to.key_heads != 0) key_heads.refuse_as_damaged("a divisor of the number of heads");
  if (to.head_width == 0 || to.head_width % 2 != 0)
    head_width.refuse_as_damaged("even, and is the width over the number of heads if missing");
}

void read_experts(DecoderConfig& to, const Json& all, const Json& for_each_token) {
  to.experts = all.size();
  to.experts_per_token = for_each_token.size();
  if (to.experts_per_token > to.experts) for_each_token.refuse_as_damaged("at most the number of experts");
}

void read_windows(DecoderConfig& to, const Json& config) {
  const Json types = config["layer_types"], first = config["max_window_layers"];
  const std::vector<Json> listed = types ? types.items() : std::vector<Json>();
  if (types && std::ssize(listed) != to.layers) types.refuse_as_damaged("one with an item for each layer");
  for (std::int64_t layer = 0; layer < to.layers; ++layer) {
    const bool has_window = types ? listed[layer].one_of({"full_attention", "sliding_attention"}) != "full_attention"
                                  : layer >= (first ? first.id() : 28);
    if (has_window) to.windows[layer] = config["sliding_window"].size(4096);
  }
}

}  // namespace

DecoderConfig DecoderConfig::of(const Json& config) {
  const std::string_view family = config["model_type"].one_of({"llama", "qwen2", "qwen3", "granite", "granitemoe"});
  const bool is_qwen = family.starts_with("qwen");
  config["hidden_act"].expect("silu");
  for (const char* feature :
       {"mlp_bias", "rope_interleaved", "attention_chunk_size", "kv_sharing_modes", "num_kv_shared_layers"})
    config[feature].expect_unset();
  if (!config["is_causal"].flag(true)) config["is_causal"].refuse_as_lacking();

  DecoderConfig read;
  read.vocabulary = config["vocab_size"].size();
  read.context = config["max_position_embeddings"].size(is_qwen ? 32768 : 2048);
  read.width = config["hidden_size"].size();
  read.inner_width = config["intermediate_size"].size();
  read.heads = config["num_attention_heads"].size();
  read_heads(read, config["num_key_value_heads"], config["head_dim"],
             family == "qwen3" ? 128 : read.width / read.heads);
  read.layers = config["num_hidden_layers"].size();
  read.epsilon = config["rms_norm_eps"].positive(1e-6F);
  read.is_tied = config["tie_word_embeddings"].flag(false);
  read.frequencies = frequencies_of(config, read.head_width, read.context);
  read.has_out_bias = family != "qwen2" && config["attention_bias"].flag(false);
  read.has_qkv_bias = family == "qwen2" || read.has_out_bias;
  read.norms_heads = family == "qwen3";

  read.windows.resize(read.layers);
  // As in transformers, a window that is left out has its usual size, but one that is null is none.
  const bool slides = is_qwen && config["use_sliding_window"].flag(false) &&
                      (config["sliding_window"] || !config.contains("sliding_window"));
  if (slides) read_windows(read, config);
  if (!is_qwen && config["sliding_window"].size(read.context) < read.context)
    config["sliding_window"].refuse_as_lacking();
  if (config["layer_types"] && !slides)
    for (const Json& type : config["layer_types"].items()) type.expect("full_attention");

  if (family == "granitemoe") read_experts(read, config["num_local_experts"], config["num_experts_per_tok"]);
  if (family.starts_with("granite")) {
    read.embedding_scale = config["embedding_multiplier"].positive(1);
    read.residual_scale = config["residual_multiplier"].positive(1);
    read.attention_scale = config["attention_multiplier"].positive(1);
    read.logit_divisor = config["logits_scaling"].positive(1);
  }
  return read;
}

DecoderConfig DecoderConfig::of(const giz::Gguf& file, const Json& metadata) {
  const Json architecture = metadata["general.architecture"];
  const std::string_view family = architecture.one_of({"llama", "qwen2", "qwen3", "granite", "granitemoe"});
  const auto entry = [&](const char* key) { return metadata[text_of(architecture.text(), '.', key)]; };
  const auto expect_size = [&](const char* key, std::int64_t size) {
    if (entry(key).size(size) != size) entry(key).refuse_as_lacking();
  };
  const auto stores = [names = file.names()](const char* name) { return std::ranges::binary_search(names, name); };
  for (const char* feature : {"attention.sliding_window", "attention.max_alibi_bias", "attention.clamp_kqv",
                              "rope.scale_linear", "expert_shared_feed_forward_length"})
    entry(feature).expect_unset();
  if (!entry("attention.causal").flag(true)) entry("attention.causal").refuse_as_lacking();
  entry("rope.scaling.type").expect("none");
  if (entry("rope.scaling.attn_factor").number(1) != 1) entry("rope.scaling.attn_factor").refuse_as_lacking();
  if (!entry("rope.scaling.type") && entry("rope.scaling.factor").number(1) != 1)
    entry("rope.scaling.factor").expect_unset();

  DecoderConfig read;
  read.vocabulary = std::ssize(metadata["tokenizer.ggml.tokens"].items());
  read.context = entry("context_length").size();
  read.width = entry("embedding_length").size();
  read.inner_width = entry("feed_forward_length").size();
  read.heads = entry("attention.head_count").size();
  read_heads(read, entry("attention.head_count_kv"), entry("attention.key_length"), read.width / read.heads);
  for (const char* key : {"attention.value_length", "rope.dimension_count"}) expect_size(key, read.head_width);
  read.layers = entry("block_count").size();
  read.epsilon = entry("attention.layer_norm_rms_epsilon").positive();
  read.is_tied = !stores("output.weight");
  read.frequencies = plain_frequencies(entry("rope.freq_base").positive(10000), read.head_width);
  if (stores("rope_freqs.weight")) {  // Llama 3's stretching, as a divisor for each pair.
    const std::vector<float> divisors = file.tensor("rope_freqs.weight").floats();
    if (divisors.size() != read.frequencies.size())
      entry("attention.key_length").refuse_as_damaged("twice the size of the tensor rope_freqs.weight");
    std::ranges::transform(read.frequencies, divisors, read.frequencies.begin(), std::divides());
  }
  read.is_interleaved = !family.starts_with("qwen");  // The converter moves the others' rows of q and k.
  read.has_qkv_bias = stores("blk.0.attn_q.bias");
  read.has_out_bias = stores("blk.0.attn_output.bias");
  read.norms_heads = family == "qwen3";
  read.windows.resize(read.layers);

  if (family == "granitemoe") read_experts(read, entry("expert_count"), entry("expert_used_count"));
  if (read.experts == 0) entry("expert_count").expect_unset();
  if (family.starts_with("granite")) {
    // Granite's way to say that it has no rotation.
    if (!entry("rope.scaling.finetuned").flag(true)) entry("rope.scaling.finetuned").refuse_as_lacking();
    read.embedding_scale = entry("embedding_scale").positive(1);
    read.residual_scale = entry("residual_scale").positive(1);
    if (entry("attention.scale")) read.attention_scale = entry("attention.scale").positive();
    read.logit_divisor = entry("logit_scale").positive(1);
  }
  return read;
}

double DecoderConfig::parameters() const {
  const std::int64_t feed_forward_rows = 3 * inner_width * std::max<std::int64_t>(experts, 1);
  const auto layer_rows = static_cast<double>(2 * (heads + key_heads) * head_width + feed_forward_rows);
  const auto table_rows = static_cast<double>(is_tied ? vocabulary : 2 * vocabulary);
  return (layer_rows * static_cast<double>(layers) + table_rows) * static_cast<double>(width);
}

}  // namespace examples
