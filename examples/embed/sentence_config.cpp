#include "examples/embed/sentence_config.hpp"

#include <algorithm>

namespace examples {
namespace {

/// Empty if there is no modules.json.
std::vector<Json> modules_of(const ModelFiles& root) {
  if (!root.has("modules.json")) return {};
  const Json file = root.json("modules.json");
  std::vector<Json> modules = file.items();
  const char* const order[] = {".Transformer", ".Pooling", ".Normalize"};
  for (std::size_t at = 0; at < modules.size(); ++at) {
    const Json type = modules[at]["type"];
    // The library's classes have moved between its modules. A model's own class may have the same name.
    if (!type.text().starts_with("sentence_transformers.") ||
        !type.text().ends_with(order[std::min<std::size_t>(at, 2)]))
      type.refuse_as_lacking();
  }
  if (modules.size() < 2) file.refuse_as_damaged("one with a Transformer and a Pooling");
  return modules;
}

ModelFiles transformer_files(const ModelFiles& root) {
  const std::vector<Json> modules = modules_of(root);
  return modules.empty() ? root : root.within(modules[0]["path"]);
}

/// Old releases named this file for the architecture.
Json transformer_module(const ModelFiles& files) {
  for (const std::string kind : {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta"})
    if (Json module = files.optional_json("sentence_" + kind + "_config.json"); module.is_set()) return module;
  return files.optional_json("sentence_xlnet_config.json");
}

}  // namespace

SentenceConfig::SentenceConfig(const ModelFiles& root) : files(transformer_files(root)), model(files.config()) {
  model["model_type"].expect("bert");
  model["quantization_config"].expect_unset();
  read_tokenizer_limits();
  const std::vector<Json> modules = modules_of(root);
  if (modules.empty()) return;
  read_whole_model(root.optional_json("config_sentence_transformers.json"));
  if (const Json module = transformer_module(files)) read_transformer(module);
  read_pooling(root.within(modules[1]["path"]).json("config.json"));
  for (std::size_t at = 2; at < modules.size(); ++at) {
    pooling.normalizes = true;
    const Json module = root.within(modules[at]["path"]).optional_json("config.json");
    for (const char* end : {"module_input_name", "module_output_name"}) module[end].expect("sentence_embedding");
  }
}

void SentenceConfig::read_tokenizer_limits() {
  const Json config = files.optional_json("tokenizer_config.json");
  const Json length = config[config["model_max_length"] ? "model_max_length" : "max_len"];
  most_tokens = model["max_position_embeddings"].size();
  // "No limit" is written as 1e30.
  if (length.number(1e30) < static_cast<double>(most_tokens)) most_tokens = length.size();

  // With either of these, the library's vector of a line depends on the other lines in its batch.
  if (config["padding_side"]) config["padding_side"].expect("right");
  if (!config["padding_side"]) files.json("tokenizer.json")["padding"]["direction"].expect("Right");
  if (const Json inputs = config["model_input_names"];
      inputs && std::ranges::count(inputs.items(), "attention_mask", &Json::text) == 0)
    inputs.refuse_as_damaged("one with attention_mask");
}

void SentenceConfig::read_transformer(const Json& module) {
  for (const auto& [key, entry] : module.members()) {
    if (key == "max_seq_length") {
      if (entry) most_tokens = std::min(entry.size(), model["max_position_embeddings"].size());
    } else if (key == "do_lower_case") {
      lowers = entry.flag(false);
    } else if (key == "transformer_task") {
      entry.expect("feature-extraction");
    } else if (key == "module_output_name") {
      entry.expect("token_embeddings");
    } else if (key == "modality_config") {
      entry["message"].expect_unset();
      entry["text"]["method"].expect("forward");
      entry["text"]["method_output_name"].expect("last_hidden_state");
    } else if (key != "unpad_inputs" && key != "backend") {
      entry.expect_unset();
    }
  }
}

void SentenceConfig::read_pooling(const Json& module) {
  pools_prompt = module["include_prompt"].flag(true);
  if (const Json mode = module["pooling_mode"]) {
    const Json only = mode.is_list() && mode.items().size() == 1 ? mode.items()[0] : mode;
    if (only.is_list()) mode.refuse_as_lacking();
    pooling.takes_first_token = only.one_of({"mean", "cls"}) == "cls";
    return;
  }
  pooling.takes_first_token = module["pooling_mode_cls_token"].flag(false);
  const std::string used = pooling.takes_first_token ? "pooling_mode_cls_token" : "pooling_mode_mean_tokens";
  for (const auto& [name, value] : module.members())
    if (name.starts_with("pooling_mode_") && name != used) value.expect_unset();
}

void SentenceConfig::read_whole_model(const Json& whole) {
  whole["model_type"].expect("SentenceTransformer");
  pooling.most_width = whole["truncate_dim"].size(pooling.most_width);
  const std::string_view measure = whole["similarity_fn_name"].one_of({"cosine", "dot", "euclidean", "manhattan"});
  if (measure == "dot") similarity = Similarity::dot;
  if (measure == "euclidean") similarity = Similarity::euclidean;
  if (measure == "manhattan") similarity = Similarity::manhattan;

  const auto prompt = [&](const std::string& name) {
    return whole["prompts"][name] ? whole["prompts"][name].text() : "";
  };
  query_prompt = prompt("query");
  document_prompt = prompt("document");
  if (const Json name = whole["default_prompt_name"]) {
    if (!whole["prompts"][name.text()] && name.text() != "query" && name.text() != "document")
      name.refuse_as_damaged("the name of a prompt");
    usual_prompt = prompt(name.text());
  }
  if (query_prompt.empty() && document_prompt.empty()) query_prompt = document_prompt = usual_prompt;
}

}  // namespace examples
