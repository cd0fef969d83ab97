// An operand as a memory unit takes it: in 32-bit words, each with one row's next two or four elements along K.
#pragma once

#include "tile/src/simd/work_tile.hpp"

namespace giz::tiles::simd {

/// Reads as many rows as a vector has lanes, and as many words of each.
class WordSquares {
 public:
  WordSquares(const WorkTile& tile, const Source& source);

  /// Vectors of words that run along the `wanted` axis, with zeros past the edges. `locate` gives the row that lies so
  /// many below the first. It asks for the elements that lie `ahead`, an i64, of those in a matrix.
  [[nodiscard]] std::vector<Value> read(const std::function<Row(const Value&)>& locate, const Value& k_index,
                                        Major wanted, const std::optional<Value>& ahead) const;

 private:
  /// Along the source's major axis.
  [[nodiscard]] std::vector<Value> words_of(const std::function<Value(int)>& line) const;

  const WorkTile& tile_;
  Builder& k_;
  const Source& source_;
  int in_word_, lines_, length_;  // A square is so many lines of the source, of that length.
  Memory edge_;
};

/// The words of which each has one element of each of the vectors, the first lowest.
[[nodiscard]] Value joined_in_words(List<Value> vectors);

}  // namespace giz::tiles::simd
