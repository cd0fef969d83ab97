// WordPiece: a word is its longest known start, and then the rest in the same way.
#include <algorithm>

#include "examples/common/tokenizer/stages.hpp"

namespace examples {
namespace {

class WordPieces {
 public:
  WordPieces(const Json& model, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        prefix_(model["continuing_subword_prefix"].text()),
        most_letters_(model["max_input_chars_per_word"].size()) {
    const auto unknown = vocabulary_.find(model["unk_token"].text());
    if (unknown == vocabulary_.end()) model["unk_token"].refuse_as_damaged("in the vocabulary");
    unknown_ = unknown->second;
  }

  void operator()(const std::string& word, Ids& ids) const {
    const std::size_t first = ids.size();
    const auto letters = std::ranges::count_if(word, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
    if (letters <= most_letters_ && append_pieces(word, ids)) return;
    ids.resize(first);
    ids.push_back(unknown_);
  }

 private:
  [[nodiscard]] bool append_pieces(std::string_view rest, Ids& ids) const {
    for (std::string_view prefix; !rest.empty(); prefix = prefix_) {
      // A piece that ends inside a letter is in no vocabulary, so it can shrink by bytes.
      std::string piece = std::string(prefix).append(rest);
      auto found = vocabulary_.end();
      while (piece.size() > prefix.size() && (found = vocabulary_.find(piece)) == vocabulary_.end()) piece.pop_back();
      if (found == vocabulary_.end()) return false;
      ids.push_back(found->second);
      rest.remove_prefix(piece.size() - prefix.size());
    }
    return true;
  }

  Vocabulary vocabulary_;
  std::string prefix_;
  std::int64_t most_letters_;
  std::int32_t unknown_ = 0;
};

}  // namespace

WordEncoder make_word_pieces(const Json& model, Vocabulary vocabulary) {
  return WordPieces(model, std::move(vocabulary));
}

}  // namespace examples
