// Cutting a text into the words that no token crosses.
#include "examples/common/pattern.hpp"
#include "examples/common/tokenizer/stages.hpp"

namespace examples {
namespace {

using Words = std::vector<std::string>;

/// All of ASCII's signs count as punctuation, and each is a word.
constexpr std::string_view bert_words = R"([\p{P}!-/:-@\[-`{-~]|[^\s\p{P}!-/:-@\[-`{-~]+)";
/// What tokenizer.json means by `use_regex`.
constexpr std::string_view gpt2_words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

enum class Between { dropped, kept };

Splitter at_matches(std::string_view expression, Between between) {
  return [pattern = Pattern(expression), between](std::string_view text, Words& words) {
    pattern.split(text, [&](std::string_view piece, bool is_match) {
      if (is_match || between == Between::kept) words.emplace_back(piece);
    });
  };
}

void add_splitters(const Json& entry, std::vector<Splitter>& splitters) {
  const std::string_view type = entry["type"].one_of({"BertPreTokenizer", "ByteLevel", "Digits", "Split", "Sequence"});
  if (type == "Sequence") {
    for (const Json& step : entry["pretokenizers"].items()) add_splitters(step, splitters);
  } else if (type == "BertPreTokenizer") {
    splitters.push_back(at_matches(bert_words, Between::dropped));
  } else if (type == "Digits") {
    splitters.push_back(at_matches(entry["individual_digits"].flag(false) ? R"(\p{N})" : R"(\p{N}+)", Between::kept));
  } else if (type == "Split") {
    entry["behavior"].expect("Isolated");
    entry["pattern"]["String"].expect_unset();
    splitters.push_back(at_matches(entry["pattern"]["Regex"].text(), Between::kept));
  } else {
    if (entry["add_prefix_space"].flag(true)) {
      splitters.emplace_back([](std::string_view text, Words& words) {
        words.push_back((text.empty() || text.starts_with(' ') ? "" : " ") + std::string(text));
      });
    }
    if (entry["use_regex"].flag(true)) splitters.push_back(at_matches(gpt2_words, Between::kept));
    splitters.emplace_back([](std::string_view text, Words& words) { words.push_back(spell_bytes(text)); });
  }
}

}  // namespace

std::vector<Splitter> make_splitters(const Json& pre_tokenizer) {
  std::vector<Splitter> splitters;
  if (pre_tokenizer) add_splitters(pre_tokenizer, splitters);
  return splitters;
}

}  // namespace examples
