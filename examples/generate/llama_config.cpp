#include "examples/generate/llama_config.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace examples {
namespace {

/// Llama 3 reaches a longer context by slowing the pairs that turned only a few times in the one that it was trained
/// on.
float stretched(float frequency, const Json& scaling) {
  const auto context = static_cast<float>(scaling["original_max_position_embeddings"].size());
  const float turns = context * frequency / (2 * std::numbers::pi_v<float>);
  const float few = scaling["low_freq_factor"].positive(), many = scaling["high_freq_factor"].positive();
  if (many <= few) scaling["high_freq_factor"].refuse_as_damaged("above low_freq_factor");
  return std::lerp(frequency / scaling["factor"].positive(), frequency,
                   std::clamp((turns - few) / (many - few), 0.0F, 1.0F));
}

std::vector<float> frequencies_of(const Json& config, std::int64_t head_width) {
  // Newer files have the base and the scaling in one entry.
  const Json scaling = config[config["rope_parameters"] ? "rope_parameters" : "rope_scaling"];
  const float base = scaling["rope_theta"].positive(config["rope_theta"].positive(10000));
  const bool stretches = scaling[scaling["type"] ? "type" : "rope_type"].one_of({"default", "llama3"}) == "llama3";
  std::vector<float> frequencies;
  for (std::int64_t element = 0; element < head_width; element += 2) {
    const float frequency = 1 / std::pow(base, static_cast<float>(element) / static_cast<float>(head_width));
    frequencies.push_back(stretches ? stretched(frequency, scaling) : frequency);
  }
  return frequencies;
}

}  // namespace

LlamaConfig::LlamaConfig(const Json& config) {
  config["model_type"].expect("llama");
  config["hidden_act"].expect("silu");
  for (const char* feature : {"attention_bias", "mlp_bias", "rope_interleaved", "quantization_config"})
    config[feature].expect_unset();
  vocabulary = config["vocab_size"].size();
  context = config["max_position_embeddings"].size(2048);
  width = config["hidden_size"].size();
  inner_width = config["intermediate_size"].size();
  heads = config["num_attention_heads"].size();
  key_heads = config["num_key_value_heads"].size(heads);
  head_width = config["head_dim"].size(width / heads);
  layers = config["num_hidden_layers"].size();
  epsilon = config["rms_norm_eps"].positive(1e-6F);
  is_tied = config["tie_word_embeddings"].flag(false);
  if (heads % key_heads != 0) config["num_key_value_heads"].refuse_as_damaged("a divisor of num_attention_heads");
  if (head_width == 0 || head_width % 2 != 0)
    config["head_dim"].refuse_as_damaged("even, and is hidden_size / num_attention_heads if missing");
  frequencies = frequencies_of(config, head_width);
}

double LlamaConfig::parameters() const {
  const auto layer_rows = static_cast<double>(2 * (heads + key_heads) * head_width + 3 * inner_width);
  const auto table_rows = static_cast<double>(is_tied ? vocabulary : 2 * vocabulary);
  return (layer_rows * static_cast<double>(layers) + table_rows) * static_cast<double>(width);
}

}  // namespace examples
