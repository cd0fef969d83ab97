// Dot products with the levels of a quantized weight, which is never dequantized:
//
//   sum of x * (q * scale + bias) = scale * (sum of x * q) + bias * (sum of x), for each group
//
// Each lane has one word, and so one group.
#include <algorithm>
#include <cmath>

#include "tile/src/simd/gemv.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"

namespace giz::tiles::simd {
namespace {

class LevelGemv : public Gemv {
 public:
  LevelGemv(const WorkTile& tile, const Target& target, const BlockSource& right, int vectors)
      : Gemv(tile),
        fields_(right.blocks().format()),
        vectors_(vectors),
        rows_(right.rows()),
        weights_(right.blocks()),
        format_(weights_.format()),
        lanes_in_group_(std::min(format_.group / fields_.count, lanes_)),
        most_groups_(std::max(tiling_.k / format_.group, lanes_)),
        words_ahead_(spares_first_cache() || wants_far_lookahead(target) ? 2048 : 4096 / format_.bits),
        groups_ahead_(spares_first_cache() ? Lookahead{.second = 128} : Lookahead{.first = 256}),
        left_sums_(k_.shared(DType::f32, tiling_.rows * most_groups_)),
        scales_(k_.shared(DType::f32, tiling_.part_columns * most_groups_)) {}

 protected:
  /// For each line, the parts of a vector of words.
  using Words = std::vector<std::vector<Value>>;

  [[nodiscard]] int run() const final { return vectors_ * lanes_ * fields_.count; }
  /// Adds to a part's `sums`, which start empty, those words' products with the rows of `left_` from `index` on.
  virtual void multiply_words(const Words& words, const Value& index, std::vector<Value>& sums) const = 0;

  /// `sums` has what each word of a run meets.
  void add_to_group_sums(const Value& row, const Value& at, const Value& sums) const {
    const auto [group, within] = divide(at, format_.group);
    const Value index = row * most_groups_ + group;
    k_.when(within == 0 && (group & (lanes_ - 1)) == 0, [&] { left_sums_.store(index, tile_.zeros); });
    for (int next = 0; next < lanes_ / lanes_in_group_; ++next) {
      const Value more = folded(extract(sums, next * lanes_in_group_, lanes_in_group_), operator+);
      left_sums_.store(index + next, left_sums_.load(index + next) + more);
    }
  }

  Fields fields_;
  int vectors_;  // Of words in a run. Two share the cost of their scale.

 private:
  [[nodiscard]] std::vector<Value> dot(const Step& step, const Value& row, const std::vector<Row>& lines) const final {
    const std::vector<Variable> sums = variables(k_, in_part(), tile_.zeros);
    take_groups(step, row, lines, sums);
    for_each_run(k_, step.length, run(), [&](const Value& at, bool is_whole) {
      std::vector<Value> products;
      for (int next = 0; next < run(); next += run() / vectors_)
        multiply_words(read_words(lines, step.begin + at + next, is_whole), row * pitch_ + at + next, products);
      for (int sum = 0; sum < in_part(); ++sum)
        sums[sum].set(fma(scales_of(sum / tiling_.part_rows, at), products[sum], sums[sum]));
    });
    return values_of(sums);
  }

  [[nodiscard]] Words read_words(const std::vector<Row>& lines, const Value& column, bool is_whole) const {
    const std::optional<Value> exists = is_whole ? std::nullopt : std::optional(k_.constant(DType::boolean, true));
    Words words;
    for (const Row& line : lines) {
      weights_.prefetch(line.start, column + words_ahead_,
                        spares_first_cache() ? CacheLevel::second : CacheLevel::first);
      words.push_back(weights_.load_parts(line.start, exists, column, run() / vectors_));
    }
    return words;
  }

  /// Widens the step's scales, and adds its biases' share. A level will be read as q + offset.
  void take_groups(const Step& step, const Value& row, const std::vector<Row>& lines,
                   const std::vector<Variable>& sums) const {
    const Value in_row = widened(ceil_div(rows_.k, format_.group)), groups = ceil_div(step.length, format_.group);
    const Value first = widened(divide(step.begin, format_.group).first);
    const Value end = (lines[0].start + rows_.row_offset(rows_.rows - 1 - lines[0].number) + 1) * in_row;
    for_each_run(k_, groups, lanes_, [&](const Value& group, bool is_whole) {
      const Value inside = iota(k_, lanes_) < groups - group;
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
        for (int down = 0; down < tiling_.part_rows; ++down) {
          const Value left_sums = left_sums_.load_vector((row + down) * most_groups_ + group, lanes_);
          const Variable& sum = sums[sum_of(down, line)];
          sum.set(fma(biases ? *biases : scales * -fields_.offset, left_sums, sum));
        }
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

  [[nodiscard]] Value scales_of(int line, const Value& at) const {
    const Value index = divide(at, format_.group).first + line * most_groups_;
    if (lanes_in_group_ == lanes_) return scales_.load(index);
    const Value scales = scales_.load_vector(index, lanes_ / lanes_in_group_);
    return vector_of(lanes_, [&](int lane) { return extract(scales, lane / lanes_in_group_); });
  }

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
  int lanes_in_group_, most_groups_;
  int words_ahead_;  // In elements.
  Lookahead groups_ahead_;
  Memory left_sums_, scales_;  // For each group of the step: of each left row, and of each line in hand.
};

/// A mask, a conversion and a multiply-add for each vector of weights.
class LevelsByFloats final : public LevelGemv {
 public:
  using LevelGemv::LevelGemv;

 private:
  [[nodiscard]] bool scales_late() const override { return true; }

  /// A field that starts no higher than bit 16 is masked where it lies, and the left element is scaled down to match.
  /// Even the least bf16 is still an f32 after that.
  [[nodiscard]] int place_of(int element) const {
    constexpr int word_bits = 32, highest_unshifted = 16;
    const int start = fields_.starts.at(element) % word_bits;
    if (start <= highest_unshifted) return start;
    return start + fields_.bits == word_bits ? 0 : start - highest_unshifted;
  }

  /// Sorts the run by the field that each element meets.
  void pack_left(const Step& step, const Value& row) const override {
    read_left(step, row, [&](const Value& at, const Value& values) {
      Value sums = tile_.zeros;
      for (int part = 0; part < vectors_ * fields_.count; ++part) {
        const int field = part % fields_.count;
        const Value elements =
            every(extract(values, (part - field) * lanes_, lanes_ * fields_.count), fields_.count, field);
        sums = sums + elements;
        left_.store(row * pitch_ + at + part * lanes_, elements * std::ldexp(1.0F, -place_of(field)));
      }
      add_to_group_sums(row, at, sums);
    });
  }

  /// The lines take turns, so that one's multiply-add need not wait for its last.
  void multiply_words(const Words& words, const Value& index, std::vector<Value>& sums) const override {
    for (int field = 0; field < fields_.count; ++field) {
      for (int sum = 0; sum < in_part(); ++sum) {
        const Value left =
            left_.load_vector(widened(index) + (sum % tiling_.part_rows * pitch_ + field * lanes_), lanes_);
        const Value levels = cast(fields_.field(words[sum / tiling_.part_rows], field, place_of(field)), DType::f32);
        if (sum < std::ssize(sums)) {
          sums[sum] = fma(levels, left, sums[sum]);
        } else {
          sums.push_back(levels * left);
        }
      }
    }
  }
};

/// For an i8 left operand. A run of it is kept as the bits of its quads, and then each lane's scale.
class LevelsByBytes final : public LevelGemv {
 public:
  using LevelGemv::LevelGemv;

 private:
  void pack_left(const Step& step, const Value& row) const override {
    const Row from = tile_.left_row(min(row, tile_.rows - 1));
    const WorkTile::ScaleAt scale_at = tile_.left_scales(row);
    for_each_run(k_, step.length, run(), [&](const Value& at, bool is_whole) {
      const Value bytes = vector_of(run() / simd_byte_span, [&](int span) {
        return read_run(tile_.product.left, from, step, at + span * simd_byte_span, simd_byte_span, is_whole);
      });
      const Value scales = vector_of(run() / simd_byte_span, [&](int span) {
        const Value k_index = step.begin + min(at + span * simd_byte_span, step.length - 1);
        return splat(scale_at(k_index), simd_byte_span / fields_.count);
      });
      const Value sorted = fields_.sorted_like_quads(bytes), index = row * pitch_ + at;
      Value sums = splat(tile_.zero, lanes_);
      for (int next = 0; next < quads(); ++next) {
        const Value own = every(sorted, quads(), next);
        sums = dot_bytes((own & 0) | 0x01010101, own, sums);
        left_.store(index + next * lanes_, bitcast(own, DType::f32));
      }
      left_.store(index + quads() * lanes_, scales);
      add_to_group_sums(row, at, cast(sums, DType::f32) * scales);
    });
  }

  void multiply_words(const Words& words, const Value& index, std::vector<Value>& sums) const override {
    for (int at = 0; at < in_part(); ++at) {
      const auto left = [&](int next) {
        return left_.load_vector(widened(index) + (at % tiling_.part_rows * pitch_ + next * lanes_), lanes_);
      };
      Value sum = splat(tile_.zero, lanes_);
      for (int next = 0; const Value& right : fields_.quads(words[at / tiling_.part_rows]))
        sum = dot_bytes(right, bitcast(left(next++), DType::i32), sum);
      sums.push_back(cast(sum, DType::f32) * left(quads()));
    }
  }

  [[nodiscard]] int quads() const { return fields_.count / 4; }
};

}  // namespace

void multiply_levels(const WorkTile& tile, const Target& target, const BlockSource& right) {
  if (tile.product.left.dtype() == DType::i8) return LevelsByBytes(tile, target, right, 1).record();
  const BlockFormat& format = right.blocks().format();
  LevelsByFloats(tile, target, right, format.bits == 8 && format.group >= 2 * tile.lanes * format.in_word() ? 2 : 1)
      .record();
}

}  // namespace giz::tiles::simd
