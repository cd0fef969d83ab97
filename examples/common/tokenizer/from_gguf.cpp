// A tokenizer from a GGUF file, which lists its tokens and merges, but only names its way of splitting.
#include "examples/common/refuse.hpp"
#include "examples/common/tokenizer/tokenizer.hpp"

namespace examples {
namespace {

/// The numbers of tokenizer.ggml.token_type.
enum TokenType : std::uint8_t { unknown_token = 2, control_token = 3, user_token = 4, unused_token = 5 };

/// The pre_tokenizer that tokenizer.json had.
std::string pre_tokenizer_named(std::string_view name) {
  const auto then_bytes = [](const std::string& first, const char* splits_as_gpt2) {
    return text_of(R"({"type": "Sequence", "pretokenizers": [)", first,
                   R"({"type": "ByteLevel", "add_prefix_space": false, "use_regex": )", splits_as_gpt2, "}]}");
  };
  if (name == "gpt-2") return then_bytes("", "true");
  if (name == "smollm" || name == "refact" || name == "starcoder")
    return then_bytes(R"({"type": "Digits", "individual_digits": true},)", "true");
  const std::string pattern =
      text_of(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})",
              name.starts_with("llama") ? "{1,3}" : "", R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)");
  return then_bytes(text_of(R"({"type": "Split", "pattern": {"Regex": )", quoted_as_json(pattern), "}},"), "false");
}

}  // namespace

Tokenizer::Tokenizer(const Json& metadata)
    : config_(metadata), in_raw_text_(false), in_normalized_text_(false), is_byte_level_(true) {
  const auto entry = [&](const std::string& key) { return metadata["tokenizer.ggml." + key]; };
  entry("model").expect("gpt2");
  if (!entry("pre")) entry("pre").refuse_as_damaged("there, as it is in files converted since May 2024");
  const std::string_view name = entry("pre").one_of(
      {"llama-bpe", "llama3", "llama-v3", "qwen2", "deepseek-r1-qwen", "smollm", "refact", "starcoder", "gpt-2"});
  const bool is_llama = name.starts_with("llama");
  splitters_ = make_splitters(Json("the splitting", pre_tokenizer_named(name)), std::nullopt);
  if (name.find("qwen") != std::string_view::npos) normalizer_ = make_normalizer(Json("NFC", R"({"type": "NFC"})"));

  const std::vector<Json> tokens = entry("tokens").items(), types = entry("token_type").items();
  if (types.size() != tokens.size()) entry("token_type").refuse_as_damaged("one with an item for each token");
  Vocabulary vocabulary;
  for (std::int32_t id = 0; id < std::ssize(tokens); ++id) {
    const std::string& content = tokens[id].text();
    const std::int32_t type = types[id].id();
    if (type != unused_token) vocabulary.emplace(content, id);
    if ((type == unknown_token || type == control_token || type == user_token) && !content.empty())
      added_.emplace(content, AddedToken{.content = content, .id = id, .is_special = type != user_token});
  }
  for (const auto& [content, token] : added_) in_raw_text_.add(content, token);
  read_spellings(vocabulary, std::ssize(tokens));
  word_encoder_ = make_byte_pairs(entry("merges"), is_llama, std::move(vocabulary));

  for (const std::string role : {"bos", "eos"}) {
    const Json id = entry(role + "_token_id");
    const bool is_added = entry("add_" + role + "_token").flag(is_llama && role == "bos");
    if (!id && !is_added) continue;
    if (id.id() >= std::ssize(tokens)) id.refuse_as_damaged("the number of a token");
    named_[role + "_token"] = tokens[id.id()].text();
    if (is_added) (role == "bos" ? before_ : after_).push_back(id.id());
  }
}

}  // namespace examples
