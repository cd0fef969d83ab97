#include "tile/src/simd/word_squares.hpp"

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"

namespace giz::tiles::simd {

Value joined_in_words(List<Value> vectors) {
  const int bits = 32 / static_cast<int>(vectors.size());
  std::optional<Value> words;
  for (int place = 0; const Value& vector : vectors) {
    const Value own = cast(bitcast(vector, bits == 8 ? DType::u8 : DType::u16), DType::u32) << place++ * bits;
    words = words ? *words | own : own;
  }
  return words.value();
}

WordSquares::WordSquares(const WorkTile& tile, const Source& source)
    : tile_(tile),
      k_(tile.k),
      source_(source),
      in_word_(4 / static_cast<int>(size_of(source.dtype()))),
      lines_(source.major() == Major::k ? tile.lanes : tile.lanes * in_word_),
      length_(tile.lanes * tile.lanes * in_word_ / lines_),
      edge_(k_.shared(source.dtype(), lines_ * length_)) {}

std::vector<Value> WordSquares::words_of(const std::function<Value(int)>& line) const {
  std::vector<Value> words;
  for (int first = 0; first < lines_; first += lines_ / tile_.lanes) {
    std::vector<Value> lines;
    while (std::ssize(lines) < lines_ / tile_.lanes) lines.push_back(line(first + static_cast<int>(lines.size())));
    words.push_back(lines.size() == 1 ? bitcast(lines[0], DType::u32) : joined_in_words(lines));
  }
  return words;
}

std::vector<Value> WordSquares::read(const std::function<Row(const Value&)>& locate, const Value& k_index, Major wanted,
                                     const std::optional<Value>& ahead) const {
  const bool is_k_major = source_.major() == Major::k;
  const std::vector<Variable> square = variables(k_, tile_.lanes, bitcast(tile_.zeros, DType::u32));
  const Row top = locate(tile_.zero);
  // A loop through workgroup memory keeps the rare case's code small.
  const auto read_at_edge = [&] {
    k_.loop(0, lines_, 1, [&](const Value& line) {
      edge_.store(line * length_, is_k_major ? source_.load(locate(line), k_index, length_)
                                             : source_.load(top, k_index + line, length_));
    });
    refill(square, words_of([&](int line) { return edge_.load_vector(line * length_, length_); }));
  };
  if (const Matrix* const matrix = matrix_of(source_); matrix != nullptr && !matrix->gather) {
    const auto read_inside = [&] {
      Value next = top.start + matrix->k_offset(k_index);
      refill(square, words_of([&](int) {
               const Value index = std::exchange(next, next + widened(matrix->pitch));
               if (ahead) matrix->memory.prefetch(index + *ahead, CacheLevel::second);
               return matrix->memory.load_vector(index, length_, Alignment::element);
             }));
    };
    k_.when((top.number <= matrix->rows - tile_.lanes) & (k_index <= matrix->k - tile_.lanes * in_word_), read_inside,
            read_at_edge);
  } else {
    read_at_edge();
  }
  if (wanted != source_.major()) transpose(square);
  return values_of(square);
}

}  // namespace giz::tiles::simd
