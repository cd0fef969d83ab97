#include "tile/src/simd/operands.hpp"

#include <giz/tile/im2col.hpp>
#include <numeric>

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles::simd {

namespace {

/// A window's place is worked out once for each stretch. What a run writes past its stretch, the next one replaces.
void copy_window(Builder& k, const Im2colSource& source, const Row& row, const Step& step, const Memory& to,
                 const Value& index, int run) {
  to.store(index + (max(step.length - 1, 0) & -run), splat(k.constant(to.dtype(), 0), run));
  const Variable copied = k.variable(0);
  k.loop_while([&] { return copied < step.length; },
               [&] {
                 const Value done = copied.get();
                 const Im2colSource::Stretch stretch = source.stretch(row, step.begin + done);
                 const Value length = min(stretch.length, step.length - done), end = min(stretch.end, length);
                 k.loop(0, length, run, [&](const Value& at) {
                   const Value from = stretch.index + widened(at), places = at + iota(k, run);
                   const auto put = [&](const Value& values) {
                     to.store_vector(index + done + at, cast(values, to.dtype()), Alignment::element);
                   };
                   k.when((at >= stretch.first) & (at <= end - run),
                          [&] { put(source.memory().load_vector(from, run, Alignment::element)); },
                          [&] {
                            const Value exists = (places >= stretch.first) & (places < end);
                            put(source.memory().load_vector(from, run, exists, 0, Alignment::element));
                          });
                 });
                 copied.set(done + length);
               });
}

}  // namespace

void copy_left_row(const WorkTile& tile, const Row& row, const Step& step, const Memory& to, const Value& index,
                   int run) {
  const Source& source = tile.product.left;
  if (const auto* const windows = dynamic_cast<const Im2colSource*>(&source))
    return copy_window(tile.k, *windows, row, step, to, index, run);
  for_each_run(tile.k, step.length, run, [&](const Value& at, bool is_whole) {
    to.store(index + at, cast(read_run(source, row, step, at, run, is_whole), to.dtype()));
  });
}

// Rows along K are padded by a cache line, which keeps them out of each other's cache sets.
LeftStrip::LeftStrip(const WorkTile& tile, int rows, int longest_step)
    : tile_(tile),
      source_(tile.product.left),
      rows_(rows),
      longest_step_(longest_step),
      row_stride_(is_k_major() ? longest_step + tile.in_cache_line() : 1),
      k_stride_(is_k_major() ? 1 : rows),
      packed_(tile.k.shared(tile.dtype, is_k_major() ? rows * row_stride_ : longest_step * rows)) {}

void LeftStrip::pack(const Value& first_row, Operand count, const Step& step) const {
  Builder& k = tile_.k;
  if (is_k_major()) {
    return k.loop(0, count, 1, [&](const Value& row) {
      const Row from = tile_.left_row(min(first_row + row, tile_.rows - 1));
      copy_left_row(tile_, from, step, packed_, row * row_stride_, tile_.lanes);
    });
  }
  const int run = std::gcd(std::gcd(rows_, tile_.tiling.rows), tile_.lanes);
  std::vector<Row> runs;
  for (int row = 0; row < rows_; row += run) runs.push_back(tile_.left_row(first_row + row));
  const auto copy_line = [&](const Value& at, bool is_inside) {
    for (int row = 0; row < rows_; row += run) {
      const Value values = read_run(source_, runs[row / run], step, at, run, is_inside);
      packed_.store(at * k_stride_ + row, cast(values, tile_.dtype));
    }
  };
  const Value inside = select(tile_.rows - first_row >= rows_, step.length, 0);
  k.loop(0, inside, 1, [&](const Value& at) { copy_line(at, true); });
  k.loop(inside, padded_to(step.length, tile_.lanes), 1, [&](const Value& at) { copy_line(at, false); });
}

void LeftStrip::prefetch(const Value& first_row, const Step& step, const Value& part) const {
  const Matrix* const matrix = matrix_of(source_);
  if (matrix == nullptr) return;
  const Row row = tile_.left_row(is_k_major() ? first_row + part : first_row + (rows_ - 1));
  const auto ask = [&](const Value& at) { matrix->memory.prefetch(step.index(*matrix, row, at)); };
  if (is_k_major()) return tile_.k.loop(0, longest_step_, cache_line_bytes / size_of(source_.dtype()), ask);
  const int lines = ceil_div(longest_step_, rows_);
  tile_.k.loop(part * lines, part * lines + lines, 1, ask);
}

Value LeftStrip::at(const Value& row, int more_rows, const Value& k, int more_k) const {
  return packed_.load(row * row_stride_ + k * k_stride_ + (more_rows * row_stride_ + more_k * k_stride_));
}

RightBlocks::RightBlocks(const WorkTile& tile, Lookahead ahead, int longest_step)
    : tile_(tile), ahead_(ahead), edge_(tile.k.shared(tile.dtype, tile.lanes * tile.lanes)) {
  const auto* const source = dynamic_cast<const BlockSource*>(&tile.product.right);
  if (source != nullptr && Band::suits(source->blocks().format())) band_.emplace(tile, *source, longest_step);
}

void RightBlocks::for_each_block(const Value& first, const Value& column, const Step& step, const Body& body) const {
  const int side = tile_.lanes;
  if (!band_)
    return tile_.k.loop(0, step.length, side, [&](const Value& at) { body(at, read(first, column, step.begin + at)); });
  const BlockMatrix& blocks = band_->blocks();
  const int in_word = blocks.format().in_word();
  band_->for_each_span(first, column, step, side, [&](const Value& at) {
    const BlockMatrix::Factors factors = band_->factors(step, at);
    std::vector<Value> block;
    for (int word = 0; word < side / in_word; ++word) {
      const std::vector<Value> parts = band_->parts(at, word);
      for (int field = 0; field < in_word; ++field)
        block.push_back(cast(cast(blocks.unpack_field(parts, field, factors), blocks.dtype()), tile_.dtype));
    }
    body(at, block);
  });
}

std::vector<Value> RightBlocks::read(const Value& first, const Value& column, const Value& k_index) const {
  const std::vector<Variable> lines = variables(tile_.k, tile_.lanes, tile_.zeros);
  const Matrix* const matrix = matrix_of(tile_.product.right);
  if (matrix != nullptr) read_matrix(*matrix, tile_.right_row(first, column), k_index, lines);
  for (int line = 0; matrix == nullptr && line < tile_.lanes; ++line)
    lines[line].set(read_line(tile_.right_row(first, is_k_major() ? column + line : column), k_index, line));
  if (is_k_major()) transpose(lines);
  return values_of(lines);
}

Value RightBlocks::read_line(const Row& row, const Value& k_index, Operand line) const {
  return cast(tile_.product.right.load(row, is_k_major() ? k_index : k_index + line, tile_.lanes), tile_.dtype);
}

void RightBlocks::read_matrix(const Matrix& matrix, const Row& row, const Value& k_index,
                              const std::vector<Variable>& lines) const {
  const int side = tile_.lanes;
  const Value present = min(is_k_major() ? matrix.rows - row.number : matrix.k - k_index, side);
  const auto read_inside = [&] {
    Value index = row.start + matrix.k_offset(k_index);
    for (const Variable& line : lines) {
      line.set(cast(matrix.memory.load_vector(index, side, Alignment::element), tile_.dtype));
      ahead_.prefetch(matrix.memory, index);
      index = index + widened(matrix.pitch);
    }
  };
  // A loop through workgroup memory keeps the rare case's code small.
  const auto read_at_edge = [&] {
    for (int line = 0; line < side; ++line) edge_.store(line * side, tile_.zeros);
    tile_.k.loop(0, present, 1, [&](const Value& line) {
      const Row own = is_k_major() ? Row{row.number + line, row.start + matrix.row_offset(line)} : row;
      edge_.store(line * side, read_line(own, k_index, line));
    });
    for (int line = 0; line < side; ++line) lines[line].set(edge_.load_vector(line * side, side));
  };
  // So a loop along the lines makes one comparison.
  const Value last_inside = select(present == side, (is_k_major() ? matrix.k : matrix.rows) - side, -1);
  tile_.k.when((is_k_major() ? k_index : row.number) <= last_inside, read_inside, read_at_edge);
}

}  // namespace giz::tiles::simd
