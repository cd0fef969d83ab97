// The matrix-vector mainloop. A team reads some rows of the right operand side by side, one vector for each thread in a
// step, straight into stages of registers. Each thread adds its terms in one chain, and a team's chains form a tree.
#include <algorithm>

#include "tile/src/gemv/sliced_sums.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

/// The right operand's rows that lie side by side in one load, if it is not K-major.
constexpr int rows_in_vector = 8;

/// With more of the left operand in registers at once, compilers for devices without async copies spill.
int terms_at_once(const Target& target, const Tiling& tiling, int terms) {
  constexpr int most = 64, few = 8;
  return tiling.rows * terms > most && !target.has_async_copy ? few : terms;
}

class Gemv {
 public:
  Gemv(Builder& k, const Target& target, const Tiling& tiling, int terms, const GemvProduct<>& product)
      : k_(k),
        tiling_(tiling),
        product_(product),
        terms_(terms),
        at_once_(terms_at_once(target, tiling, terms)),
        subgroup_size_(target.subgroup_size),
        work_(product.scheduler.work(k.block())),
        sums_(variables(k, tiling.rows * tiling.part_columns, 0.0F)) {
    const auto [team, member] = divide(k.thread(), tiling.k / terms);
    member_ = member;
    first_column_ = team * tiling.part_columns;
    for (int column = 0; column < tiling.part_columns; column += is_k_major() ? 1 : rows_in_vector)
      columns_.push_back(product.right.locate(work_.batch, work_.column + first_column_ + column));
  }

  void record() const {
    const Value own_start = member_ * terms_;
    std::vector<Held> stages(static_cast<std::size_t>(tiling_.stages));
    for (int stage = 0; stage < tiling_.stages; ++stage)
      for (const std::vector<Value>& parts : fetch(own_start + stage * tiling_.k))
        stages[stage].push_back(hold(k_, parts));
    if (!product_.scheduler.reads_buffers()) k_.await_grid();
    const SlicedSums totals(k_, tiling_, gemv_threads(tiling_, terms_), tiling_.k / terms_ / subgroup_size_, work_,
                            product_.epilogue, product_.is_interleaved);
    const int lap = tiling_.stages * tiling_.k;
    k_.loop(0, work_.k_end, lap, [&](const Value& lap_start) {
      for (int stage = 0; stage < tiling_.stages; ++stage) {
        const Value k_index = lap_start + own_start + stage * tiling_.k;
        add_step(stages[stage], k_index);
        const Fetched next = fetch(k_index + lap);
        for (std::size_t at = 0; at < next.size(); ++at) refill(stages[stage][at], next[at]);
      }
    });
    put_sums(totals);
    totals.add_up();
    totals.store();
  }

 private:
  /// A step: for each of `columns_`, all its terms, or if the operand is not K-major each term in turn.
  using Fetched = std::vector<std::vector<Value>>;
  using Held = std::vector<std::vector<Variable>>;

  [[nodiscard]] bool is_k_major() const { return product_.right.major() == Major::k; }

  [[nodiscard]] Fetched fetch(const Value& k_index) const {
    Fetched fetched;
    for (const Row& column : columns_) {
      if (is_k_major()) fetched.push_back(product_.right.fetch(column, k_index, terms_));
      for (int term = 0; !is_k_major() && term < terms_; ++term)
        fetched.push_back({product_.right.load(column, k_index + term, rows_in_vector)});
    }
    return fetched;
  }

  [[nodiscard]] Value terms_of(const Held& held, int column, const Value& k_index) const {
    // Rounding a quantized weight to 16 bits, only to widen it again, can cost more than all the rest.
    const auto* const packed = dynamic_cast<const BlockSource*>(&product_.right);
    if (packed != nullptr && packed->blocks().format().levels == Levels::integers)
      return packed->blocks().unpack(values_of(held[column]), k_index, terms_);
    if (is_k_major()) return product_.right.decode(values_of(held[column]), k_index, terms_);
    return vector_of(terms_, [&](int term) {
      return extract(held[column / rows_in_vector * terms_ + term].front(), column % rows_in_vector);
    });
  }

  void add_step(const Held& held, const Value& k_index) const {
    for (int first = 0; first < terms_; first += at_once_) {
      std::vector<Value> lefts;
      for (int row = 0; row < tiling_.rows; ++row) {
        const Row from = product_.left.locate(work_.batch, work_.row + row);
        lefts.push_back(cast(load_along_k(product_.left, from, k_index + first, at_once_), DType::f32));
      }
      for (int column = 0; column < tiling_.part_columns; ++column) {
        const Value rights = cast(extract(terms_of(held, column, k_index), first, at_once_), DType::f32);
        for (int row = 0; row < tiling_.rows; ++row) {
          const Variable& sum = sums_[row * tiling_.part_columns + column];
          Value chain = sum.get();
          for (int term = 0; term < at_once_; ++term) {
            const Value left = extract(lefts[row], term);
            chain = fma(left, extract(rights, term), chain);
          }
          sum.set(chain);
        }
      }
    }
  }

  void put_sums(const SlicedSums& totals) const {
    const Value sums = subgroup_sum(pack(values_of(sums_)));
    const std::pair<Value, Value> place = divide(member_, subgroup_size_);
    k_.when(place.second == 0, [&] {
      for (int at = 0; at < sums.elements(); ++at) {
        const Value row = k_.constant(DType::i32, at / tiling_.part_columns), sum = extract(sums, at);
        totals.put(place.first, row, first_column_ + at % tiling_.part_columns, sum);
      }
    });
  }

  Builder& k_;
  Tiling tiling_;
  const GemvProduct<>& product_;
  int terms_, at_once_, subgroup_size_;
  Work work_;
  std::vector<Variable> sums_;  // Row by row.
  Value member_, first_column_;
  std::vector<Row> columns_;
};

}  // namespace

int gemv_threads(const Tiling& tiling, int terms) {
  expect_tiling("gemv", with_valid_tile("gemv", tiling),
                tiling.part_rows == tiling.rows && is_power_of_two(tiling.part_columns) &&
                    tiling.columns % tiling.part_columns == 0 && tiling.stages > 0 && is_power_of_two(terms) &&
                    is_power_of_two(tiling.k / terms),
                "parts with all of the rows, a stage or more, and teams that are powers of two");
  return tiling.parts() * (tiling.k / terms);
}

void gemv(Builder& k, const Target& target, const Tiling& tiling, int terms, const GemvProduct<>& product) {
  expect_threads("gemv", k, gemv_threads(tiling, terms));
  expect_agreement("gemv", tiling, product.scheduler, product.epilogue);
  expect_whole_k("gemv", product.scheduler);
  expect_tiling("gemv", tiling,
                tiling.k / terms >= target.subgroup_size &&
                    (product.right.major() == Major::k || tiling.part_columns % rows_in_vector == 0),
                "teams of whole subgroups, and parts of 8 columns or more for an operand that is not K-major");
  k.set_resident_blocks(tiling.resident);
  if (product.scheduler.reads_buffers()) k.await_grid();
  Gemv(k, target, tiling, terms, product).record();
}

}  // namespace giz::tiles
