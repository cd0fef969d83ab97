// Text to token ids and back, as a model's tokenizer.json says.
#pragma once

#include <optional>

#include "examples/common/pattern.hpp"
#include "examples/common/tokenizer/stages.hpp"

namespace examples {

/// WordPiece as BERT has it, and byte-level BPE. Any other feature in the file is an error.
class Tokenizer {
 public:
  /// `model_ids` is how many ids the model has rows for.
  Tokenizer(const Json& file, std::int64_t model_ids);

  /// With the special tokens that the model expects around a text, which is valid UTF-8.
  [[nodiscard]] Ids encode(std::string_view text) const;
  /// Drops the end of the text from what `encode` gave, so that `most` ids are left.
  void truncate(Ids& ids, std::size_t most) const;

  /// For byte-level BPE. A character may be spread over several tokens.
  [[nodiscard]] std::string bytes_of(std::int32_t id) const;
  /// Whether that text is one of the added tokens.
  [[nodiscard]] bool has_added(const std::string& token) const { return added_.contains(token); }

 private:
  void read_added_tokens(const Json& tokens);
  void read_post_processor(const Json& processor);

  Normalizer normalizer_;
  std::vector<Splitter> splitters_;
  WordEncoder word_encoder_;
  Vocabulary added_;
  std::optional<Pattern> added_pattern_;
  Ids before_, after_;
  std::vector<std::string> spellings_;
};

}  // namespace examples
