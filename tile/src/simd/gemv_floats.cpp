// Dot products with a right operand that is read as floats. A run is two vectors, and each lane has a chain of
// multiply-adds through both, and on through the runs of a step. The halves of the chains are then added in turn.
#include "tile/src/simd/gemv.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"

namespace giz::tiles::simd {
namespace {

class FloatGemv final : public Gemv {
 public:
  explicit FloatGemv(const WorkTile& tile) : Gemv(tile) {
    if (right_.major() == Major::mn) chains_ = k_.shared(DType::f32, tiling_.rows * lanes_ * tiling_.columns);
  }

 private:
  [[nodiscard]] int run() const override { return 2 * lanes_; }

  void pack_left(const Step& step, const Value& row) const override {
    read_left(step, row, [&](const Value& at, const Value& values) {
      const bool sorts = in_pairs_ && !chains_;
      left_.store(row * pitch_ + at, sorts ? pack({every(values, 2, 0), every(values, 2, 1)}) : values);
    });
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
    const std::vector<Variable> chains = variables(k_, in_part(), tile_.zeros);
    const Value first = widened(row * pitch_);
    for_each_run(k_, step.length, run(), [&](const Value& at, bool is_whole) {
      std::vector<std::array<Value, 2>> rights;
      rights.reserve(lines.size());
      for (const Row& line : lines)
        rights.push_back(vectors_of(read_run(right_, line, step, at, run(), is_whole, ahead)));
      for (const int half : {0, 1}) {
        for (int sum = 0; sum < in_part(); ++sum) {
          const Value left =
              left_.load_vector(first + widened(at) + (sum % tiling_.part_rows * pitch_ + half * lanes_), lanes_);
          chains[sum].set(fma(left, rights[sum / tiling_.part_rows].at(half), chains[sum]));
        }
      }
    });
    return values_of(chains);
  }

  /// Where the columns are adjacent, the same chains wait in workgroup memory, and grow a few links at a time.
  void multiply(const Step& step, const Value& first) const override {
    if (!chains_) return Gemv::multiply(step, first);
    const auto for_each_vector = [&](auto body) {
      k_.loop(0, tile_.rows, 1, [&](const Value& row) {
        tile_.for_each_column(first, lanes_, [&](const Value& column) { body(row, column); });
      });
    };
    k_.loop(0, max(step.length, 1), runs_at_once * run(), [&](const Value& begin) {
      k_.loop(0, lanes_, 1, [&](const Value& chain) {
        for_each_vector([&](const Value& row, const Value& column) {
          grow_chain(step, begin + chain * (in_pairs_ ? 2 : 1), row, tile_.right_row(first, column),
                     chain_index(row, chain, column));
        });
      });
    });
    for_each_vector(
        [&](const Value& row, const Value& column) { add_to_totals(row, column, add_chains(row, column)); });
  }

  [[nodiscard]] Value chain_index(const Value& row, Operand chain, const Value& column) const {
    return (row * lanes_ + chain) * tiling_.columns + column;
  }

  /// Adds the links from `begin` on to the chain at `index`.
  void grow_chain(const Step& step, const Value& begin, const Value& row, const Row& from, const Value& index) const {
    const Variable sum = k_.variable(tile_.zeros);
    k_.when(begin >= run(), [&] { sum.set(chains_.load_vector(index, lanes_)); });
    const auto grow = [&](bool is_inside) {
      const auto add_link = [&](const Value& at) {
        if (matrix_ != nullptr)
          matrix_->memory.prefetch(step.index(*matrix_, from, at) + widened(matrix_->pitch) * (in_pairs_ ? 2 : 1));
        const Value right = cast(read_run(right_, from, step, at, lanes_, is_inside), DType::f32);
        sum.set(fma(left_.load(row * pitch_ + at), right, sum));
      };
      k_.loop(begin, min(begin + runs_at_once * run(), step.length), run(), [&](const Value& at) {
        const Value second = at + (in_pairs_ ? 1 : lanes_);
        add_link(at);
        k_.when(second < step.length, [&] { add_link(second); });
      });
    };
    k_.when(from.number <= tile_.product.extents.n - lanes_, [&] { grow(true); }, [&] { grow(false); });
    chains_.store(index, sum);
  }

  [[nodiscard]] Value add_chains(const Value& row, const Value& column) const {
    std::vector<Value> sums(lanes_);
    for (int lane = 0; lane < lanes_; ++lane) sums[lane] = chains_.load_vector(chain_index(row, lane, column), lanes_);
    for (int half = lanes_ / 2; half > 0; half /= 2)
      for (int lane = 0; lane < half; ++lane) sums[lane] = sums[lane] + sums[lane + half];
    return sums[0];
  }

  static constexpr int runs_at_once = 4;
  const Source& right_ = tile_.product.right;
  const Matrix* matrix_ = matrix_of(right_);
  /// The first vector of a run has its even elements, and not its first half.
  bool in_pairs_ = matrix_ != nullptr && right_.dtype() == DType::bf16;
  Memory chains_;
};

}  // namespace

void multiply_floats(const WorkTile& tile) { FloatGemv(tile).record(); }

}  // namespace giz::tiles::simd
