// What a folder, a name on the hub or a GGUF file holds.
#pragma once

#include "examples/common/program.hpp"
#include "examples/common/tokenizer/tokenizer.hpp"
#include "examples/generate/model/checkpoint.hpp"
#include "examples/generate/model/decoder_config.hpp"
#include "examples/generate/model/generation_config.hpp"

namespace examples {

struct Model {
  [[nodiscard]] static Model open(const ModelChoice& choice, const GenerationFlags& flags);
  /// The shape that a config.json gives, with random weights. It has no tokenizer, and no token ends its text.
  [[nodiscard]] static Model random(const std::string& config_file, const ModelChoice& choice,
                                    const GenerationFlags& flags);

  DecoderConfig config;
  std::optional<Tokenizer> tokenizer;
  GenerationConfig generation;
  /// None for a GGUF file.
  std::optional<ModelFiles> files;
  /// Until this is called, no weight is downloaded.
  std::function<std::unique_ptr<Checkpoint>(const giz::Gpu&)> open_weights;
};

}  // namespace examples
