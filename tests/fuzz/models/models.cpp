// The files of a model that the examples read.
#include <algorithm>
#include <fstream>

#include "examples/common/tokenizer/tokenizer.hpp"
#include "tests/fuzz/targets/targets.hpp"
#include "tests/support/temporary_folder.hpp"

namespace giz::fuzz {
namespace {

/// The examples refuse with a runtime_error. Those of the JSON library, and a broken promise, are of other classes.
Verdict verdict_on(const std::function<void()>& read) {
  try {
    read();
    return Verdict::accepted;
  } catch (const std::runtime_error&) {
    return Verdict::refused;
  }
}

Verdict tokenize(std::string_view input) {
  static const test::TemporaryFolder folder;
  std::ofstream(folder.path() / "tokenizer.json", std::ios::binary) << input;
  return verdict_on([&] {
    const examples::Tokenizer tokenizer(examples::ModelFiles(folder.path()),
                                        examples::Json("config.json", R"({"vocab_size": 8})"));
    examples::Ids ids = tokenizer.encode("ab É <s> 東12 a<s>b");
    require(std::ranges::all_of(ids, [](std::int32_t id) { return id >= 0 && id < 8; }), "the model has every id");
    tokenizer.truncate(ids, 3);
    for (const std::int32_t id : ids) static_cast<void>(tokenizer.bytes_of(id));
  });
}

}  // namespace

std::vector<Target> model_targets() {
  constexpr const char* byte_pairs =
      R"json({"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
    "added_tokens": [{"id": 3, "content": "<s>", "lstrip": true, "rstrip": true, "single_word": true}],
    "normalizer": {"type": "NFC"}, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "Split", "pattern": {"Regex": "[\\w&&[^b]]*|\\s+(?!\\S)"}}, {"type": "Digits"}, {"type": "ByteLevel"}]}})json";
  constexpr const char* word_pieces = R"({"model": {"vocab": {"?": 0, "a": 1, "#b": 2}, "unk_token": "?",
    "continuing_subword_prefix": "#", "max_input_chars_per_word": 9}, "added_tokens": [{"id": 3, "content": "É"}],
    "normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "cls": ["a", 1], "sep": ["?", 0]}})";
  return {{"tokenizer", tokenize, {byte_pairs, word_pieces}}};
}

}  // namespace giz::fuzz
