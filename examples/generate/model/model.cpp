#include "examples/generate/model/model.hpp"

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

namespace examples {
namespace {

/// That of its plain matrices. Packed ones come from bf16 as a rule, whose range no model exceeds.
giz::DType dtype_of(const giz::Gguf& file) {
  for (const std::string& name : file.names()) {
    if (!name.ends_with("attn_output.weight")) continue;
    const std::string type = file.info(name).type;
    return type == "F32" ? giz::DType::f32 : type == "F16" ? giz::DType::f16 : giz::DType::bf16;
  }
  return giz::DType::f32;
}

Model open_gguf(const ModelChoice& choice, const GenerationFlags& flags) {
  const giz::Gguf file(path_of(choice.model));
  const Json metadata(choice.model, file);
  return {.config = DecoderConfig::of(file, metadata),
          .tokenizer = Tokenizer(metadata),
          .generation = GenerationConfig::of_gguf(metadata, flags),
          .files = {},
          .open_weights = [=](const giz::Gpu& gpu) {
            return gguf_checkpoint(gpu, choice.dtype.value_or(dtype_of(file)), file, choice.model);
          }};
}

Model open_folder(const ModelChoice& choice, const GenerationFlags& flags) {
  const ModelFiles files(choice.model);
  const Json config_file = files.config();
  const DecoderConfig config = DecoderConfig::of(config_file);
  const Packing packing(config_file);
  Tokenizer tokenizer(files, config_file);
  if (!tokenizer.is_byte_level())
    refuse("tokenizer.json: model.type is \"WordPiece\", which generate cannot decode. Choose a model with \"BPE\".");
  return {.config = config,
          .tokenizer = std::move(tokenizer),
          .generation = GenerationConfig::of_folder(files.optional_json("generation_config.json"), config_file, flags),
          .files = files,
          .open_weights = [=](const giz::Gpu& gpu) {
            return folder_checkpoint({gpu, choice.dtype_for(config_file), files.weights()}, packing, config.is_tied);
          }};
}

}  // namespace

Model Model::open(const ModelChoice& choice, const GenerationFlags& flags) {
  const std::filesystem::path path = path_of(choice.model);
  // A download may have lost its extension, and a file that is missing must not be asked of the hub.
  const bool is_gguf = is_regular_file(path) ? path.extension() != ".json" && path.extension() != ".safetensors"
                                             : path.extension() == ".gguf" && !is_directory(path);
  return is_gguf ? open_gguf(choice, flags) : open_folder(choice, flags);
}

Model Model::random(const std::string& config_file, const ModelChoice& choice, const GenerationFlags& flags) {
  const Json config(path_of(config_file));
  Model model = {.config = DecoderConfig::of(config),
                 .tokenizer = {},
                 .generation = GenerationConfig::of_folder(config, config, flags),
                 .files = {},
                 .open_weights = [=](const giz::Gpu& gpu) {
                   return folder_checkpoint({gpu, choice.dtype_for(config)}, Packing(config), false);
                 }};
  model.generation.ends.clear();
  return model;
}

}  // namespace examples
