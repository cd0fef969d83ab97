// The stages of a tokenizer, each made from its entry in tokenizer.json.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "examples/common/json.hpp"

namespace examples {

using Ids = std::vector<std::int32_t>;
using Vocabulary = std::unordered_map<std::string, std::int32_t>;

using Normalizer = std::function<std::string(std::string_view text)>;
/// Appends the words of a text.
using Splitter = std::function<void(std::string_view text, std::vector<std::string>& words)>;
/// Appends the ids of a word.
using WordEncoder = std::function<void(const std::string& word, Ids& ids)>;

struct BertNormalization {
  bool cleans = true, spaces_ideographs = true, lowers = true, strips_accents = true;
};

struct WordPieceRules {
  std::int32_t unknown = 0;
  std::string prefix = "##";
  std::int64_t most_letters = 100;
};

[[nodiscard]] Normalizer make_normalizer(const Json& normalizer);
[[nodiscard]] Normalizer make_bert_normalizer(BertNormalization steps);
/// `then` may be null.
[[nodiscard]] Normalizer after_lowering(Normalizer then);
/// Each splits the words of the one before. `adds_space` takes the place of ByteLevel's add_prefix_space.
[[nodiscard]] std::vector<Splitter> make_splitters(const Json& pre_tokenizer, std::optional<bool> adds_space);
/// At spaces, and around each punctuation mark.
void split_as_bert(std::string_view text, std::vector<std::string>& words);
[[nodiscard]] WordEncoder make_word_pieces(const Json& model, Vocabulary vocabulary);
[[nodiscard]] WordEncoder make_word_pieces(const WordPieceRules& rules, Vocabulary vocabulary);
[[nodiscard]] WordEncoder make_byte_pairs(const Json& model, Vocabulary vocabulary);
/// If it `prefers_whole_words`, a word of the vocabulary is one token whatever the merges say.
[[nodiscard]] WordEncoder make_byte_pairs(const Json& merges, bool prefers_whole_words, Vocabulary vocabulary);

/// A byte-level vocabulary spells each byte as a printable character. Other characters stand for themselves.
[[nodiscard]] std::string spell_bytes(std::string_view bytes);
[[nodiscard]] std::string unspell_bytes(std::string_view spelling);

}  // namespace examples
