// Text to token ids and back, as a model's tokenizer.json and tokenizer_config.json say, or its GGUF file.
#pragma once

#include "examples/common/tokenizer/added_tokens.hpp"

namespace examples {

/// WordPiece as BERT has it, and byte-level BPE. Any other feature in the files is an error.
class Tokenizer {
 public:
  /// `model` is config.json. `lowers` puts every text in lower case before the tokenizer's own normalizer.
  Tokenizer(const ModelFiles& files, const Json& model, bool lowers = false);
  /// From a GGUF file's metadata.
  explicit Tokenizer(const Json& metadata);

  /// With the special tokens that the model expects around a text, which is valid UTF-8.
  [[nodiscard]] Ids encode(std::string_view text) const;
  /// Without them.
  [[nodiscard]] Ids encode_bare(std::string_view text) const;
  /// Drops from the text in what `encode` gave, on the side that the model says, so that `most` ids are left.
  void truncate(Ids& ids, std::size_t most) const;

  /// For byte-level BPE. A character may be spread over several tokens.
  [[nodiscard]] std::string bytes_of(std::int32_t id) const;
  [[nodiscard]] bool is_byte_level() const { return is_byte_level_; }
  [[nodiscard]] bool truncates_left() const { return truncates_left_; }
  [[nodiscard]] bool has_role(std::int32_t id) const;
  [[nodiscard]] const AddedTokens& added() const { return added_; }
  [[nodiscard]] const NamedTokens& named() const { return named_; }
  /// tokenizer_config.json, or the metadata.
  [[nodiscard]] const Json& config() const { return config_; }

 private:
  /// Sets the stages before the model, and tells whether the class is BERT's.
  bool read_stages(const Json& file, const Json& model);
  void read_post_processor(const Json& processor);
  void read_spellings(const Vocabulary& vocabulary, std::int64_t model_ids);
  void expect_in_model(const Ids& ids) const;

  Json config_;
  TokenFinder in_raw_text_, in_normalized_text_;
  Normalizer normalizer_;
  std::vector<Splitter> splitters_;
  WordEncoder word_encoder_;
  AddedTokens added_;
  NamedTokens named_;
  Ids before_, after_;
  bool is_byte_level_ = false, truncates_left_ = false;
  /// One for each row of the model's table.
  std::vector<std::string> spellings_;
};

}  // namespace examples
