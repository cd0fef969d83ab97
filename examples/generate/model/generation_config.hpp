// How a model's files say that its text is made.
#pragma once

#include <giz/array/sampling.hpp>
#include <optional>

#include "examples/common/tokenizer/stages.hpp"

namespace examples {

/// Each that is given takes the place of the model's own.
struct GenerationFlags {
  std::optional<double> temperature, top_p, min_p, repetition_penalty;
  std::optional<std::int64_t> top_k, tokens;
  std::int64_t seed = 0;
};

struct TokenChoice {
  giz::Sampling sampling;
  /// The logit of a token that the text has already is divided by this, or multiplied if it is negative.
  double repetition_penalty = 1;
};

class GenerationConfig {
 public:
  /// `file` is generation_config.json, which may be missing, and `model` is config.json.
  [[nodiscard]] static GenerationConfig of_folder(const Json& file, const Json& model, const GenerationFlags& flags);
  [[nodiscard]] static GenerationConfig of_gguf(const Json& metadata, const GenerationFlags& flags);

  [[nodiscard]] std::int64_t most_tokens_after(std::int64_t prompt_tokens) const;

  TokenChoice choice;
  Ids ends;

 private:
  GenerationConfig(Json settings, const GenerationFlags& flags)
      : settings_(std::move(settings)), tokens_(flags.tokens) {}
  /// From the keys that start with `prefix`. Tells whether tokens are drawn.
  bool read_choice(const GenerationFlags& flags, bool model_draws, const std::string& prefix,
                   const char* temperature_key, const char* penalty_key);

  Json settings_;
  std::optional<std::int64_t> tokens_;
};

}  // namespace examples
