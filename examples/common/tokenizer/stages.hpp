// The stages of a tokenizer, each made from its entry in tokenizer.json.
#pragma once

#include <functional>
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

[[nodiscard]] Normalizer make_normalizer(const Json& normalizer);
/// Each splits the words of the one before.
[[nodiscard]] std::vector<Splitter> make_splitters(const Json& pre_tokenizer);
[[nodiscard]] WordEncoder make_word_pieces(const Json& model, Vocabulary vocabulary);
[[nodiscard]] WordEncoder make_byte_pairs(const Json& model, Vocabulary vocabulary);

/// A byte-level vocabulary spells each byte as a printable character. Other characters stand for themselves.
[[nodiscard]] std::string spell_bytes(std::string_view bytes);
[[nodiscard]] std::string unspell_bytes(std::string_view spelling);

}  // namespace examples
