// A quantized right operand, transposed while it is still packed.
#pragma once

#include <giz/tile/block_format.hpp>

#include "tile/src/simd/work_tile.hpp"

namespace giz::tiles::simd {

/// As many of its rows as a vector has lanes, turned so that each lane has one. Lanes past the edge hold any numbers.
class Band {
 public:
  /// No group ends inside so many elements, counted from the start of a step.
  static constexpr int least_span = 16;
  [[nodiscard]] static bool suits(const BlockFormat& format) {
    return format.aligned && format.group % least_span == 0;
  }

  Band(const WorkTile& tile, const BlockSource& source, int longest_step);

  /// Walks over a step of the band from `column`, in the matrix that starts at `first`. `body` takes how far into the
  /// step each `span` starts, and may read its words and factors. The span is a power of two, up to 32.
  void for_each_span(const Value& first, const Value& column, const Step& step, int span,
                     const WorkTile::Body& body) const;
  /// The parts of the Fields of the word that is `later` words after the element `at`.
  [[nodiscard]] std::vector<Value> parts(const Value& at, int later) const;
  [[nodiscard]] BlockMatrix::Factors factors(const Step& step, const Value& at) const;
  [[nodiscard]] const BlockMatrix& blocks() const { return blocks_; }

 private:
  /// Its first row, and how many lie inside the tile.
  struct Lines {
    Row top;
    Value present;
  };
  using Read = std::function<std::vector<Value>(const Value& row)>;

  [[nodiscard]] Value group_of(const Value& k_index) const;
  void stage_factors(const Lines& lines, const Step& step) const;
  void stage_words(const Lines& lines, const Step& step, const Value& at) const;
  /// Stores the transposed vectors that `read` gives for each line, one square after the other.
  void stage(const Lines& lines, const Read& read, const Memory& to, const Value& index) const;
  /// The same at an edge, where `read` takes care.
  void stage_by_lines(const Lines& lines, const Read& read, const Memory& to, const Value& index, int squares) const;

  const WorkTile& tile_;
  Builder& k_;
  const Matrix& rows_;
  const BlockMatrix& blocks_;
  BlockFormat format_;
  int lanes_, parts_, kinds_;  // Of factors: scales, and any biases.
  Memory words_, factors_;
};

}  // namespace giz::tiles::simd
