// The mainloop for a memory unit. The left operand's rows are packed into the second cache. Panels of the right one
// take turns in the first, as words, and each meets every strip of rows.
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "tile/src/simd/operands.hpp"
#include "tile/src/simd/word_squares.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles::simd {
namespace {

/// The left row that is asked for lies so many below the one that is copied.
constexpr int rows_ahead = 4;
/// From so many rows on, the unit works on a panel for as long as the next one takes to come from memory.
constexpr int many_rows = 128;

/// The bits of an f32 that is rounded as a cast to bf16 would, in four operations for the cast's seven. Taking off a
/// 65,536th keeps just 8 bits of that, but nothing of an infinity.
Value rounded_to_bf16(const Value& value) {
  constexpr float shift = 65536;
  const Value part = value - value * (1 - 1 / shift);
  return bitcast(select(part == part, part * shift, value), DType::u32);
}

class Mma {
 public:
  Mma(const WorkTile& tile, const MatrixUnit& unit)
      : tile_(tile),
        k_(tile.k),
        tiling_(tile.tiling),
        unit_(unit),
        lanes_(tile.lanes),
        in_word_(unit.right.interleave),
        panel_(tiling_.part_columns),
        together_(tile.product.right.major() == Major::k ? panel_
                                                         : tiling_.columns / tile.product.interleave.matrices()),
        left_pitch_(tiling_.stages * tiling_.k + cache_line_bytes / 4 * in_word_),
        totals_pitch_(tiling_.columns + tile.in_cache_line()),
        left_(k_.shared(unit.input, tiling_.rows * left_pitch_)),
        panels_(k_.shared(unit.input, together_ * tiling_.k)),
        totals_(k_.shared(unit.sum, tiling_.rows * totals_pitch_)),
        rows_(padded_to(tile.rows, tiling_.part_rows)),
        right_(tile, tile.product.right) {
    const auto* const blocks = dynamic_cast<const BlockSource*>(&tile.product.right);
    if (blocks != nullptr && Band::suits(blocks->blocks().format())) band_.emplace(tile, *blocks, tiling_.k);
  }

  void record() const {
    k_.when(tile_.work.k_end <= tile_.work.k_begin, [&] {
      k_.loop(0, tile_.rows * totals_pitch_, lanes_,
              [&](const Value& index) { totals_.store(index, bitcast(tile_.zeros, unit_.sum)); });
    });
    tile_.for_each_step(tiling_.stages * tiling_.k, [&](const Step& packed) {
      pack_left(packed);
      tile_.for_each_matrix([&](const Value& first) {
        tile_.for_each_column(first, together_, [&](const Value& column) { multiply_panels(packed, first, column); });
      });
    });
    tile_.store(tile_.zero, tile_.rows, panel_, [&](const Value& row, const Value& column) {
      return cast(totals_.load_vector(row * totals_pitch_ + column, panel_), tile_.dtype);
    });
    tile_.product.epilogue.end();
  }

 private:
  /// Some panels of the matrix that starts at `first`, over a step that starts so far `into` what is packed.
  struct Panels {
    Value first, begin, end;
    Step step;
    Value into;
    /// For a right operand that is a matrix: the i64 distance to the elements that are needed next.
    std::optional<Value> ahead;
  };

  void pack_left(const Step& step) const {
    const Source& source = tile_.product.left;
    const Matrix* const matrix = matrix_of(source);
    if (source.major() == Major::k) {
      return k_.loop(0, rows_, 1, [&](const Value& row) {
        if (matrix != nullptr) {
          const Row later = tile_.left_row(min(row + rows_ahead, tile_.rows - 1));
          k_.loop(0, step.length, unit_.depth, [&](const Value& at) {
            matrix->memory.prefetch(step.index(*matrix, later, at), CacheLevel::second);
          });
        }
        copy_left_row(tile_, tile_.left_row(min(row, tile_.rows - 1)), step, left_, row * left_pitch_, unit_.depth);
      });
    }
    const WordSquares squares(tile_, source);
    k_.loop(0, step.length, unit_.depth, [&](const Value& at) {
      k_.loop(0, rows_, lanes_, [&](const Value& top) {
        const auto locate = [&](const Value& row) { return tile_.left_row(top + row); };
        const auto ahead = matrix != nullptr ? std::optional(widened(matrix->pitch) * unit_.depth) : std::nullopt;
        for (int row = 0; const Value& words : squares.read(locate, step.begin + at, Major::k, ahead))
          left_.store(top * left_pitch_ + at + row++ * left_pitch_, bitcast(words, unit_.input));
      });
    });
  }

  /// Where the columns are adjacent in memory, all of the tile's panels are packed together.
  void multiply_panels(const Step& packed, const Value& first, const Value& column) const {
    const Value end = min(column + together_, first + padded_to(tile_.columns, panel_));
    k_.loop(0, packed.length, tiling_.k, [&](const Value& into) {
      const Step step = {packed.begin + into, min(packed.length - into, tiling_.k)};
      const Panels panels = {first, column, end, step, into, distance_to_next(packed, into)};
      band_ ? decode_right(*band_, panels) : pack_right(panels);
      k_.loop(column, end, panel_, [&](const Value& panel) {
        k_.loop(0, rows_, tiling_.part_rows, [&](const Value& row) { multiply(panels, row, panel); });
      });
    });
  }

  [[nodiscard]] std::optional<Value> distance_to_next(const Step& packed, const Value& into) const {
    const Matrix* const matrix = matrix_of(tile_.product.right);
    if (matrix == nullptr) return std::nullopt;
    if (matrix->major == Major::mn) return widened(matrix->pitch) * unit_.depth;
    return select(packed.length - into > tiling_.k, k_.constant(DType::i64, tiling_.k),
                  widened(matrix->pitch) * panel_ - widened(into));
  }
  /// With many rows, memory is asked for the next panel while the unit works, and else while this one is packed.
  [[nodiscard]] bool asks_while_multiplying() const {
    return tile_.product.right.major() == Major::k && tiling_.rows >= many_rows;
  }

  /// A panel is [step / in_word, panel * in_word].
  void store_words(const Panels& panels, const Value& column, const Value& at, const std::vector<Value>& words) const {
    const Value own = column - panels.begin;
    const Value index = (own & -panel_) * tiling_.k + at * panel_ + (own & (panel_ - 1)) * in_word_;
    for (int line = 0; const Value& vector : words)
      panels_.store(index + line++ * panel_ * in_word_, bitcast(vector, unit_.input));
  }

  void pack_right(const Panels& panels) const {
    const auto pack = [&](const Value& column, const Value& at) {
      const auto locate = [&](const Value& row) { return tile_.right_row(panels.first, column + row); };
      const std::optional<Value> ahead = asks_while_multiplying() ? std::nullopt : panels.ahead;
      store_words(panels, column, at, right_.read(locate, panels.step.begin + at, Major::mn, ahead));
    };
    const auto across = [&](const WorkTile::Body& body) { k_.loop(panels.begin, panels.end, lanes_, std::cref(body)); };
    const auto along = [&](const WorkTile::Body& body) {
      k_.loop(0, panels.step.length, unit_.depth, std::cref(body));
    };
    if (tile_.product.right.major() == Major::k)
      return across([&](const Value& column) { along(std::bind_front(pack, column)); });
    along([&](const Value& at) { across([&](const Value& column) { pack(column, at); }); });
  }

  void decode_right(const Band& band, const Panels& panels) const {
    const BlockMatrix& blocks = band.blocks();
    k_.loop(panels.begin, panels.end, lanes_, [&](const Value& column) {
      // The spans may end inside the unit's depth, and stale bits would spoil the sums even beside zeros.
      k_.when((panels.step.length & (unit_.depth - 1)) != 0, [&] {
        store_words(panels, column, panels.step.length & -unit_.depth, std::vector(lanes_, tile_.zeros));
      });
      band.for_each_span(panels.first, column, panels.step, Band::least_span, [&](const Value& at) {
        const BlockMatrix::Factors factors = band.factors(panels.step, at);
        std::vector<Value> words;
        for (int word = 0; word < Band::least_span / blocks.format().in_word(); ++word) {
          const std::vector<Value> parts = band.parts(at, word);
          const auto element = [&](int field) { return rounded_to_bf16(blocks.unpack_field(parts, field, factors)); };
          for (int field = 0; field < blocks.format().in_word(); field += 2) {
            const Value low = element(field) >> 16;
            words.push_back(low | element(field + 1));
          }
        }
        store_words(panels, column, at, words);
      });
    });
  }

  void multiply(const Panels& panels, const Value& row, const Value& panel) const {
    const Tile sums(totals_, row * totals_pitch_ + panel, tiling_.part_rows, panel_, totals_pitch_);
    const Value left = row * left_pitch_ + panels.into, right = (panel - panels.begin) * tiling_.k;
    const Value goes_on = panels.step.begin > tile_.work.k_begin;
    const std::vector<Value> wanted = lines_to_ask_for(panels, row);
    k_.loop(0, panels.step.length, unit_.depth, [&](const Value& at) {
      for (const Value& line : wanted)
        matrix_of(tile_.product.right)->memory.prefetch(line + widened(at), CacheLevel::second);
      k_.multiply_in_memory(unit_, sums, Tile(left_, left + at, tiling_.part_rows, unit_.depth, left_pitch_),
                            Tile(panels_, right + at * panel_, unit_.depth / in_word_, panel_ * in_word_),
                            goes_on | (at > 0));
    });
  }

  /// Where a strip's share of the next panel's lines starts.
  [[nodiscard]] std::vector<Value> lines_to_ask_for(const Panels& panels, const Value& row) const {
    if (!panels.ahead || !asks_while_multiplying()) return {};
    const Matrix& matrix = *matrix_of(tile_.product.right);
    std::vector<Value> lines(giz::ceil_div(panel_ * tiling_.part_rows, tiling_.rows));
    for (int next = 0; Value & line : lines) {
      const Row own = tile_.right_row(panels.first, panels.begin + row * panel_ / tiling_.rows + next++);
      line = panels.step.index(matrix, own, tile_.zero) + *panels.ahead;
    }
    return lines;
  }

  const WorkTile& tile_;
  Builder& k_;
  Tiling tiling_;
  MatrixUnit unit_;
  int lanes_, in_word_;
  int panel_, together_;           // The columns of one panel, and of those that are packed at once.
  int left_pitch_, totals_pitch_;  // A cache line more keeps the rows out of each other's cache sets.
  Memory left_, panels_, totals_;
  Value rows_;  // In whole strips.
  WordSquares right_;
  std::optional<Band> band_;
};

}  // namespace
}  // namespace giz::tiles::simd

const giz::MatrixUnit* giz::tiles::simd_unit(const Target& target, DType dtype) {
  for (const MatrixUnit& unit : target.memory_units)
    if (unit.input == dtype && unit.columns == simd_lanes(target) && has_simd(target)) return &unit;
  return nullptr;
}

void giz::tiles::simd_mma(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product) {
  const simd::WorkTile tile = simd::WorkTile::begin("simd_mma", k, target, tiling, product);
  const DType dtype = product.left.dtype();
  const MatrixUnit* const unit = simd_unit(target, dtype);
  if (unit == nullptr || product.right.dtype() != dtype) {
    throw_usage("simd_mma: the target has no memory unit for {} times {}. Use simd_packed.", name_of(dtype),
                name_of(product.right.dtype()));
  }
  if (dtype == DType::i8 && (product.left_scales || dynamic_cast<const BlockSource*>(&product.right) != nullptr))
    throw_usage("simd_mma takes no scales of i8 that change along K. Use simd_bytes.");
  expect_tiling(
      "simd_mma", tiling,
      is_power_of_two(tiling.part_rows) && tiling.rows % std::max(tiling.part_rows, tile.lanes) == 0 &&
          tiling.part_columns == unit->max_columns &&
          tiling.columns >= product.interleave.matrices() * tiling.part_columns && tiling.stages >= 1 &&
          tiling.stages <= 32,
      "from 1 to 32 stages, parts as wide as the unit takes, a part for each matrix, and rows that are whole parts and "
      "whole vectors");
  simd::Mma(tile, *unit).record();
}
