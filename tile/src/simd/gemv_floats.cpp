// Dot products with a right operand that is read as floats. A run is two vectors, and each of its places has a chain of
// multiply-adds through the runs of a step. The two vectors of chains are then added, and the halves of that in turn.
#include "tile/src/simd/gemv.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"

namespace giz::tiles::simd {
namespace {

class FloatGemv final : public Gemv {
 public:
  explicit FloatGemv(const WorkTile& tile) : Gemv(tile) {
    if (right_.major() == Major::mn) chains_ = k_.shared(DType::f32, tiling_.rows * run() * tiling_.columns);
  }

 private:
  [[nodiscard]] int run() const override { return 2 * lanes_; }

  void take_left(const Value& row, const Value& at, const Value& values) const override {
    const bool sorts = in_pairs_ && !chains_;
    left_.store(row * tiling_.k + at, sorts ? pack({every(values, 2, 0), every(values, 2, 1)}) : values);
  }

  /// A word in memory holds two bf16, which a shift and a mask part sooner than a shuffle would.
  [[nodiscard]] std::array<Value, 2> vectors_of(const Value& values) const {
    if (!in_pairs_)
      return {cast(extract(values, 0, lanes_), DType::f32), cast(extract(values, lanes_, lanes_), DType::f32)};
    const Value words = bitcast(values, DType::u32);
    return {bitcast(words << 16, DType::f32), bitcast(words & 0xFFFF0000, DType::f32)};
  }

  [[nodiscard]] std::vector<Value> dot(const Step& step, const Value& row,
                                       const std::vector<Row>& lines) const override {
    const Lookahead ahead = spares_first_cache() ? Lookahead{.first = 128, .second = 2048} : Lookahead{.first = 512};
    const std::vector<Variable> chains = variables(k_, 2 * tiling_.part_columns, tile_.zeros);
    for_each_run(k_, step.length, run(), [&](const Value& at, bool is_whole) {
      const Value from = row * tiling_.k + at;
      const Value lefts[] = {left_.load_vector(from, lanes_), left_.load_vector(from + lanes_, lanes_)};
      for (int chain = 0; const Row& line : lines) {
        for (const Value& right : vectors_of(read_run(right_, line, step, at, run(), is_whole, ahead))) {
          chains[chain].set(fma(lefts[chain % 2], right, chains[chain]));
          ++chain;
        }
      }
    });
    std::vector<Value> sums(lines.size());
    for (std::size_t line = 0; line < lines.size(); ++line) sums[line] = chains[2 * line] + chains[2 * line + 1];
    return sums;
  }

  /// Where the columns are adjacent, the same chains wait in workgroup memory, and grow a few links at a time.
  void multiply(const Step& step, const Value& first) const override {
    if (!chains_) return Gemv::multiply(step, first);
    const auto for_each_vector = [&](auto body) {
      k_.loop(0, tile_.rows, 1, [&](const Value& row) {
        tile_.for_each_column(first, lanes_, [&](const Value& column) { body(row, column); });
      });
    };
    k_.loop(0, max(step.length, 1), links * run(), [&](const Value& begin) {
      k_.loop(0, run(), 1, [&](const Value& chain) {
        for_each_vector([&](const Value& row, const Value& column) {
          grow_chain(step, begin + chain, row, tile_.right_row(first, column), chain_index(row, chain, column));
        });
      });
    });
    for_each_vector(
        [&](const Value& row, const Value& column) { add_to_totals(row, column, add_chains(row, column)); });
  }

  [[nodiscard]] Value chain_index(const Value& row, Operand chain, const Value& column) const {
    return (row * run() + chain) * tiling_.columns + column;
  }

  /// Adds the links from `begin` on to the chain at `index`.
  void grow_chain(const Step& step, const Value& begin, const Value& row, const Row& from, const Value& index) const {
    const Variable sum = k_.variable(tile_.zeros);
    k_.when(begin >= run(), [&] { sum.set(chains_.load_vector(index, lanes_)); });
    const auto grow = [&](bool is_inside) {
      k_.loop(begin, min(begin + links * run(), step.length), run(), [&](const Value& at) {
        if (matrix_ != nullptr) matrix_->memory.prefetch(step.index(*matrix_, from, at) + widened(matrix_->pitch));
        const Value right = cast(read_run(right_, from, step, at, lanes_, is_inside), DType::f32);
        sum.set(fma(left_.load(row * tiling_.k + at), right, sum));
      });
    };
    k_.when(from.number <= tile_.product.extents.n - lanes_, [&] { grow(true); }, [&] { grow(false); });
    chains_.store(index, sum);
  }

  [[nodiscard]] Value add_chains(const Value& row, const Value& column) const {
    const auto chain = [&](int which) { return chains_.load_vector(chain_index(row, which, column), lanes_); };
    std::vector<Value> sums(lanes_);
    for (int lane = 0; lane < lanes_; ++lane) {
      const Value of_first_vector = chain(in_pairs_ ? 2 * lane : lane);
      sums[lane] = of_first_vector + chain(in_pairs_ ? 2 * lane + 1 : lanes_ + lane);
    }
    for (int half = lanes_ / 2; half > 0; half /= 2)
      for (int lane = 0; lane < half; ++lane) sums[lane] = sums[lane] + sums[lane + half];
    return sums[0];
  }

  static constexpr int links = 8;
  const Source& right_ = tile_.product.right;
  const Matrix* matrix_ = matrix_of(right_);
  /// The first vector of a run has its even elements, and not its first half.
  bool in_pairs_ = matrix_ != nullptr && right_.dtype() == DType::bf16;
  Memory chains_;
};

}  // namespace

void multiply_floats(const WorkTile& tile) { FloatGemv(tile).record(); }

}  // namespace giz::tiles::simd
