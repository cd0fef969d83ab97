#include "examples/embed/search.hpp"

#include "examples/common/text.hpp"

namespace examples {

Tokenized tokenize(giz::List<std::string> texts, const std::string& prompt, const Tokenizer& tokenizer,
                   const SentenceConfig& config) {
  Tokenized result;
  for (const std::string& text : texts) {
    Ids& ids = result.sentences.emplace_back(tokenizer.encode(prompt + text));
    result.shortened += std::ssize(ids) > config.most_tokens ? 1 : 0;
    tokenizer.truncate(ids, config.most_tokens);
  }
  if (config.pools_prompt || prompt.empty()) return result;
  Ids ids = tokenizer.encode(prompt);
  tokenizer.truncate(ids, config.most_tokens);
  const bool has_closing_token = !ids.empty() && tokenizer.has_role(ids.back());
  result.skipped = static_cast<std::int32_t>(ids.size()) - (has_closing_token ? 1 : 0);
  return result;
}

std::vector<Match> best_matches(const std::vector<std::string>& lines, const giz::Array& nearness, std::int64_t top) {
  const std::vector<float> scores = nearness.to_tensor().floats();
  std::vector<Match> matches;
  for (const std::int64_t row : nearness.neg().argsort().to_tensor().ints())
    if (std::ssize(matches) < top && !without_first_spaces(lines[row]).empty()) matches.push_back({row, scores[row]});
  return matches;
}

}  // namespace examples
