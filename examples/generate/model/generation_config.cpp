#include "examples/generate/model/generation_config.hpp"

#include <algorithm>

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

void expect_one_or_missing(const Json& entry) {
  if (entry.number(1) != 1) entry.refuse_as_lacking();
}

/// The settings of transformers that choose other tokens. Those left out change only its speed or its reports.
void refuse_what_we_lack(const Json& file, bool draws) {
  for (const char* feature :
       {"min_new_tokens", "max_time", "stop_strings", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size",
        "bad_words_ids", "force_words_ids", "constraints", "suppress_tokens", "begin_suppress_tokens", "sequence_bias",
        "exponential_decay_length_penalty", "token_healing", "watermarking_config", "penalty_alpha", "dola_layers"})
    file[feature].expect_unset();
  for (const char* token : {"forced_bos_token_id", "forced_eos_token_id"})
    if (file[token]) file[token].refuse_as_lacking();
  for (const char* factor : {"num_beams", "num_return_sequences", "guidance_scale", "encoder_repetition_penalty"})
    expect_one_or_missing(file[factor]);
  if (!draws) return;
  for (const char* feature : {"top_h", "epsilon_cutoff", "eta_cutoff"}) file[feature].expect_unset();
  expect_one_or_missing(file["typical_p"]);
}

double share_in(const Json& entry, double usual) {
  const double share = entry.number(usual);
  if (!(share >= 0 && share <= 1)) entry.refuse_as_damaged("from 0 to 1");
  return share;
}

}  // namespace

bool GenerationConfig::read_choice(const GenerationFlags& flags, bool model_draws, const std::string& prefix,
                                   const char* temperature_key, const char* penalty_key) {
  const auto entry = [&](const char* key) { return settings_[prefix + key]; };
  choice.repetition_penalty = flags.repetition_penalty ? *flags.repetition_penalty : entry(penalty_key).positive(1);
  const double temperature = flags.temperature ? *flags.temperature
                             : model_draws     ? entry(temperature_key).positive(1)
                                               : 0;
  choice.sampling = {.temperature = temperature, .seed = static_cast<std::uint64_t>(flags.seed)};
  if (temperature == 0) return false;
  const int usual_top_k = model_draws ? 50 : 0;  // transformers'.
  choice.sampling.top_k = flags.top_k ? *flags.top_k : entry("top_k") ? entry("top_k").id() : usual_top_k;
  choice.sampling.top_p = flags.top_p ? *flags.top_p : share_in(entry("top_p"), 1);
  choice.sampling.min_p = flags.min_p ? *flags.min_p : share_in(entry("min_p"), 0);
  return true;
}

GenerationConfig GenerationConfig::of_folder(const Json& file, const Json& model, const GenerationFlags& flags) {
  const Json& settings = file ? file : model;  // Old models have them there.
  GenerationConfig read(settings, flags);
  const bool draws =
      read.read_choice(flags, settings["do_sample"].flag(false), "", "temperature", "repetition_penalty");
  refuse_what_we_lack(settings, draws);
  if (const Json entry = (settings["eos_token_id"] ? settings : model)["eos_token_id"])
    for (const Json& id : entry.is_list() ? entry.items() : std::vector{entry}) read.ends.push_back(id.id());
  return read;
}

GenerationConfig GenerationConfig::of_gguf(const Json& metadata, const GenerationFlags& flags) {
  const std::string prefix = "general.sampling.";
  GenerationConfig read(metadata, flags);
  if (read.read_choice(flags, metadata[prefix + "temp"].is_set(), prefix, "temp", "penalty_repeat"))
    for (const char* feature : {"sequence", "mirostat", "xtc_probability"}) metadata[prefix + feature].expect_unset();
  if (read.choice.repetition_penalty != 1 && metadata[prefix + "penalty_last_n"].number(-1) != -1)
    metadata[prefix + "penalty_last_n"].refuse_as_lacking();
  for (const char* role : {"eos", "eot", "eom"})
    if (const Json id = metadata[text_of("tokenizer.ggml.", role, "_token_id")]) read.ends.push_back(id.id());
  return read;
}

std::int64_t GenerationConfig::most_tokens_after(std::int64_t prompt_tokens) const {
  constexpr std::int64_t usual = 256;
  if (settings_["min_length"].number(0) > static_cast<double>(prompt_tokens))
    settings_["min_length"].refuse_as_lacking();
  if (tokens_ || settings_["max_new_tokens"]) return tokens_ ? *tokens_ : settings_["max_new_tokens"].size();
  const Json length = settings_["max_length"];
  if (!length) return usual;
  if (length.size() <= prompt_tokens) length.refuse_as_damaged("above the prompt's length unless --tokens is given");
  return std::min(usual, length.size() - prompt_tokens);
}

}  // namespace examples
