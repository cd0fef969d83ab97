// The product kernel for many rows.
//
// For each chunk of K, the tile's part of the right operand is packed into panels that stay in the second-level cache.
// Strips of the left operand take turns in the first level, and each meets every panel in a block of registers.
#include "codegen/src/support/integers.hpp"
#include "tensor/src/product/wide/kernels.hpp"
#include "tensor/src/product/wide/operands.hpp"

namespace giz::tensor::product::wide {
namespace {

constexpr int unrolled_depth = 8;
/// How many steps of K a panel is asked for ahead of its use.
constexpr int prefetch_depth = 8;
constexpr int floats_in_cache_line = 16;

class PackedKernel {
 public:
  PackedKernel(Builder& k, const Target& target, const Form& form, const Tiling& tiling)
      : k_(k),
        tiling_(tiling),
        side_(block_side(target)),
        frame_(k, form, tiling),
        tile_(k, frame_, form, tiling),
        panels_(k.shared(DType::f32, chunk_depth * tiling.columns)),
        totals_(k.shared(DType::f32, giz::round_up(tiling.rows, tiling.part_rows) * tiling.columns)),
        left_(k, frame_, tile_, tiling.part_rows, chunk_depth, side_),
        right_(k, frame_, tile_, side_, {.first = 256}) {}

  void record() {
    k_.await_grid();
    const Value chunks = ceil_div(frame_.depth, chunk_depth);
    k_.loop(0, chunks, 1, [&](const Value& index) {
      const Value start = index * chunk_depth;
      const Chunk chunk = {start, round_up(min(frame_.depth - start, chunk_depth), side_), index == 0};
      pack_panels(chunk);
      k_.loop(0, tile_.rows, tiling_.part_rows, [&](const Value& row) {
        // With one chunk nothing is carried, and all strips share the totals that are already in the cache.
        const Strip strip = {row, min(tile_.rows - row, tiling_.part_rows),
                             select(chunks > 1, row * tiling_.columns, 0)};
        left_.copy(row, tiling_.part_rows, chunk.start, chunk.depth);
        multiply_strip(chunk, strip);
        k_.when(index == chunks - 1, [&] { store(strip); });
      });
    });
  }

 private:
  struct Chunk {
    Value start, depth, is_first;
  };
  struct Strip {
    Value row, rows, first_total;
  };

  /// A panel is [K, part_columns].
  void pack_panels(const Chunk& chunk) const {
    const Value columns = round_up(tile_.columns, tiling_.part_columns);
    const bool along_depth = frame_.right.major == Major::depth;
    tile_.for_each_half([&](const Value& first, const Value& offset) {
      k_.loop(0, along_depth ? columns : chunk.depth, side_, [&](const Value& line) {
        k_.loop(0, along_depth ? chunk.depth : columns, side_, [&](const Value& along) {
          const Value column = along_depth ? line : along, depth = along_depth ? along : line;
          const Value in_panel = column & (tiling_.part_columns - 1);
          const Value to = (offset + column - in_panel) * chunk_depth + depth * tiling_.part_columns + in_panel;
          for (int at = 0; const Value& vector : right_.read(first, column, chunk.start + depth))
            panels_.store_vector(to + at++ * tiling_.part_columns, vector);
        });
      });
    });
  }

  void multiply_strip(const Chunk& chunk, const Strip& strip) const {
    const int third = tiling_.part_rows / 3;
    tile_.for_each_half([&](const Value&, const Value& offset) {
      k_.loop(0, tile_.columns, tiling_.part_columns, [&](const Value& column) {
        const Value panel = column / tiling_.part_columns, zero = k_.constant(DType::i32, 0);
        k_.when(panel < tiling_.part_rows, [&] { left_.prefetch(strip.row + tiling_.part_rows, chunk.start, panel); });
        k_.when(
            strip.rows > 2 * third, [&] { multiply(chunk, strip, zero, tiling_.part_rows, offset + column); },
            [&] {
              k_.loop(0, strip.rows, third,
                      [&](const Value& row) { multiply(chunk, strip, row, third, offset + column); });
            });
      });
    });
  }

  /// The totals of one strip and one panel lie together, as [part_rows, part_columns].
  [[nodiscard]] Value total_index(const Strip& strip, const Value& row, const Value& column) const {
    return strip.first_total + column * tiling_.part_rows + row * tiling_.part_columns;
  }

  /// One block of registers: `rows` rows of the strip times one panel, added to their totals.
  void multiply(const Chunk& chunk, const Strip& strip, const Value& first_row, int rows, const Value& column) const {
    const int width = tiling_.part_columns;
    const Value total = total_index(strip, first_row, column);
    for (int at = 0; at < rows * width; at += floats_in_cache_line) totals_.prefetch(total + at);
    std::vector<Variable> sums;
    sums.reserve(rows);
    for (int row = 0; row < rows; ++row) sums.push_back(k_.variable(splat(k_.constant(DType::f32, 0), width)));

    k_.loop(0, chunk.depth, unrolled_depth, [&](const Value& depth) {
      const Value from = column * chunk_depth + depth * width;
      // A processor keeps up with one cache line for each step by itself.
      for (int at = 0; width > floats_in_cache_line && at < unrolled_depth * width; at += floats_in_cache_line)
        panels_.prefetch(from + (prefetch_depth * width + at));
      for (int step = 0; step < unrolled_depth; ++step) {
        const Value right = panels_.load_vector(from + step * width, width);
        for (int row = 0; row < rows; ++row)
          sums[row].set(fma(left_.at(first_row, row, depth, step), right, sums[row]));
      }
    });

    const auto add_to = [&](auto so_far) {
      for (int row = 0; row < rows; ++row) totals_.store_vector(total + row * width, so_far(row) + sums[row]);
    };
    k_.when(
        chunk.is_first, [&] { add_to([](int) { return 0.0F; }); },
        [&] { add_to([&](int row) { return totals_.load_vector(total + row * width, width); }); });
  }

  void store(const Strip& strip) const {
    const int width = tiling_.part_columns;
    tile_.store(strip.row, strip.rows, width, [&](const Value& row, const Value& column) {
      return totals_.load_vector(total_index(strip, row, column), width);
    });
  }

  Builder& k_;
  Tiling tiling_;
  int side_;
  Frame frame_;
  Tile tile_;
  Memory panels_, totals_;
  LeftStrip left_;
  RightBlocks right_;
};

}  // namespace

void record_packed(Builder& k, const Target& target, const Form& form, const Tiling& tiling) {
  PackedKernel(k, target, form, tiling).record();
}

}  // namespace giz::tensor::product::wide
