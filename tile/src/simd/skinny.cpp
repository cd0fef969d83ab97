// The mainloop for a few rows, whose speed is that of reading the right operand once. That operand is walked in its own
// order, a few long lines at a time. A block of it stays in registers while the rows' sums pass by from the first
// cache.
#include "tile/src/simd/operands.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles::simd {
namespace {

class Skinny {
 public:
  Skinny(const WorkTile& tile, Lookahead ahead)
      : tile_(tile),
        k_(tile.k),
        tiling_(tile.tiling),
        lanes_(tile.lanes),
        rows_(tiling_.rows == 1 ? k_.constant(DType::i32, 1) : tile.rows),
        sums_(k_.shared(tile.dtype, tiling_.rows * tiling_.columns)),
        totals_(k_.shared(tile.dtype, tiling_.rows * tiling_.columns)),
        left_(tile, tiling_.rows, tiling_.k),
        right_(tile, ahead, simd_chunk) {}

  void record() const {
    tile_.for_each_matrix([&](const Value& first) {
      tile_.for_each_column(first, lanes_, [&](const Value& column) {
        k_.loop(0, rows_, 1, [&](const Value& row) {
          for (const Memory& memory : {sums_, totals_}) memory.store(sum_index(row, column), tile_.zeros);
        });
      });
    });
    tile_.for_each_step(tiling_.k, [&](const Step& step) {
      left_.pack(tile_.zero, rows_, step);
      tile_.for_each_matrix([&](const Value& first) { multiply(step, first); });
    });
    tile_.store(tile_.zero, tile_.rows, lanes_, [&](const Value& row, const Value& column) {
      return totals_.load_vector(sum_index(row, column), lanes_);
    });
    tile_.product.epilogue.end();
  }

 private:
  /// The sums of one vector of columns lie together, as [rows, lanes].
  [[nodiscard]] Value sum_index(const Value& row, const Value& column) const {
    return column * tiling_.rows + row * lanes_;
  }

  /// A band is the columns whose lines are read side by side: one vector's along K, and else all.
  void multiply(const Step& step, const Value& first) const {
    const bool is_k_major = right_.is_k_major();
    if (is_k_major && tiling_.rows == 1 && !right_.is_banded()) return multiply_one_row(step, first);
    tile_.for_each_column(first, is_k_major ? lanes_ : tiling_.columns, [&](const Value& band) {
      const auto for_each_vector = [&](const WorkTile::Body& body) {
        is_k_major ? body(band) : tile_.for_each_column(first, lanes_, body);
      };
      k_.loop(0, step.length, simd_chunk, [&](const Value& chunk) {
        const Step own = {step.begin + chunk, min(step.length - chunk, simd_chunk)};
        if (is_k_major) {
          right_.for_each_block(first, band, own, [&](const Value& at, const std::vector<Value>& block) {
            multiply_block(block, band, chunk + at);
          });
        } else {
          k_.loop(0, own.length, lanes_, [&](const Value& at) {
            for_each_vector([&](const Value& column) {
              multiply_block(right_.read(first, column, own.begin + at), column, chunk + at);
            });
          });
        }
        for_each_vector([&](const Value& column) { close_chunk(column); });
      });
    });
  }

  /// Several rows go together, so that one's multiply-add need not wait for its last. The rest go singly.
  void multiply_block(const std::vector<Value>& block, const Value& column, const Value& at) const {
    const auto multiply_rows = [&](const Value& begin, const Value& end, int together) {
      k_.loop(begin, end, together, [&](const Value& first_row) {
        const Value index = sum_index(first_row, column);
        std::vector<Value> sums(together);
        for (int row = 0; row < together; ++row) sums[row] = sums_.load_vector(index + row * lanes_, lanes_);
        for (int next = 0; next < lanes_; ++next)
          for (int row = 0; row < together; ++row)
            sums[row] = fma(left_.at(first_row, row, at, next), block[next], sums[row]);
        for (int row = 0; row < together; ++row) sums_.store(index + row * lanes_, sums[row]);
      });
    };
    const Value whole = rows_ & -tiling_.part_rows;
    multiply_rows(tile_.zero, whole, tiling_.part_rows);
    if (tiling_.part_rows > 1) multiply_rows(whole, rows_, 1);
  }

  void add_to_totals(const Value& index, const Value& sums) const {
    totals_.store(index, totals_.load_vector(index, lanes_) + sums);
  }

  void close_chunk(const Value& column) const {
    k_.loop(0, rows_, 1, [&](const Value& row) {
      const Value index = sum_index(row, column);
      add_to_totals(index, sums_.load_vector(index, lanes_));
      sums_.store(index, tile_.zeros);
    });
  }

  /// A band is one chain of multiply-adds. Narrow bands go in pairs, or memory would wait for the chain.
  void multiply_one_row(const Step& step, const Value& first) const {
    const int lines = std::min(2 * lanes_, 16);
    const Memory chunk_sums = k_.shared(tile_.dtype, tiling_.k / simd_chunk * lines);
    const Value together = padded_to(tile_.columns, lanes_) & -lines;
    k_.loop(first, first + together, lines,
            [&](const Value& column) { multiply_bands(step, first, column, lines / lanes_, chunk_sums); });
    if (lanes_ < lines)
      k_.when(together < tile_.columns, [&] { multiply_bands(step, first, first + together, 1, chunk_sums); });
  }

  /// The second band is a chunk ahead, and wraps round. In step, lines a page apart would overfill a set of the cache.
  void multiply_bands(const Step& step, const Value& first, const Value& column, int count,
                      const Memory& chunk_sums) const {
    const Value whole = step.length & -simd_chunk;
    const auto place = [&](const Value& chunk, int band) { return (chunk / simd_chunk * count + band) * lanes_; };
    k_.loop(0, step.length, simd_chunk, [&](const Value& chunk) {
      const Value later = chunk + simd_chunk;
      const Value chunks[] = {chunk, select(later < whole, later, select(later == whole, 0, chunk))};
      const std::vector<Variable> sums = variables(k_, count, tile_.zeros);
      k_.loop(0, min(step.length - chunk, simd_chunk), lanes_, [&](const Value& in_chunk) {
        for (int band = 0; band < count; ++band) {
          const Value at = chunks[band] + in_chunk;
          for (int next = 0; const Value& right : right_.read(first, column + band * lanes_, step.begin + at))
            sums[band].set(fma(left_.at(tile_.zero, 0, at, next++), right, sums[band]));
        }
      });
      for (int band = 0; band < count; ++band) chunk_sums.store(place(chunks[band], band), sums[band]);
    });
    k_.loop(0, step.length, simd_chunk, [&](const Value& chunk) {
      for (int band = 0; band < count; ++band)
        add_to_totals(column + band * lanes_, chunk_sums.load_vector(place(chunk, band), lanes_));
    });
  }

  const WorkTile& tile_;
  Builder& k_;
  Tiling tiling_;
  int lanes_;
  Value rows_;
  Memory sums_, totals_;  // Of the running chunk, and of those before it.
  LeftStrip left_;
  RightBlocks right_;
};

}  // namespace
}  // namespace giz::tiles::simd

void giz::tiles::simd_skinny(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product) {
  const simd::WorkTile tile = simd::WorkTile::begin("simd_skinny", k, target, tiling, product);
  expect_tiling("simd_skinny", tiling, is_power_of_two(tiling.part_rows) && tiling.rows % tiling.part_rows == 0,
                "parts whose rows are a power of two that divides the tile's");
  const bool only_streams = tiling.rows == 1 && product.right.major() == Major::mn && crowds_first_cache(target);
  simd::Skinny(tile, only_streams ? Lookahead{.second = 512} : Lookahead{.first = 256}).record();
}
