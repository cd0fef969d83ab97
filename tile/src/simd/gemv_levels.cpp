// Dot products with the levels of a quantized weight, which is never dequantized:
//
//   sum of x * (q * scale + bias) = scale * (sum of x * q) + bias * (sum of x), for each group
//
// That leaves a mask, a conversion and a multiply-add for each vector of weights.
#include <algorithm>
#include <cmath>

#include "tile/src/simd/gemv.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"

namespace giz::tiles::simd {
namespace {

class LevelGemv final : public Gemv {
 public:
  LevelGemv(const WorkTile& tile, const Target& target, const BlockSource& right)
      : Gemv(tile),
        rows_(right.rows()),
        weights_(right.blocks()),
        format_(weights_.format()),
        fields_(format_.in_word()),
        lanes_in_group_(std::min(format_.group / fields_, lanes_)),
        vectors_(format_.bits == 8 && format_.group >= 2 * lanes_ * fields_ ? 2 : 1),
        most_groups_(std::max(tiling_.k / format_.group, lanes_)),
        words_ahead_(spares_first_cache() ? Lookahead{.second = 256 * format_.bits}
                                          : Lookahead{.first = wants_far_lookahead(target) ? 256 * format_.bits : 512}),
        groups_ahead_(spares_first_cache() ? Lookahead{.second = 128} : Lookahead{.first = 256}),
        left_sums_(k_.shared(DType::f32, tiling_.rows * most_groups_)),
        scales_(k_.shared(DType::f32, tiling_.part_columns * most_groups_)) {}

 private:
  [[nodiscard]] int run() const override { return vectors_ * lanes_ * fields_; }

  /// A field that starts no higher than bit 16 is masked where it lies, and the left element is scaled down to match.
  /// Even the least bf16 is still an f32 after that.
  [[nodiscard]] int shift_of(int field) const {
    constexpr int highest_unshifted = 16;
    if (field * format_.bits <= highest_unshifted) return 0;
    return field + 1 == fields_ ? field * format_.bits : highest_unshifted;
  }

  /// Sorts the run by the field that each element meets, and adds it to its groups' sums.
  void take_left(const Value& row, const Value& at, const Value& values) const override {
    Value sums = tile_.zeros;
    for (int part = 0; part < vectors_ * fields_; ++part) {
      const int field = part % fields_;
      const Value elements = every(extract(values, (part - field) * lanes_, lanes_ * fields_), fields_, field);
      sums = sums + elements;
      const float factor = std::ldexp(1.0F, shift_of(field) - field * format_.bits);
      left_.store(row * tiling_.k + at + part * lanes_, elements * factor);
    }
    const auto [group, within] = divide(at, format_.group);
    const Value index = row * most_groups_ + group;
    k_.when(within == 0 && (group & (lanes_ - 1)) == 0, [&] { left_sums_.store(index, tile_.zeros); });
    for (int next = 0; next < lanes_ / lanes_in_group_; ++next) {
      const Value more = folded(extract(sums, next * lanes_in_group_, lanes_in_group_), operator+);
      left_sums_.store(index + next, left_sums_.load(index + next) + more);
    }
  }

  [[nodiscard]] std::vector<Value> dot(const Step& step, const Value& row,
                                       const std::vector<Row>& lines) const override {
    const std::vector<Variable> sums = variables(k_, tiling_.part_columns, tile_.zeros);
    take_groups(step, row, lines, sums);
    for_each_run(k_, in_words(step.length), vectors_ * lanes_, [&](const Value& word, bool is_whole) {
      const std::vector<Value> products = multiply_run(step, row, lines, word, is_whole);
      for (int line = 0; line < tiling_.part_columns; ++line)
        sums[line].set(fma(scales_of(line, word * fields_), products[line], sums[line]));
    });
    return values_of(sums);
  }

  /// Widens the step's scales, and adds its biases' share. A level will be read as q + zero.
  void take_groups(const Step& step, const Value& row, const std::vector<Row>& lines,
                   const std::vector<Variable>& sums) const {
    const Value in_row = widened(ceil_div(rows_.k, format_.group)), groups = ceil_div(step.length, format_.group);
    const Value first = widened(divide(step.begin, format_.group).first);
    const Value end = (lines[0].start + rows_.row_offset(rows_.rows - 1 - lines[0].number) + 1) * in_row;
    for_each_run(k_, groups, lanes_, [&](const Value& group, bool is_whole) {
      const Value inside = iota(k_, lanes_) < groups - group;
      const Value left_sums = left_sums_.load_vector(row * most_groups_ + group, lanes_);
      for (int line = 0; line < tiling_.part_columns; ++line) {
        const Value index = lines[line].start * in_row + first + widened(group);
        const auto read = [&](const Memory& memory) {
          groups_ahead_.prefetch(memory, index);
          // Reading on into the next row is much cheaper than a masked load.
          const Value loaded = cast(load_up_to(memory, index, end - index, is_whole), DType::f32);
          return is_whole ? loaded : select(inside, loaded, 0);
        };
        const auto [scales, biases] =
            format_.scaling == Scaling::floats
                ? BlockMatrix::Factors{read(weights_.scales()),
                                       format_.affine ? std::optional(read(weights_.extras())) : std::nullopt}
                : factors_by_spans(index, groups - group);
        scales_.store(line * most_groups_ + group, scales);
        sums[line].set(fma(biases ? *biases : scales * -format_.zero, left_sums, sums[line]));
      }
    });
  }

  /// Those of a vector of groups, of which only the first `present` are read.
  [[nodiscard]] BlockMatrix::Factors factors_by_spans(const Value& first, const Value& present) const {
    const int in_span = std::min(format_.scale_span() / format_.group, lanes_);
    std::vector<Value> scales, biases;
    for (int at = 0; at < lanes_; at += in_span) {
      const BlockMatrix::Factors span = weights_.widen(weights_.fetch_groups(first + at, present > at, in_span));
      scales.push_back(span.scales);
      if (span.biases) biases.push_back(*span.biases);
    }
    return {pack(scales), biases.empty() ? std::nullopt : std::optional(pack(biases))};
  }

  /// The lines take turns, so that one's multiply-add need not wait for its last.
  [[nodiscard]] std::vector<Value> multiply_run(const Step& step, const Value& row, const std::vector<Row>& lines,
                                                const Value& word, bool is_whole) const {
    const Value from = widened(row * tiling_.k) + word * fields_;
    std::vector<Value> words(lines.size()), sums(lines.size());
    for (int part = 0; part < vectors_ * fields_; ++part) {
      const int field = part % fields_, shift = shift_of(field);
      const std::uint32_t mask = format_.mask() << (field * format_.bits - shift);
      const Value left = left_.load_vector(from + part * lanes_, lanes_);
      for (std::size_t line = 0; line < lines.size(); ++line) {
        if (field == 0) words[line] = read_words(step, lines[line], word + part / fields_ * lanes_, is_whole);
        const Value levels = cast(bitcast(words[line] >> shift & mask, DType::i32), DType::f32);
        sums[line] = part == 0 ? levels * left : fma(levels, left, sums[line]);
      }
    }
    return sums;
  }

  [[nodiscard]] Value read_words(const Step& step, const Row& line, const Value& word, bool is_whole) const {
    const Value index = line.start * in_words(rows_.k) + in_words(step.begin) + word;
    words_ahead_.prefetch(weights_.words(), index);
    const Value words = load_up_to(weights_.words(), index, in_words(step.length) - word, is_whole);
    return format_.zero == 0 ? words : words ^ (UINT32_MAX / format_.mask() * format_.zero);
  }

  [[nodiscard]] Value scales_of(int line, const Value& at) const {
    const Value index = divide(at, format_.group).first + line * most_groups_;
    if (lanes_in_group_ == lanes_) return scales_.load(index);
    const Value scales = scales_.load_vector(index, lanes_ / lanes_in_group_);
    return vector_of(lanes_, [&](int lane) { return extract(scales, lane / lanes_in_group_); });
  }

  [[nodiscard]] Value in_words(const Value& elements) const { return widened(divide(elements, fields_).first); }

  /// A vector of which only the first `present` elements are read, unless it is known to be whole.
  [[nodiscard]] Value load_up_to(const Memory& memory, const Value& index, const Value& present, bool is_whole) const {
    if (is_whole) return memory.load_vector(index, lanes_, Alignment::element);
    const Variable loaded = k_.variable(splat(k_.constant(memory.dtype(), 0), lanes_));
    const auto load_some = [&] {
      const Value inside = iota(k_, lanes_) < cast(present, DType::i32);
      loaded.set(memory.load_vector(index, lanes_, inside, 0, Alignment::element));
    };
    k_.when(present >= lanes_, [&] { loaded.set(memory.load_vector(index, lanes_, Alignment::element)); }, load_some);
    return loaded.get();
  }

  const Matrix& rows_;
  const BlockMatrix& weights_;
  BlockFormat format_;
  int fields_, lanes_in_group_;
  int vectors_;  // Of words in a run. Two share the cost of their scale.
  int most_groups_;
  Lookahead words_ahead_, groups_ahead_;
  Memory left_sums_, scales_;  // For each group of the step: of each left row, and of each line in hand.
};

}  // namespace

void multiply_levels(const WorkTile& tile, const Target& target, const BlockSource& right) {
  LevelGemv(tile, target, right).record();
}

}  // namespace giz::tiles::simd
