// A quantized operand times a few rows, on a matrix unit. The operands are swapped, so that the quantized one goes from
// its words to the unit with no stop in workgroup memory. A thread decodes a run of words from each of its rows, which
// is not the order of K that the unit expects; so the left operand, which is small, is stored in the threads' order.
#include "codegen/src/support/fail.hpp"
#include "tile/src/gemv/sliced_sums.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

/// The layout of portable_matrix_unit: a quad of threads shares two rows, and takes pairs along them in turn.
constexpr int lanes = 32, quad = 4, unit_rows = 16, unit_columns = 8, pair = 2, row_step = 8;
/// A run is a whole sector of memory. The unit takes the first pair of each of its words, then the second, and so on.
/// A word's halves give the two elements of a pair.
constexpr int words_in_run = lanes / quad;
/// One multiply takes this many pairs from each thread.
constexpr int pairs_at_once = 4, block_length = pairs_at_once * quad * pair;

/// A step of the left operand in workgroup memory, filled up with zeros to the unit's eight columns. Each thread brings
/// the elements that meet one word.
class LeftStep {
 public:
  LeftStep(Builder& k, const Source& source, const Tiling& tiling, const Work& work, int in_word)
      : k_(k),
        source_(source),
        in_word_(in_word),
        pitch_(tiling.k + quad * pair),
        memory_(k.shared(source.dtype(), std::int64_t{unit_columns} * pitch_)) {
    const Value zeros = splat(k.constant(source.dtype(), 0), in_word);
    for (int row = 0; row < unit_columns; ++row) {
      if (row < tiling.rows) rows_.push_back(source.locate(work.batch, work.row + row));
      if (row >= tiling.rows) memory_.store(k.thread() * in_word + row * pitch_, zeros);
    }
  }

  [[nodiscard]] std::vector<Value> fetch(const Value& step_start) const {
    const Value k_index = step_start + k_.thread() * in_word_;
    std::vector<Value> shares;
    shares.reserve(rows_.size());
    for (const Row& row : rows_) shares.push_back(load_along_k(source_, row, k_index, in_word_));
    return shares;
  }

  void put(const std::vector<Variable>& shares) const {
    const auto [owner, word] = divide(k_.lane(), words_in_run);
    const Value in_slice = (word * quad + owner) * pair, first = slice_start() + in_slice;
    for (int row = 0; const Value& share : values_of(shares)) {
      for (int at = 0; at < in_word_ / pair; ++at) {
        const Value elements = pack({extract(share, at), extract(share, at + in_word_ / pair)});
        memory_.store(first + (row * pitch_ + at * lanes * pair), elements);
      }
      ++row;
    }
  }

  [[nodiscard]] Tile block(int index) const {
    return Tile(memory_, slice_start() + index * block_length, unit_columns, block_length, pitch_).transposed();
  }

 private:
  [[nodiscard]] Value slice_start() const { return k_.subgroup() * (lanes * in_word_); }

  Builder& k_;
  const Source& source_;
  int in_word_, pitch_;
  Memory memory_;
  std::vector<Row> rows_;
};

class MmaGemv {
 public:
  MmaGemv(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const GemvProduct<BlockSource>& product)
      : k_(k),
        tiling_(tiling),
        product_(product),
        blocks_(product.right.blocks()),
        run_(words_in_run * blocks_.format().in_word()),
        work_(product.scheduler.work(k.block())),
        sums_(k.accumulator(unit, tiling.columns, unit_columns)) {
    const Value first = work_.column + divide(k.lane(), quad).first;
    for (int column = 0; column < tiling.columns; column += row_step)
      columns_.push_back(product.right.locate(work_.batch, first + column));
  }

  /// Each step is read into registers during the step before it.
  void record() const {
    const Value zero = k_.constant(DType::i32, 0);
    Held runs;
    for (const std::vector<Value>& run : fetch(zero)) runs.push_back(hold(k_, run));
    if (!product_.scheduler.reads_buffers()) k_.await_grid();
    const LeftStep left(k_, product_.left, tiling_, work_, blocks_.format().in_word());
    const std::vector<Variable> shares = hold(k_, left.fetch(zero));
    const int threads = mma_gemv_threads(tiling_, blocks_.format());
    const SlicedSums totals(k_, tiling_, threads, threads / lanes, work_, product_.epilogue, product_.is_interleaved);
    k_.loop(0, work_.k_end, tiling_.k, [&](const Value& start) {
      const Fetched next_runs = fetch(start + tiling_.k);
      left.put(shares);  // Over the step before, which only this subgroup's multiplies have read.
      const std::vector<Value> next_shares = left.fetch(start + tiling_.k);
      k_.barrier();
      multiply(runs, left);
      for (std::size_t at = 0; at < runs.size(); ++at) refill(runs[at], next_runs[at]);
      refill(shares, next_shares);
    });
    put_sums(totals);
    totals.add_up();
    totals.store();
  }

 private:
  /// A run for each of `columns_`.
  using Fetched = std::vector<std::vector<Value>>;
  using Held = std::vector<std::vector<Variable>>;

  [[nodiscard]] Fetched fetch(const Value& step_start) const {
    const Value member = k_.lane() & (quad - 1), k_index = step_start + (k_.subgroup() * quad + member) * run_;
    Fetched fetched;
    for (const Row& column : columns_) fetched.push_back(product_.right.fetch(column, k_index, run_));
    return fetched;
  }

  /// A run as it was fetched, with the factors of each of its groups.
  struct Run {
    std::vector<Value> fetched, factors = {};
  };

  [[nodiscard]] Run prepare(const std::vector<Variable>& held) const {
    Run run = {values_of(held)};
    const std::size_t planes = blocks_.format().high_bits != 0 ? 2 : 1, in_span = blocks_.extras() ? 2 : 1;
    for (std::size_t next = planes; next < run.fetched.size(); next += in_span)
      for (const Value& group : blocks_.factors(std::span(run.fetched).subspan(next, in_span)))
        run.factors.push_back(group);
    return run;
  }

  [[nodiscard]] Value decode(const Run& run, int pair_number) const {
    constexpr int byte = 8;
    const BlockFormat& format = blocks_.format();
    const int word = pair_number % words_in_run, bit = pair_number / words_in_run * format.bits,
              bytes = bit / byte * byte;
    BlockMatrix::Pair own = {extract(run.fetched[0], word) >> bytes, {bit % byte, bit % byte}};
    if (format.high_bits != 0) {
      const int served = format.bits / format.high_bits, down = bytes + word % served * format.high_bits - format.bits;
      const Value high = extract(run.fetched[1], word / served);
      own.high = down < 0 ? high << -down : high >> down;
    }
    return blocks_.decode_pair(own, run.factors[word * run.factors.size() / words_in_run]);
  }

  void multiply(const Held& held, const LeftStep& left) const {
    std::vector<Run> runs;
    for (const std::vector<Variable>& run : held) runs.push_back(prepare(run));
    for (int first = 0; first < run_ / pair; first += pairs_at_once) {
      std::vector<Value> registers;
      for (std::size_t upper = 0; upper < runs.size(); upper += 2)
        for (int at = first; at < first + pairs_at_once; ++at)
          registers.insert(registers.end(), {decode(runs[upper], at), decode(runs[upper + 1], at)});
      const Value right = pack(registers);
      sums_.multiply(right, left.block(first / pairs_at_once), true);
    }
    k_.await_multiplies();
  }

  void put_sums(const SlicedSums& totals) const {
    const Value sums = sums_.get() * (1 / blocks_.shrinkage());
    for (int element = 0; element < sums_.elements(); ++element) {
      const Value row = sums_.column(element), column = sums_.row(element), sum = extract(sums, element);
      k_.when(row < tiling_.rows, [&] { totals.put(k_.subgroup(), row, column, sum); });
    }
  }

  Builder& k_;
  Tiling tiling_;
  const GemvProduct<BlockSource>& product_;
  const BlockMatrix& blocks_;
  int run_;
  Work work_;
  Accumulator sums_;
  std::vector<Row> columns_;
};

}  // namespace

int mma_gemv_slice(const BlockFormat& format) { return lanes * format.in_word(); }

int mma_gemv_threads(const Tiling& tiling, const BlockFormat& format) {
  const int slices = tiling.k / mma_gemv_slice(format);
  expect_tiling("mma_gemv", with_valid_tile("mma_gemv", tiling),
                tiling.rows <= unit_columns && tiling.columns % unit_rows == 0 && is_power_of_two(slices) &&
                    tiling.k == slices * mma_gemv_slice(format) && format.group % unit_rows == 0,
                "up to 8 rows, columns and groups in multiples of 16, and a power of two of slices");
  return slices * lanes;
}

void mma_gemv(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const GemvProduct<BlockSource>& product) {
  expect_threads("mma_gemv", k, mma_gemv_threads(tiling, product.right.blocks().format()));
  expect_agreement("mma_gemv", tiling, product.scheduler, product.epilogue);
  expect_whole_k("mma_gemv", product.scheduler);
  if (!unit.chains || unit.layout != portable_matrix_unit(unit.input).layout)
    throw_usage("mma_gemv takes a unit that chains, and has the portable layout. Use gemv.");
  k.set_resident_blocks(tiling.resident);
  if (product.scheduler.reads_buffers()) k.await_grid();
  MmaGemv(k, unit, tiling, product).record();
}

}  // namespace giz::tiles
