// Dot products with weights that are read as floats.
//
// A run is two vectors, and each of its places has a chain of multiply-adds through all the runs of a step. The two
// vectors of chains are then added, and the halves of that in turn.
#include "tensor/src/product/wide/dot_products.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::product::wide {
namespace {

class FloatDots final : public DotProducts {
 public:
  explicit FloatDots(const DotFrame& dots)
      : dots_(dots),
        k_(dots.k),
        right_(dots.parameters.right),
        side_(dots.side),
        ahead_(dots.spares_first_cache() ? Lookahead{.first = 128, .second = 2048} : Lookahead{.first = 512}),
        in_pairs_(dots.spec.dtype == DType::bf16 && !dots.parameters.is_packed(right_)),
        zeros_(splat(k_.constant(DType::f32, 0), side_)) {
    if (right_.major == Major::mn) chains_ = k_.shared(DType::f32, dots.tiling.rows * run() * dots.tiling.columns);
  }

  [[nodiscard]] int run() const override { return 2 * side_; }

  void take_left(const Value& row, const Value& at, const Value& run) const override {
    const bool sorts = in_pairs_ && right_.major == Major::k;
    dots_.left.store_vector(row * dots_.tiling.k + at, sorts ? pack({every(run, 2, 0), every(run, 2, 1)}) : run);
  }

  void multiply(const DotStep& step) const override {
    if (right_.major == Major::mn) return multiply_across_columns(step);
    dots_.for_each_lines(step,
                         [&](const Value& row, const auto& columns) { return multiply_lines(step, row, columns); });
  }

 private:
  /// A word holds two bf16, which a shift and a mask part sooner than a shuffle would.
  [[nodiscard]] std::array<Value, 2> vectors_of(const Value& weights) const {
    if (!in_pairs_)
      return {cast(extract(weights, 0, side_), DType::f32), cast(extract(weights, side_, side_), DType::f32)};
    const Value words = bitcast(weights, DType::u32);
    return {bitcast(words << 16, DType::f32), bitcast(words & 0xFFFF0000, DType::f32)};
  }

  [[nodiscard]] std::vector<Value> multiply_lines(const DotStep& step, const Value& row,
                                                  const std::vector<Value>& columns) const {
    const int lines = dots_.tiling.part_columns;
    std::vector<Value> starts;
    std::vector<Variable> chains;
    for (int line = 0; line < lines; ++line) {
      starts.push_back(right_.index(step.first, columns[line], step.start));
      for (int part = 0; part < 2; ++part) chains.push_back(k_.variable(zeros_));
    }
    const auto add_run = [&](const Value& at, bool is_whole) {
      const Value from = row * dots_.tiling.k + at;
      const Value lefts[] = {dots_.left.load_vector(from, side_), dots_.left.load_vector(from + side_, side_)};
      for (int line = 0; line < lines; ++line) {
        const Value index = starts[line] + cast(at, DType::i64);
        const auto read = [&] {
          if (dots_.parameters.is_packed(right_))
            return dots_.parameters.load(right_, step.first, columns[line], step.start + at, run());
          if (!is_whole) return load_up_to(k_, right_.memory, index, run(), step.depth - at);
          ahead_.prefetch(right_.memory, index);
          return right_.memory.load_vector(index, run(), Alignment::element);
        };
        for (int part = 0; const Value& weights : vectors_of(read())) {
          const Variable& chain = chains[2 * line + part];
          chain.set(fma(lefts[part++], weights, chain));
        }
      }
    };
    const Value whole = step.depth & -run();
    k_.loop(0, whole, run(), [&](const Value& at) { add_run(at, true); });
    k_.when(whole < step.depth, [&] { add_run(whole, false); });
    std::vector<Value> sums(lines);
    for (int line = 0; line < lines; ++line) sums[line] = chains[2 * line] + chains[2 * line + 1];
    return sums;
  }

  [[nodiscard]] Value chain_index(const Value& row, Operand chain, const Value& column) const {
    return (row * run() + chain) * dots_.tiling.columns + column;
  }

  template <class F>
  void for_each_vector(F body) const {
    k_.loop(0, dots_.tile.rows, 1, [&](const Value& row) {
      k_.loop(0, dots_.tile.columns, side_, [&](const Value& column) { body(row, column); });
    });
  }

  /// The same chains where the columns are adjacent. They wait in workgroup memory, and grow a few links at a time.
  void multiply_across_columns(const DotStep& step) const {
    constexpr int links = 8;
    k_.loop(0, step.depth, links * run(), [&](const Value& band) {
      k_.loop(0, run(), 1, [&](const Value& chain) {
        for_each_vector([&](const Value& row, const Value& column) {
          const Value index = chain_index(row, chain, column), outer = dots_.tile.corner.column + column;
          const Variable sum = k_.variable(zeros_);
          k_.when(band > 0, [&] { sum.set(chains_.load_vector(index, side_)); });
          k_.loop(band + chain, min(band + links * run(), step.depth), run(), [&](const Value& at) {
            const Value from = right_.index(step.first, outer, step.start + at);
            right_.memory.prefetch(from + right_.pitch);
            const Value weights = load_up_to(k_, right_.memory, from, side_, dots_.parameters.n - outer);
            sum.set(fma(dots_.left.load(row * dots_.tiling.k + at), cast(weights, DType::f32), sum));
          });
          chains_.store_vector(index, sum);
        });
      });
    });
    for_each_vector([&](const Value& row, const Value& column) {
      const auto chain = [&](int which) { return chains_.load_vector(chain_index(row, which, column), side_); };
      std::vector<Value> sums(side_);
      for (int lane = 0; lane < side_; ++lane) {
        const Value first = chain(in_pairs_ ? 2 * lane : lane);
        sums[lane] = first + chain(in_pairs_ ? 2 * lane + 1 : side_ + lane);
      }
      for (int half = side_ / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; ++lane) sums[lane] = sums[lane] + sums[lane + half];
      dots_.add_to_total(step, row, column, sums[0]);
    });
  }

  const DotFrame& dots_;
  Builder& k_;
  const Matrix& right_;
  int side_;
  Lookahead ahead_;
  bool in_pairs_;  // The first vector of a run has its even elements, and not its first half.
  Value zeros_;
  Memory chains_;
};

}  // namespace

std::unique_ptr<DotProducts> float_dots(const DotFrame& dots) { return std::make_unique<FloatDots>(dots); }

}  // namespace giz::tensor::product::wide
