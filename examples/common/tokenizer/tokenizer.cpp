#include "examples/common/tokenizer/tokenizer.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

/// Matches any of the tokens, and of two at one place the longer.
Pattern pattern_of(const Vocabulary& tokens) {
  std::vector<std::string> texts;
  for (const auto& [text, id] : tokens) texts.push_back(text);
  std::ranges::sort(texts, std::greater());
  std::string expression;
  for (const std::string& text : texts) {
    if (!expression.empty()) expression += '|';
    for (const char letter : text) {
      if (std::ispunct(static_cast<unsigned char>(letter)) != 0) expression += '\\';
      expression += letter;
    }
  }
  return Pattern(expression);
}

}  // namespace

Tokenizer::Tokenizer(const Json& file, std::int64_t model_ids)
    : normalizer_(make_normalizer(file["normalizer"])), splitters_(make_splitters(file["pre_tokenizer"])) {
  const Json model = file["model"];
  // Old files do not name their kind of model.
  const bool has_merges =
      model["type"] ? model["type"].one_of({"WordPiece", "BPE"}) == "BPE" : model["merges"].is_list();
  if (has_merges) file["decoder"]["type"].expect("ByteLevel");
  if (file["added_tokens"]) read_added_tokens(file["added_tokens"]);
  if (file["post_processor"]) read_post_processor(file["post_processor"]);

  Vocabulary vocabulary;
  for (const auto& [token, id] : model["vocab"].members()) vocabulary.emplace(token, id.id());
  spellings_.resize(model_ids);
  for (const Vocabulary* tokens : {&vocabulary, &added_}) {
    for (const auto& [token, id] : *tokens) {
      if (id >= model_ids)
        refuse("tokenizer.json has the id ", id, ", but vocab_size is ", model_ids, ". Use the model's own tokenizer.");
      spellings_[id] = tokens == &added_ ? spell_bytes(token) : token;
    }
  }
  word_encoder_ = (has_merges ? make_byte_pairs : make_word_pieces)(model, std::move(vocabulary));
}

void Tokenizer::read_added_tokens(const Json& tokens) {
  for (const Json& token : tokens.items()) {
    for (const char* feature : {"single_word", "lstrip", "rstrip"}) token[feature].expect_unset();
    if (normalizer_) token["normalized"].expect_unset();
    added_.emplace(token["content"].text(), token["id"].id());
  }
  if (!added_.empty()) added_pattern_ = pattern_of(added_);
}

void Tokenizer::read_post_processor(const Json& processor) {
  const std::string_view type =
      processor["type"].one_of({"TemplateProcessing", "BertProcessing", "ByteLevel", "Sequence"});
  if (type == "Sequence") {
    for (const Json& step : processor["processors"].items()) read_post_processor(step);
  } else if (type == "BertProcessing") {
    const auto id_of = [](const Json& entry) {
      if (entry.items().size() != 2) entry.refuse_as_damaged("a token and its id");
      return entry.items()[1].id();
    };
    before_ = {id_of(processor["cls"])};
    after_ = {id_of(processor["sep"])};
  } else if (type == "TemplateProcessing") {
    Ids* side = &before_;
    for (const Json& piece : processor["single"].items()) {
      if (piece["Sequence"]) {
        piece["Sequence"]["type_id"].expect_unset();
        side = &after_;
        continue;
      }
      piece["SpecialToken"]["type_id"].expect_unset();
      for (const Json& id : processor["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"].items())
        side->push_back(id.id());
    }
  }
}

Ids Tokenizer::encode(std::string_view text) const {
  Ids ids = before_;
  const auto encode_piece = [&](std::string_view piece, bool is_added) {
    if (is_added) return ids.push_back(added_.at(std::string(piece)));
    std::vector<std::string> words = {normalizer_ ? normalizer_(piece) : std::string(piece)};
    for (const Splitter& split : splitters_)
      for (const std::string& word : std::exchange(words, {})) split(word, words);
    for (const std::string& word : words) word_encoder_(word, ids);
  };
  added_pattern_ ? added_pattern_->split(text, encode_piece) : encode_piece(text, false);
  ids.insert(ids.end(), after_.begin(), after_.end());
  return ids;
}

void Tokenizer::truncate(Ids& ids, std::size_t most) const {
  if (ids.size() <= most) return;
  ids.resize(std::max(most, before_.size() + after_.size()));
  std::ranges::copy_backward(after_, ids.end());
}

std::string Tokenizer::bytes_of(std::int32_t id) const { return unspell_bytes(spellings_.at(id)); }

}  // namespace examples
