// The product kernel for many rows.
//
// A pass takes one or two chunks of K, and packs the tile's part of the right operand into panels that stay in the
// second cache. Strips of the left operand take turns in the first, and each meets every panel in a block of registers.
#include "codegen/src/support/integers.hpp"
#include "tensor/src/product/wide/kernels.hpp"
#include "tensor/src/product/wide/operands.hpp"
#include "tile/src/support/coordinates.hpp"

namespace giz::tensor::product::wide {
namespace {

constexpr int unrolled_depth = 8;
/// How many steps of K a panel is asked for ahead of its use.
constexpr int prefetch_depth = 8;
constexpr int floats_in_cache_line = 16;

class PackedKernel {
 public:
  PackedKernel(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling)
      : k_(k),
        tiling_(tiling),
        pass_depth_(tiling.stages * k_chunk),
        side_(block_side(target)),
        parameters_(k, spec, tiling),
        tile_(k, parameters_, spec, tiling),
        panels_(k.shared(DType::f32, pass_depth_ * tiling.columns)),
        totals_(k.shared(DType::f32, giz::round_up(tiling.rows, tiling.part_rows) * tiling.columns)),
        left_(k, parameters_, tile_, tiling.part_rows, pass_depth_, side_),
        right_(k, parameters_, tile_, side_, {.first = 256}) {}

  void record() {
    k_.await_grid();
    const Value passes = ceil_div(parameters_.k, pass_depth_);
    k_.loop(0, passes, 1, [&](const Value& index) {
      const Value start = index * pass_depth_;
      const Pass pass = {start, round_up(min(parameters_.k - start, pass_depth_), side_), index == 0,
                         index == passes - 1};
      pack_panels(pass);
      k_.loop(0, tile_.rows, tiling_.part_rows, [&](const Value& row) {
        // With one pass nothing is carried, and all strips share the totals that are already in the cache.
        const Strip strip = {row, min(tile_.rows - row, tiling_.part_rows),
                             select(passes > 1, row * tiling_.columns, 0)};
        left_.copy(row, tiling_.part_rows, pass.start, pass.depth);
        multiply_strip(pass, strip);
        k_.when(pass.is_last, [&] { store(strip); });
      });
    });
  }

 private:
  struct Pass {
    Value start, depth, is_first, is_last;
  };
  struct Strip {
    Value row, rows, first_total;
  };
  /// What the registers hold: some rows of a strip, and one panel's columns.
  struct Block {
    Value first_row;
    int rows;
    Value column, panel, total;
  };

  /// A panel is [K, part_columns].
  void pack_panels(const Pass& pass) const {
    const Value columns = round_up(tile_.columns, tiling_.part_columns);
    const bool along_depth = parameters_.right.major == Major::k;
    tile_.for_each_half([&](const Value& first, const Value& offset) {
      k_.loop(0, along_depth ? columns : pass.depth, side_, [&](const Value& line) {
        k_.loop(0, along_depth ? pass.depth : columns, side_, [&](const Value& along) {
          const Value column = along_depth ? line : along, depth = along_depth ? along : line;
          const Value in_panel = column & (tiling_.part_columns - 1);
          const Value to = (offset + column - in_panel) * pass_depth_ + depth * tiling_.part_columns + in_panel;
          for (int at = 0; const Value& vector : right_.read(first, column, pass.start + depth))
            panels_.store_vector(to + at++ * tiling_.part_columns, vector);
        });
      });
    });
  }

  void multiply_strip(const Pass& pass, const Strip& strip) const {
    const int third = tiling_.part_rows / 3;
    tile_.for_each_half([&](const Value&, const Value& offset) {
      k_.loop(0, tile_.columns, tiling_.part_columns, [&](const Value& column) {
        const Value panel = column / tiling_.part_columns, zero = k_.constant(DType::i32, 0);
        k_.when(panel < tiling_.part_rows, [&] { left_.prefetch(strip.row + tiling_.part_rows, pass.start, panel); });
        const auto multiply_rows = [&](const Value& row, int rows) {
          const Block block = {row, rows, column, offset + column, total_index(strip, row, offset + column)};
          if (tiling_.stages == 1) return multiply(pass, strip, block, zero);
          k_.loop(0, pass.depth, k_chunk, [&](const Value& chunk) { multiply(pass, strip, block, chunk); });
        };
        k_.when(
            strip.rows > 2 * third, [&] { multiply_rows(zero, tiling_.part_rows); },
            [&] { k_.loop(0, strip.rows, third, [&](const Value& row) { multiply_rows(row, third); }); });
      });
    });
  }

  /// The totals of one strip and one panel lie together, as [part_rows, part_columns].
  [[nodiscard]] Value total_index(const Strip& strip, const Value& row, const Value& column) const {
    return strip.first_total + column * tiling_.part_rows + row * tiling_.part_columns;
  }

  /// A processor keeps up by itself with a block that is one cache line wide.
  [[nodiscard]] bool is_broad() const { return tiling_.part_columns > floats_in_cache_line; }

  /// Asks for the panel's next steps, and for one line each of the totals and the outputs: all at once, these would
  /// hold up the panel. `round` counts the calls for a chunk.
  void prefetch(const Pass& pass, const Strip& strip, const Block& block, const Value& from, const Value& round) const {
    const int width = tiling_.part_columns, lines_in_row = width / floats_in_cache_line;
    for (int at = 0; at < unrolled_depth * width; at += floats_in_cache_line)
      panels_.prefetch(from + (prefetch_depth * width + at));
    totals_.prefetch(block.total + round * floats_in_cache_line);
    k_.when(pass.is_last && round < block.rows * lines_in_row, [&] {
      const auto [row, line] = divide(round, lines_in_row);
      const Corner& corner = tile_.corner;
      const tiles::Output& output = parameters_.output.matrix();
      const Value own_row = corner.row + strip.row + block.first_row + row;
      const Value column = corner.column + block.column + line * floats_in_cache_line;
      output.memory.prefetch(output.index(corner.batch, own_row, column), CacheLevel::second);
    });
  }

  /// Adds the products of one chunk, which starts `chunk` into the pass, to the block's totals.
  void multiply(const Pass& pass, const Strip& strip, const Block& block, const Value& chunk) const {
    const int width = tiling_.part_columns, rows = block.rows;
    for (int at = 0; !is_broad() && at < rows * width; at += floats_in_cache_line) totals_.prefetch(block.total + at);
    std::vector<Variable> sums;
    sums.reserve(rows);
    for (int row = 0; row < rows; ++row) sums.push_back(k_.variable(splat(k_.constant(DType::f32, 0), width)));

    k_.loop(chunk, min(chunk + k_chunk, pass.depth), unrolled_depth, [&](const Value& depth) {
      const Value from = block.panel * pass_depth_ + depth * width;
      if (is_broad()) prefetch(pass, strip, block, from, divide(depth - chunk, unrolled_depth).first);
      for (int step = 0; step < unrolled_depth; ++step) {
        const Value right = panels_.load_vector(from + step * width, width);
        for (int row = 0; row < rows; ++row)
          sums[row].set(fma(left_.at(block.first_row, row, depth, step), right, sums[row]));
      }
    });

    const auto add_to = [&](auto so_far) {
      for (int row = 0; row < rows; ++row) totals_.store_vector(block.total + row * width, so_far(row) + sums[row]);
    };
    k_.when(
        pass.is_first && chunk == 0, [&] { add_to([](int) { return 0.0F; }); },
        [&] { add_to([&](int row) { return totals_.load_vector(block.total + row * width, width); }); });
  }

  void store(const Strip& strip) const {
    const int width = tiling_.part_columns;
    tile_.store(strip.row, strip.rows, width, [&](const Value& row, const Value& column) {
      return totals_.load_vector(total_index(strip, row, column), width);
    });
  }

  Builder& k_;
  Tiling tiling_;
  int pass_depth_, side_;
  KernelParameters parameters_;
  Tile tile_;
  Memory panels_, totals_;
  LeftStrip left_;
  RightBlocks right_;
};

}  // namespace

void record_packed(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling) {
  PackedKernel(k, target, spec, tiling).record();
}

}  // namespace giz::tensor::product::wide
