// Sharing out the work along one axis. A line is the elements that differ only in that axis.
#pragma once

#include <optional>
#include <string>

#include "tensor/src/array/data.hpp"
#include "tile/src/support/lookahead.hpp"

namespace giz::tensor {

/// `array`, which has elements, as [outer, length, inner]: the lines run along the middle axis. It is a view where the
/// strides allow that and leave the innermost elements adjacent, and else a copy.
[[nodiscard]] ArrayData as_lines(std::string_view operation, const ArrayData& array, std::size_t axis);

/// Neighbouring axes, from `first` up to `last`, that make one line.
struct AxisRun {
  std::size_t first = 0, last = 0;

  [[nodiscard]] AxisSet axes() const { return (1U << last) - (1U << first); }
  /// [outer, length, inner].
  [[nodiscard]] Shape lines_of(const Shape& shape) const;
};

/// The run of `axes` with the most elements. It passes over axes of size 1.
[[nodiscard]] AxisRun longest_run(const Shape& shape, AxisSet axes);
[[nodiscard]] ArrayData as_lines(std::string_view operation, const ArrayData& array, AxisRun run);
/// Nothing where that would be a copy.
[[nodiscard]] std::optional<ArrayData> lines_in_place(const ArrayData& array, AxisRun run);
/// Dense lines that are never read, for what takes its sizes from some.
[[nodiscard]] ArrayData outline_of(const Gpu& gpu, DType dtype, const Shape& lines);

/// What a kernel's code knows of the plan.
///
/// A team of threads takes one part of a line, a step at a time. In a step each thread has `depth` vectors in hand. A
/// vector is `width` elements of a row, or one element from each of `width` columns. Vectors that follow each other in
/// memory are dealt out in turn; of broader columns each thread takes adjacent ones.
struct LineSchedule {
  /// Whether `inner` is above 1.
  bool columns = false;
  /// There are so few columns that a line's vectors lie close together.
  bool narrow = false;
  int threads = 1, team = 1, width = 1, depth = 1;
  /// One step covers a line, which can then stay in registers.
  bool single_step = false;
  /// A long row is read from two places at once.
  bool two_streams = false;
  // The rest change how memory is reached, and no result.
  Lookahead ahead;
  /// Each vector is aligned, and lies all inside or all outside the array.
  bool whole_vectors = false;
  /// The axes of a view from which the elements are gathered, if they are.
  std::size_t view_rank = 0;
  /// That view is transposed, so neighbouring threads share a team where they otherwise would not, and the reverse.
  bool transposed = false;
  DType index = DType::i32;

  auto operator<=>(const LineSchedule&) const = default;
  [[nodiscard]] bool deals_in_turn() const { return !columns || narrow; }
  /// The elements of a line in one vector, and in one step.
  [[nodiscard]] int advance() const { return columns ? 1 : width; }
  [[nodiscard]] int step() const { return team * depth * advance(); }
  [[nodiscard]] std::string key() const;
};

enum class LineWork : std::uint8_t { reduce, scan, normalize };

/// The order of additions follows from it, so it depends on no stride, address or count of compute units.
struct LinePlan {
  LinePlan(const ArrayData& lines, LineWork work);

  /// The teams that have work.
  [[nodiscard]] std::int64_t teams(const ArrayData& lines) const;

  LineSchedule schedule;
  /// Lines are cut into parts where they are too few to fill a device, or too long for one chain of additions.
  std::int64_t part_length = 0, parts = 1;
  /// The sizes and strides of the view that is gathered from.
  Shape view;
  Strides view_strides = {};
};

}  // namespace giz::tensor
