// The mainloop for many rows. Each step packs the tile's part of the right operand into panels that stay in the second
// cache. Strips of the left operand take turns in the first, and the micro-kernel multiplies each with every panel.
#include "tile/src/simd/operands.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles::simd {
namespace {

class Packed {
 public:
  explicit Packed(const WorkTile& tile)
      : tile_(tile),
        k_(tile.k),
        kc_(tile.tiling.stages * tile.tiling.k),
        mr_(tile.tiling.part_rows),
        nr_(tile.tiling.part_columns),
        unrolled_(std::min(8, tile.lanes)),
        panels_(k_.shared(tile.dtype, kc_ * tile.tiling.columns)),
        totals_(k_.shared(tile.dtype, round_up(tile.tiling.rows, mr_) * tile.tiling.columns)),
        totals_pitch_(tile.product.interleave.run == 0 ? padded_to(tile.columns, nr_)
                                                       : tile.zero + tile.tiling.columns),
        left_(tile, mr_, kc_),
        right_(tile, {.first = 256}, kc_) {}

  void record() const {
    tile_.for_each_step(kc_, [&](const Step& step) {
      const Value is_first = step.begin == tile_.work.k_begin, is_last = tile_.work.k_end - step.begin <= kc_;
      tile_.for_each_matrix([&](const Value& first) { pack_panels(step, first); });
      k_.loop(0, tile_.rows, mr_, [&](const Value& row) {
        // With one step nothing is carried, and all strips share the totals that are already in the cache.
        const Strip strip = {step,
                             is_first,
                             is_last,
                             row,
                             min(tile_.rows - row, mr_),
                             select(is_first & is_last, 0, row * totals_pitch_)};
        left_.pack(row, mr_, step);
        tile_.for_each_matrix([&](const Value& first) {
          tile_.for_each_column(first, nr_, [&](const Value& column) { multiply(strip, column); });
        });
        k_.when(is_last, [&] {
          tile_.store(row, strip.rows, nr_, [&](const Value& in_strip, const Value& column) {
            return totals_.load_vector(total_index(strip, in_strip, column), nr_);
          });
        });
      });
    });
    tile_.product.epilogue.end();
  }

 private:
  struct Strip {
    Step step;
    Value is_first, is_last, row, rows, first_total;
  };
  /// What the registers hold: some rows of a strip, by one panel's columns.
  struct MicroTile {
    Value row, column, total;
    int rows;
  };

  /// The totals of one strip and one panel lie together, as [mr, nr].
  [[nodiscard]] Value total_index(const Strip& strip, const Value& row, const Value& column) const {
    return strip.first_total + column * mr_ + row * nr_;
  }

  /// A panel is [kc, nr]. The operand is read in its own order.
  void pack_panels(const Step& step, const Value& first) const {
    const Value end = first + padded_to(tile_.columns, nr_);
    const auto store = [&](const Value& column, const Value& at, const std::vector<Value>& block) {
      const Value to = (column & -nr_) * kc_ + at * nr_ + (column & (nr_ - 1));
      for (int next = 0; const Value& vector : block) panels_.store(to + next++ * nr_, vector);
    };
    if (right_.is_k_major()) {
      return k_.loop(first, end, tile_.lanes, [&](const Value& column) {
        right_.for_each_block(first, column, step, std::bind_front(store, column));
      });
    }
    k_.loop(0, step.length, tile_.lanes, [&](const Value& at) {
      k_.loop(first, end, tile_.lanes,
              [&](const Value& column) { store(column, at, right_.read(first, column, step.begin + at)); });
    });
  }

  /// A short strip goes by thirds.
  void multiply(const Strip& strip, const Value& column) const {
    const Value panel = divide(column, nr_).first;
    k_.when(panel < mr_, [&] { left_.prefetch(strip.row + mr_, strip.step, panel); });
    const auto multiply_rows = [&](const Value& row, int rows) {
      const MicroTile part = {row, column, total_index(strip, row, column), rows};
      if (kc_ == simd_chunk) return micro_kernel(strip, part, tile_.zero);
      k_.loop(0, max(strip.step.length, 1), simd_chunk, [&](const Value& chunk) { micro_kernel(strip, part, chunk); });
    };
    k_.when(
        strip.rows > mr_ / 3 * 2, [&] { multiply_rows(tile_.zero, mr_); },
        [&] { k_.loop(0, strip.rows, mr_ / 3, [&](const Value& row) { multiply_rows(row, mr_ / 3); }); });
  }

  /// Adds the products of the chunk that starts so far into the step to the part's totals.
  void micro_kernel(const Strip& strip, const MicroTile& part, const Value& chunk) const {
    // A processor keeps up by itself with a panel that is one cache line wide.
    const bool is_broad = nr_ > tile_.in_cache_line();
    for (int at = 0; !is_broad && at < part.rows * nr_; at += tile_.in_cache_line()) totals_.prefetch(part.total + at);
    const std::vector<Variable> sums = variables(k_, part.rows, splat(k_.constant(tile_.dtype, 0), nr_));
    k_.loop(chunk, min(chunk + simd_chunk, padded_to(strip.step.length, tile_.lanes)), unrolled_, [&](const Value& at) {
      const Value from = part.column * kc_ + at * nr_;
      if (is_broad) prefetch(strip, part, from, divide(at - chunk, unrolled_).first);
      for (int next = 0; next < unrolled_; ++next) {
        const Value right = panels_.load_vector(from + next * nr_, nr_);
        for (int row = 0; row < part.rows; ++row)
          sums[row].set(fma(left_.at(part.row, row, at, next), right, sums[row]));
      }
    });
    const auto add_to = [&](auto so_far) {
      for (int row = 0; row < part.rows; ++row) totals_.store(part.total + row * nr_, so_far(row) + sums[row]);
    };
    k_.when(
        strip.is_first & (chunk == 0), [&] { add_to([](int) { return 0.0F; }); },
        [&] { add_to([&](int row) { return totals_.load_vector(part.total + row * nr_, nr_); }); });
  }

  /// Each `round` of a chunk asks for one line of the totals and of the outputs: all at once, they would hold up the
  /// panel.
  void prefetch(const Strip& strip, const MicroTile& part, const Value& from, const Value& round) const {
    for (int at = 0; at < unrolled_ * nr_; at += tile_.in_cache_line()) panels_.prefetch(from + (unrolled_ * nr_ + at));
    totals_.prefetch(part.total + round * tile_.in_cache_line());
    k_.when(strip.is_last & (round < part.rows * nr_ / tile_.in_cache_line()), [&] {
      const auto [row, line] = divide(round, nr_ / tile_.in_cache_line());
      tile_.product.epilogue.prefetch(tile_.work, strip.row + part.row + row,
                                      part.column + line * tile_.in_cache_line());
    });
  }

  const WorkTile& tile_;
  Builder& k_;
  int kc_, mr_, nr_;  // As in BLIS: the length of K that is packed, and the micro-kernel's rows and columns.
  int unrolled_;      // The micro-kernel's loop takes so much of K, and asks for as much again of its panel.
  Memory panels_, totals_;
  Value totals_pitch_;
  LeftStrip left_;
  RightBlocks right_;
};

}  // namespace
}  // namespace giz::tiles::simd

void giz::tiles::simd_packed(Builder& k, const Target& target, const Tiling& tiling, const SimdProduct& product) {
  const simd::WorkTile tile = simd::WorkTile::begin("simd_packed", k, target, tiling, product);
  expect_tiling("simd_packed", tiling,
                tiling.part_rows > 0 && tiling.part_rows % 3 == 0 && tiling.part_columns >= tile.lanes &&
                    tiling.columns / 2 % tiling.part_columns == 0 && (tiling.stages == 1 || tiling.stages == 2),
                "1 or 2 stages, and parts of a multiple of 3 rows by whole vectors that divide half of the columns");
  simd::Packed(tile).record();
}
