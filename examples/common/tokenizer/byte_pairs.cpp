// Byte-level BPE: a word starts as its bytes, and neighbours merge in the order of a list.
#include <algorithm>
#include <array>
#include <map>
#include <queue>

#include "examples/common/text.hpp"
#include "examples/common/tokenizer/stages.hpp"

namespace examples {
namespace {

/// A printable byte is the character of its number. The others get those from 256 on.
constexpr std::array<char32_t, 256> letter_of_byte = [] {
  std::array<char32_t, 256> letters = {};
  for (char32_t byte = 0, spare = 256; byte < 256; ++byte)
    letters[byte] = (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD) ? byte : spare++;
  return letters;
}();

class BytePairs {
 public:
  BytePairs(const Json& merges, bool prefers_whole_words, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)), prefers_whole_words_(prefers_whole_words) {
    for (std::int32_t rank = 0; const Json& entry : merges.items()) {
      const auto id_of = [&](const std::string& token) {
        const auto found = vocabulary_.find(token);
        if (found == vocabulary_.end()) entry.refuse_as_damaged("two tokens that make a third");
        return found->second;
      };
      const auto [left, right] = pair_in(entry);
      merges_[key_of(id_of(left), id_of(right))] = {rank++, id_of(left + right)};
    }
  }

  void operator()(const std::string& word, Ids& ids) const {
    if (prefers_whole_words_ && vocabulary_.contains(word)) return ids.push_back(vocabulary_.at(word));
    Tokens tokens;
    for (const char32_t letter : code_points(word)) {
      std::string token;
      append_utf8(token, letter);
      // The model has never seen a byte that its vocabulary lacks, and its own tokenizer drops it too.
      if (const auto found = vocabulary_.find(token); found != vocabulary_.end())
        tokens.emplace(tokens.size(), found->second);
    }
    merge(tokens);
    for (const auto& [place, id] : tokens) ids.push_back(id);
  }

 private:
  /// Ids by the place where they start.
  using Tokens = std::map<std::size_t, std::int32_t>;
  struct Merge {
    std::int32_t rank, id;
  };

  static std::pair<std::string, std::string> pair_in(const Json& entry) {
    if (entry.is_list()) {
      const std::vector<Json> two = entry.items();
      if (two.size() == 2) return {two[0].text(), two[1].text()};
    } else if (const std::size_t space = entry.text().find(' '); space != std::string::npos) {
      return {entry.text().substr(0, space), entry.text().substr(space + 1)};
    }
    entry.refuse_as_damaged("two tokens");
  }

  static std::int64_t key_of(std::int32_t left, std::int32_t right) { return std::int64_t{left} << 32 | right; }

  /// Of that token with the next, or null.
  [[nodiscard]] const Merge* merge_at(const Tokens& tokens, Tokens::const_iterator left) const {
    if (left == tokens.end() || std::next(left) == tokens.end()) return nullptr;
    const auto found = merges_.find(key_of(left->second, std::next(left)->second));
    return found == merges_.end() ? nullptr : &found->second;
  }

  void merge(Tokens& tokens) const {
    using RankAndPlace = std::pair<std::int32_t, std::size_t>;
    std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> offers;
    const auto offer = [&](Tokens::const_iterator left) {
      if (const Merge* possible = merge_at(tokens, left)) offers.emplace(possible->rank, left->first);
    };
    for (auto token = tokens.begin(); token != tokens.end(); ++token) offer(token);
    while (!offers.empty()) {
      const auto [rank, place] = offers.top();
      offers.pop();
      const auto left = tokens.find(place);
      const Merge* const best = merge_at(tokens, left);
      if (best == nullptr || best->rank != rank) continue;  // One of the two has merged since.
      left->second = best->id;
      tokens.erase(std::next(left));
      offer(left);
      if (left != tokens.begin()) offer(std::prev(left));
    }
  }

  Vocabulary vocabulary_;
  std::unordered_map<std::int64_t, Merge> merges_;
  bool prefers_whole_words_;
};

}  // namespace

WordEncoder make_byte_pairs(const Json& model, Vocabulary vocabulary) {
  for (const char* feature :
       {"dropout", "unk_token", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix"})
    model[feature].expect_unset();
  return make_byte_pairs(model["merges"], model["ignore_merges"].flag(false), std::move(vocabulary));
}

WordEncoder make_byte_pairs(const Json& merges, bool prefers_whole_words, Vocabulary vocabulary) {
  return BytePairs(merges, prefers_whole_words, std::move(vocabulary));
}

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) append_utf8(spelling, letter_of_byte[static_cast<unsigned char>(byte)]);
  return spelling;
}

std::string unspell_bytes(std::string_view spelling) {
  std::string bytes;
  for (const char32_t letter : code_points(spelling)) {
    const auto byte = std::ranges::find(letter_of_byte, letter) - letter_of_byte.begin();
    byte < 256 ? bytes.push_back(static_cast<char>(byte)) : append_utf8(bytes, letter);
  }
  return bytes;
}

}  // namespace examples
