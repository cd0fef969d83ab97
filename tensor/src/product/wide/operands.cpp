// How a workgroup of one thread reads its operands.
#include "tensor/src/product/wide/operands.hpp"

#include <algorithm>
#include <bit>

namespace giz::tensor::product::wide {
namespace {

constexpr int cache_line_bytes = 64;
/// Processors shuffle fastest inside groups of this many f32.
constexpr int group = 4;

int line_elements(DType dtype) { return static_cast<int>(cache_line_bytes / size_of(dtype)); }

/// `length` elements of an operand from (outer, depth) along its major axis, as f32, with zeros past the edges.
Value load_edge(Builder& k, const KernelParameters& parameters, const Matrix& operand, const Value& first,
                const Value& outer, const Value& depth, int length) {
  const Value outer_left = operand.rows - outer, depth_left = parameters.k - depth;
  const Value left =
      operand.major == Major::k ? select(outer_left > 0, depth_left, 0) : select(depth_left > 0, outer_left, 0);
  const Value index = operand.index(first, outer, depth);
  return cast(load_up_to(k, operand.memory, index, length, left), DType::f32);
}

/// One round of a transpose: each two lines that are `distance` apart trade half of their elements. Whole groups move
/// first; then two rounds of interleaving turn each 4 x 4 square round.
void trade(const std::vector<Variable>& lines, int distance) {
  const int side = static_cast<int>(lines.size());
  for (int upper = 0; upper < side; ++upper) {
    if ((upper & distance) != 0) continue;
    const Value pair[] = {lines[upper].get(), lines[upper + distance].get()};
    for (const int half : {0, 1}) {
      std::vector<Value> elements(lines.size());
      for (int at = 0; at < side; ++at) {
        const int in_group = at % group;
        elements[at] = distance >= group ? extract(pair[at / distance % 2], (at & ~distance) + half * distance)
                                         : extract(pair[at % 2], at - in_group + 2 * half + in_group / 2);
      }
      lines[upper + half * distance].set(pack(elements));
    }
  }
}

}  // namespace

int block_side(const Target& target) { return std::max(target.vector_bytes / 4, 8); }

Value round_up(const Value& number, int multiple) { return (number + (multiple - 1)) & -multiple; }

Value load_up_to(Builder& k, const Memory& memory, const Value& index, int length, const Value& present) {
  const Variable loaded = k.variable(splat(k.constant(memory.dtype(), 0), length));
  k.when(
      present >= length, [&] { loaded.set(memory.load_vector(index, length, Alignment::element)); },
      [&] {
        const Value inside = iota(k, length) < cast(present, DType::i32);
        loaded.set(memory.load_vector(index, length, inside, 0, Alignment::element));
      });
  return loaded.get();
}

Tile::Tile(Builder& k, const KernelParameters& parameters, const KernelSpec& spec, const Tiling& tiling)
    : halves(spec.epilogue.matrices),
      full_columns(tiling.columns / halves),
      corner(parameters.corner(k.block())),
      rows(min(parameters.m - corner.row, tiling.rows)),
      columns(min(parameters.n - corner.column, full_columns)),
      k_(k),
      parameters_(parameters) {
  for (int half = 0; half < halves; ++half)
    firsts_.push_back(parameters.first_of(parameters.right, corner.batch, half));
}

void Tile::for_each_half(const std::function<void(const Value&, const Value&)>& body) const {
  if (halves == 1) return body(firsts_[0], k_.constant(DType::i32, 0));
  k_.loop(0, 2, 1, [&](const Value& half) { body(select(half == 0, firsts_[0], firsts_[1]), half * full_columns); });
}

void Tile::store(const Value& first_row, const Value& count, int side,
                 const std::function<Value(const Value&, const Value&)>& sums) const {
  k_.loop(0, count, 1, [&](const Value& row) {
    k_.loop(0, columns, side, [&](const Value& column) {
      std::vector<Value> of_halves(halves);
      for (int half = 0; Value & sum : of_halves) sum = sums(row, column + half++ * full_columns);
      const Value own_row = corner.row + first_row + row;
      parameters_.output.finish_and_store(corner.batch, own_row, corner.column + column, of_halves);
    });
  });
}

// Rows along K are padded by a cache line, which keeps them out of each other's cache sets.
LeftStrip::LeftStrip(Builder& k, const KernelParameters& parameters, const Tile& tile, int most_rows, int most_depth,
                     int run)
    : k_(k),
      parameters_(parameters),
      first_(parameters.first_of(parameters.left, tile.corner.batch)),
      top_(tile.corner.row),
      most_rows_(most_rows),
      most_depth_(most_depth),
      run_(along_depth() ? run : static_cast<int>(std::bit_ceil(static_cast<unsigned>(most_rows)))),
      row_stride_(along_depth() ? most_depth + line_elements(DType::f32) : 1),
      depth_stride_(along_depth() ? 1 : run_),
      copy_(k.shared(DType::f32, along_depth() ? most_rows * row_stride_ : most_depth * depth_stride_)) {}

void LeftStrip::copy(const Value& first_row, Operand rows, const Value& first_depth, const Value& depth) const {
  k_.loop(0, rows, along_depth() ? 1 : run_, [&](const Value& row) {
    k_.loop(0, depth, along_depth() ? run_ : 1, [&](const Value& at) {
      const Value run =
          load_edge(k_, parameters_, parameters_.left, first_, top_ + first_row + row, first_depth + at, run_);
      copy_.store_vector(row * row_stride_ + at * depth_stride_, run);
    });
  });
}

void LeftStrip::prefetch(const Value& first_row, const Value& first_depth, const Value& part) const {
  const Matrix& left = parameters_.left;
  const int lines_in_part = (most_depth_ + most_rows_ - 1) / most_rows_;
  const Value row = along_depth() ? top_ + first_row + part : top_ + first_row + (run_ - 1);
  const Value depth = along_depth() ? first_depth : first_depth + part * lines_in_part;
  k_.loop(0, along_depth() ? most_depth_ : lines_in_part, along_depth() ? line_elements(left.memory.dtype()) : 1,
          [&](const Value& at) { left.memory.prefetch(left.index(first_, row, depth + at)); });
}

Value LeftStrip::at(const Value& row, int more_rows, const Value& depth, int more_depth) const {
  return copy_.load(row * row_stride_ + depth * depth_stride_ + (more_rows * row_stride_ + more_depth * depth_stride_));
}

RightBlocks::RightBlocks(Builder& k, const KernelParameters& parameters, const Tile& tile, int side, Lookahead ahead)
    : k_(k),
      parameters_(parameters),
      left_column_(tile.corner.column),
      side_(side),
      ahead_(ahead),
      edge_(k.shared(DType::f32, side * side)) {}

std::vector<Value> RightBlocks::read(const Value& first, const Value& column, const Value& depth) const {
  const Matrix& right = parameters_.right;
  const bool along_depth = right.major == Major::k;
  const Value outer = left_column_ + column;
  // As variables, the rounds of the transpose stay apart, and each is one shuffle of two vectors.
  std::vector<Variable> lines;
  lines.reserve(side_);
  for (int line = 0; line < side_; ++line) lines.push_back(k_.variable(splat(k_.constant(DType::f32, 0), side_)));

  const auto unpack = [&] {
    for (int line = 0; line < side_; ++line)
      lines[line].set(cast(parameters_.load(right, first, outer + line, depth, side_), DType::f32));
  };
  const auto read_inside = [&] {
    Value index = right.index(first, outer, depth);
    for (const Variable& line : lines) {
      line.set(cast(right.memory.load_vector(index, side_, Alignment::element), DType::f32));
      ahead_.prefetch(right.memory, index);
      index = index + right.pitch;
    }
  };
  // A loop through workgroup memory keeps the rare case's code small.
  const auto read_at_edge = [&] {
    k_.loop(0, side_, 1, [&](const Value& line) {
      edge_.store_vector(line * side_, load_edge(k_, parameters_, right, first, along_depth ? outer + line : outer,
                                                 along_depth ? depth : depth + line, side_));
    });
    for (int line = 0; line < side_; ++line) lines[line].set(edge_.load_vector(line * side_, side_));
  };
  if (parameters_.is_packed(right))
    unpack();
  else
    k_.when(parameters_.n - outer >= side_ && parameters_.k - depth >= side_, read_inside, read_at_edge);

  for (int distance = side_ / 2; along_depth && distance > 0; distance /= 2) trade(lines, distance);
  std::vector<Value> vectors(lines.size());
  std::ranges::transform(lines, vectors.begin(), [](const Variable& line) { return line.get(); });
  return vectors;
}

}  // namespace giz::tensor::product::wide
