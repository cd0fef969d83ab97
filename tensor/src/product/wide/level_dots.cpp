// Dot products with the levels of a quantized weight, which is never dequantized:
//
//   sum of x * (q * scale + bias) = scale * (sum of x * q) + bias * (sum of x), for each group
//
// That leaves a mask, a conversion and a multiply-add for each vector of weights.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tensor/src/kernels/processor.hpp"
#include "tensor/src/product/wide/dot_products.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::product::wide {
namespace {

/// A field that starts no higher is masked where it lies, and the left element is scaled down to match. Even the least
/// bf16 is still an f32 after that.
constexpr int highest_unshifted = 16;

Lookahead lookahead_for_words(const DotFrame& dots) {
  const int far = 256 * dots.spec.format.bits;
  if (dots.spares_first_cache()) return {.second = far};
  return {.first = wants_far_lookahead(dots.target) ? far : 512};
}

class LevelDots final : public DotProducts {
 public:
  explicit LevelDots(const DotFrame& dots)
      : dots_(dots),
        k_(dots.k),
        weights_(*dots.parameters.packed_weights()),
        format_(dots.spec.format),
        side_(dots.side),
        lanes_in_group_(std::min(format_.group / format_.in_word(), side_)),
        vectors_(format_.bits == 8 && format_.group >= 2 * side_ * format_.in_word() ? 2 : 1),
        most_groups_(std::max(dots.tiling.k / format_.group, side_)),
        words_ahead_(lookahead_for_words(dots)),
        groups_ahead_(dots.spares_first_cache() ? Lookahead{.second = 128} : Lookahead{.first = 256}),
        left_sums_(k_.shared(DType::f32, dots.tiling.rows * most_groups_)),
        scales_(k_.shared(DType::f32, dots.tiling.part_columns * most_groups_)),
        zeros_(splat(k_.constant(DType::f32, 0), side_)) {}

  [[nodiscard]] int run() const override { return vectors_ * side_ * format_.in_word(); }

  void take_left(const Value& row, const Value& at, const Value& run) const override {
    Value sums = zeros_;
    for (int part = 0; part < vectors_ * format_.in_word(); ++part) {
      const int field = part % format_.in_word();
      const Value elements =
          every(extract(run, (part - field) * side_, side_ * format_.in_word()), format_.in_word(), field);
      sums = sums + elements;
      const float factor = std::ldexp(1.0F, shift_of(field) - field * format_.bits);
      dots_.left.store_vector(row * dots_.tiling.k + at + part * side_, elements * factor);
    }
    const auto [group, within] = divide(at, format_.group);
    const Value index = row * most_groups_ + group;
    k_.when(within == 0 && (group & (side_ - 1)) == 0, [&] { left_sums_.store_vector(index, zeros_); });
    for (int next = 0; next < side_ / lanes_in_group_; ++next) {
      const Value so_far = left_sums_.load(index + next);
      left_sums_.store(index + next, so_far + sum_of(extract(sums, next * lanes_in_group_, lanes_in_group_)));
    }
  }

  void multiply(const DotStep& step) const override {
    dots_.for_each_lines(step,
                         [&](const Value& row, const auto& columns) { return multiply_lines(step, row, columns); });
  }

 private:
  /// One of the weight's rows, and its sums so far.
  struct Line {
    Value number;
    Variable sums;
  };

  [[nodiscard]] int shift_of(int field) const {
    if (field * format_.bits <= highest_unshifted) return 0;
    return field + 1 == format_.in_word() ? field * format_.bits : highest_unshifted;
  }

  [[nodiscard]] Value levels_of(const Value& words, int field) const {
    const std::uint32_t mask = ((1U << format_.bits) - 1) << (field * format_.bits - shift_of(field));
    return cast(bitcast(words >> shift_of(field) & mask, DType::i32), DType::f32);
  }

  /// Widens the step's scales, and adds its biases' share. A two's complement level will be read as q + half.
  void take_groups(const DotStep& step, const Value& row, const std::vector<Line>& lines) const {
    const Value in_row = cast(ceil_div(dots_.parameters.k, format_.group), DType::i64);
    const Value first = cast(divide(step.start, format_.group).first, DType::i64);
    const Value groups = ceil_div(step.depth, format_.group),
                end = (step.first + cast(dots_.parameters.n, DType::i64)) * in_row;
    const auto take = [&](const Value& group, bool is_whole) {
      const Value inside = iota(k_, side_) < groups - group;
      const Value left_sums = left_sums_.load_vector(row * most_groups_ + group, side_);
      for (int at = 0; const Line& line : lines) {
        const Value index = line.number * in_row + first + cast(group, DType::i64);
        const auto read = [&](const Memory& memory) {
          groups_ahead_.prefetch(memory, index);
          if (is_whole) return cast(memory.load_vector(index, side_, Alignment::element), DType::f32);
          // Reading on into the next row is much cheaper than a masked load.
          return select(inside, cast(load_up_to(k_, memory, index, side_, end - index), DType::f32), 0);
        };
        const Value scales = read(weights_.scales());
        scales_.store_vector(at++ * most_groups_ + group, scales);
        const Value biases = format_.affine ? read(weights_.biases()) : scales * -(1 << (format_.bits - 1));
        line.sums.set(fma(biases, left_sums, line.sums));
      }
    };
    const Value whole = groups & -side_;
    k_.loop(0, whole, side_, [&](const Value& group) { take(group, true); });
    k_.when(whole < groups, [&] { take(whole, false); });
  }

  [[nodiscard]] Value scales_of(int line, const Value& at) const {
    const Value index = divide(at, format_.group).first + line * most_groups_;
    if (lanes_in_group_ == side_) return scales_.load(index);
    const Value scales = scales_.load_vector(index, side_ / lanes_in_group_);
    return vector_of(side_, [&](int lane) { return extract(scales, lane / lanes_in_group_); });
  }

  /// As i64.
  [[nodiscard]] Value in_words(const Value& elements) const {
    return cast(divide(elements, format_.in_word()).first, DType::i64);
  }

  [[nodiscard]] Value read_words(const DotStep& step, const Line& line, const Value& word, bool is_whole) const {
    const Memory& memory = weights_.words();
    const Value index = line.number * in_words(dots_.parameters.k) + in_words(step.start) + word;
    words_ahead_.prefetch(memory, index);
    const Value words = is_whole ? memory.load_vector(index, side_, Alignment::element)
                                 : load_up_to(k_, memory, index, side_, in_words(step.depth) - word);
    return format_.affine ? words : words ^ (format_.bits == 4 ? 0x88888888 : 0x80808080);
  }

  /// The lines take turns, so that one's multiply-add need not wait for its last.
  void add_run(const DotStep& step, const Value& row, const std::vector<Line>& lines, const Value& word,
               bool is_whole) const {
    const Value at = word * format_.in_word(), from = cast(row * dots_.tiling.k, DType::i64) + at;
    std::vector<Value> words(lines.size()), sums(lines.size());
    for (int part = 0; part < vectors_ * format_.in_word(); ++part) {
      const int vector = part / format_.in_word(), field = part % format_.in_word();
      const Value left = dots_.left.load_vector(from + part * side_, side_);
      for (std::size_t line = 0; line < lines.size(); ++line) {
        if (field == 0) words[line] = read_words(step, lines[line], word + vector * side_, is_whole);
        const Value levels = levels_of(words[line], field);
        sums[line] = part == 0 ? levels * left : fma(levels, left, sums[line]);
      }
    }
    for (int line = 0; line < std::ssize(lines); ++line)
      lines[line].sums.set(fma(scales_of(line, at), sums[line], lines[line].sums));
  }

  [[nodiscard]] std::vector<Value> multiply_lines(const DotStep& step, const Value& row,
                                                  const std::vector<Value>& columns) const {
    std::vector<Line> lines;
    lines.reserve(columns.size());
    for (const Value& column : columns) lines.push_back({step.first + cast(column, DType::i64), k_.variable(zeros_)});
    take_groups(step, row, lines);

    const Value words = in_words(step.depth), whole = words & -(vectors_ * side_);
    k_.loop(0, whole, vectors_ * side_, [&](const Value& word) { add_run(step, row, lines, word, true); });
    k_.when(whole < words, [&] { add_run(step, row, lines, whole, false); });
    std::vector<Value> sums(lines.size());
    std::ranges::transform(lines, sums.begin(), [](const Line& line) { return line.sums.get(); });
    return sums;
  }

  const DotFrame& dots_;
  Builder& k_;
  const BlockMatrix& weights_;
  BlockFormat format_;
  int side_, lanes_in_group_;
  int vectors_;  // Of words in a run. Two share the cost of their scale.
  int most_groups_;
  Lookahead words_ahead_, groups_ahead_;
  Memory left_sums_, scales_;  // For each group of the step: of each left row, and of each line in hand.
  Value zeros_;
};

}  // namespace

std::unique_ptr<DotProducts> level_dots(const DotFrame& dots) {
  const BlockFormat& format = dots.spec.format;
  const bool suits = format.bits != 0 && std::has_single_bit(static_cast<unsigned>(format.group)) &&
                     format.group >= format.in_word() && format.group <= dots.tiling.k;
  return suits ? std::make_unique<LevelDots>(dots) : nullptr;
}

}  // namespace giz::tensor::product::wide
