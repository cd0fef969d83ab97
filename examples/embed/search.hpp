// From lines of text to tokens, and from their scores to a ranking.
#pragma once

#include <giz/array.hpp>

#include "examples/common/tokenizer/tokenizer.hpp"
#include "examples/embed/sentence_config.hpp"

namespace examples {

struct Tokenized {
  std::vector<Ids> sentences;
  /// The tokens at the start of each that pooling leaves out.
  std::int32_t skipped = 0;
  std::int64_t shortened = 0;
};

[[nodiscard]] Tokenized tokenize(giz::List<std::string> texts, const std::string& prompt, const Tokenizer& tokenizer,
                                 const SentenceConfig& config);

struct Match {
  std::int64_t row;
  float score;
};

/// The `top` nearest lines. Blank ones mean nothing, and are left out.
[[nodiscard]] std::vector<Match> best_matches(const std::vector<std::string>& lines, const giz::Array& nearness,
                                              std::int64_t top);

}  // namespace examples
