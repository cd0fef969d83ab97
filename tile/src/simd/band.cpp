#include "tile/src/simd/band.hpp"

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles::simd {

// A step that starts inside a group may reach into one more.
Band::Band(const WorkTile& tile, const BlockSource& source, int longest_step)
    : tile_(tile),
      k_(tile.k),
      rows_(source.rows()),
      blocks_(source.blocks()),
      format_(blocks_.format()),
      lanes_(tile.lanes),
      parts_(Fields(format_).parts),
      kinds_(format_.affine ? 2 : 1),
      words_(k_.shared(DType::u32, parts_ * lanes_ * lanes_)),
      factors_(k_.shared(DType::f32, kinds_ * lanes_ * round_up(longest_step / format_.group + 2, lanes_))) {}

void Band::for_each_span(const Value& first, const Value& column, const Step& step, int span,
                         const WorkTile::Body& body) const {
  const Value end = first + tile_.columns, top = select(column < end, column, first);
  const Lines lines = {tile_.right_row(first, top), min(end - top, lanes_)};
  const int run = lanes_ * format_.in_word();
  stage_factors(lines, step);
  k_.loop(0, step.length, run, [&](const Value& at) {
    stage_words(lines, step, at);
    k_.loop(at, min(at + run, step.length), span, [&](const Value& own) {
      // Each span asks for its share of the next band's lines: all at once, they would hold up the arithmetic.
      const int share = lanes_ * span / run;
      const Value row = lines.top.start + widened(divide(own - at, span).first * share + lanes_);
      for (int next = 0; next < share; ++next) blocks_.prefetch(row + next, step.begin + at, CacheLevel::second);
      body(own);
    });
  });
}

std::vector<Value> Band::parts(const Value& at, int later) const {
  const Value word = divide(at, format_.in_word()).first & (lanes_ - 1);
  std::vector<Value> all(parts_);
  for (int part = 0; part < parts_; ++part)
    all[part] = words_.load_vector(word * lanes_ + (part * lanes_ + later) * lanes_, lanes_);
  return all;
}

Value Band::group_of(const Value& k_index) const {
  if (is_power_of_two(format_.group)) return divide(k_index, format_.group).first;
  return cast(cast(k_index, DType::u32) / format_.group, DType::i32);
}

BlockMatrix::Factors Band::factors(const Step& step, const Value& at) const {
  const bool starts_group = simd_chunk % format_.group == 0;
  const Value group = starts_group ? group_of(at) : group_of(step.begin + at) - group_of(step.begin);
  const Value index = (kinds_ > 1 ? group + (group & -lanes_) : group) * lanes_;
  return {factors_.load_vector(index, lanes_),
          kinds_ > 1 ? std::optional(factors_.load_vector(index + lanes_ * lanes_, lanes_)) : std::nullopt};
}

void Band::stage(const Lines& lines, const Read& read, const Memory& to, const Value& index) const {
  std::vector<std::vector<Variable>> squares;
  for (int line = 0; line < lanes_; ++line) {
    const std::vector<Value> vectors = read(lines.top.start + line);
    squares.resize(vectors.size());
    for (std::size_t at = 0; at < vectors.size(); ++at) squares[at].push_back(k_.variable(vectors[at]));
  }
  for (int stored = 0; const std::vector<Variable>& square : squares) {
    transpose(square);
    for (const Variable& vector : square) to.store(index + stored++ * lanes_, vector.get());
  }
}

/// It goes by single elements, which keeps the rare case's code small.
void Band::stage_by_lines(const Lines& lines, const Read& read, const Memory& to, const Value& index,
                          int squares) const {
  const Memory row = k_.shared(to.dtype(), squares * lanes_);
  k_.loop(0, lanes_, 1, [&](const Value& line) {
    for (int at = 0; const Value& vector : read(lines.top.start + widened(min(line, lines.present - 1))))
      row.store(at++ * lanes_, vector);
    k_.loop(0, squares * lanes_, 1, [&](const Value& at) { to.store(index + at * lanes_ + line, row.load(at)); });
  });
}

void Band::stage_words(const Lines& lines, const Step& step, const Value& at) const {
  const int run = lanes_ * format_.in_word();
  const Value column = step.begin + at;
  const auto read_inside = [&](const Value& row) { return blocks_.load_parts(row, std::nullopt, column, run); };
  const auto read_at_edge = [&](const Value& row) {
    return blocks_.load_parts(row, k_.constant(DType::boolean, true), column, run);
  };
  k_.when((lines.present == lanes_) & (column <= rows_.k - run), [&] { stage(lines, read_inside, words_, tile_.zero); },
          [&] { stage_by_lines(lines, read_at_edge, words_, tile_.zero, parts_); });
}

void Band::stage_factors(const Lines& lines, const Step& step) const {
  const Value first = group_of(step.begin), in_row = ceil_div(rows_.k, format_.group);
  const Value groups = group_of(step.begin + step.length - 1) + 1 - first;
  const bool has_two_levels = format_.scaling == Scaling::two_levels;
  const int in_span = has_two_levels ? std::min(format_.scale_span() / format_.group, lanes_) : lanes_;
  // Reading on into the rows below is much cheaper than a masked load.
  const Value rows_below = format_.scaling == Scaling::blocks ? tile_.zero : rows_.rows - lines.top.number - lanes_;
  k_.loop(0, groups, lanes_, [&](const Value& group) {
    const Value left = in_row - first - group;
    const auto read = [&](const Value& row, bool is_inside) {
      const Value index = blocks_.first_group(row) + widened(first + group);
      if (is_inside) blocks_.prefetch_groups(index + widened(in_row) * lanes_);
      std::vector<Value> scales, biases;
      for (int at = 0; at < lanes_; at += in_span) {
        const Value exists = is_inside        ? k_.constant(DType::boolean, true)
                             : has_two_levels ? left > at
                                              : iota(k_, lanes_) < left;
        const BlockMatrix::Factors span = blocks_.widen(blocks_.fetch_groups(index + at, exists, in_span));
        scales.push_back(span.scales);
        if (span.biases) biases.push_back(*span.biases);
      }
      return biases.empty() ? std::vector{pack(scales)} : std::vector{pack(scales), pack(biases)};
    };
    const Value index = group * (kinds_ * lanes_), readable = left + min(rows_below, lanes_) * min(in_row, lanes_);
    k_.when(
        (lines.present == lanes_) & (readable >= lanes_),
        [&] { stage(lines, [&](const Value& row) { return read(row, true); }, factors_, index); },
        [&] { stage_by_lines(lines, [&](const Value& row) { return read(row, false); }, factors_, index, kinds_); });
  });
}

}  // namespace giz::tiles::simd
