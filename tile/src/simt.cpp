// The SIMT mainloop. While a workgroup multiplies one step from workgroup memory, the next is on its way into
// registers. Each thread owns blocks of 4 x 4 sums, spread so that neighbouring threads read neighbouring vectors.
#include <algorithm>
#include <giz/tile/mainloop.hpp>
#include <utility>

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

constexpr int block_side = 4;

/// The padding keeps the stores that transpose an operand out of each other's banks.
int padded(int extent) { return extent + block_side; }

/// Whether the totals of the chunks, which change seldom, leave their registers to larger parts or more workgroups.
bool shares_totals(const Tiling& tiling, DType dtype) {
  constexpr int register_file = 65536, most_registers = 255, other_registers = 64;
  const int registers = std::min(register_file / (tiling.parts() * tiling.resident), most_registers);
  return size_of(dtype) / 2 * tiling.part_rows * tiling.part_columns + other_registers > registers;
}

/// An operand on its way through workgroup memory, where it lies as [K, rows] in the dtype of the sums.
class Strip {
 public:
  Strip(Builder& k, const Source& source, const Tiling& tiling, Side side, const Work& work)
      : source_(source),
        pitch_(padded(tiling.extent(side))),
        stage_size_(tiling.k * pitch_),
        shared_(k.shared(sum_dtype(source.dtype()), std::int64_t{tiling.stages} * stage_size_)) {
    const int runs = tiling.extent(side) * tiling.k / block_side;
    expect_tiling("simt", tiling, runs % tiling.parts() == 0, "steps that its threads can share evenly, in runs of 4");
    for (int first = 0; first < runs; first += tiling.parts()) {
      const auto [line, run] = divide(k.thread() + first, (is_k_major() ? tiling.k : tiling.extent(side)) / block_side);
      const Value along = run * block_side, &row = is_k_major() ? line : along;
      runs_.push_back({source.locate(work.batch, work.start(side) + row), row, is_k_major() ? along : line});
    }
  }

  /// The thread's share of a step.
  [[nodiscard]] std::vector<Value> fetch(const Value& k_index) const {
    std::vector<Value> fetched;
    fetched.reserve(runs_.size());
    for (const Run& run : runs_) fetched.push_back(source_.load(run.from, k_index + run.k, block_side));
    return fetched;
  }

  void put(const Value& stage, const std::vector<Value>& fetched) const {
    for (auto next = fetched.begin(); const Run& run : runs_) {
      const Value line = run.k * pitch_, index = stage * stage_size_ + line + run.row;
      const Value values = cast(*next++, shared_.dtype());
      if (!is_k_major()) shared_.store(index, values);
      for (int at = 0; is_k_major() && at < block_side; ++at) shared_.store(index + at * pitch_, extract(values, at));
    }
  }

  [[nodiscard]] Value read(const Value& stage, const Value& row, int k_index, int offset) const {
    return shared_.load_vector(stage * stage_size_ + row + (k_index * pitch_ + offset), block_side);
  }

 private:
  struct Run {
    Row from;
    Value row, k;
  };

  [[nodiscard]] bool is_k_major() const { return source_.major() == Major::k; }

  const Source& source_;
  int pitch_, stage_size_;
  Memory shared_;
  std::vector<Run> runs_;
};

/// The sums of the chunks that have ended.
class Totals {
 public:
  Totals(Builder& k, const Tiling& tiling, const std::vector<Variable>& zeros) : k_(k), threads_(tiling.parts()) {
    const DType dtype = zeros.front().get().dtype();
    if (shares_totals(tiling, dtype)) shared_ = k.shared(dtype, std::int64_t{tiling.rows} * tiling.columns);
    for (int run = 0; const Variable& zero : zeros)
      shared_ ? set(run++, zero.get()) : registers_.push_back(k.variable(zero));
  }

  [[nodiscard]] Value get(int run) const {
    return shared_ ? shared_.load_vector(index(run), block_side) : registers_[run].get();
  }
  void set(int run, const Value& sums) const { shared_ ? shared_.store(index(run), sums) : registers_[run].set(sums); }

 private:
  [[nodiscard]] Value index(int run) const { return k_.thread() * block_side + run * threads_ * block_side; }

  Builder& k_;
  int threads_;
  std::vector<Variable> registers_;
  Memory shared_;
};

class Simt {
 public:
  Simt(Builder& k, const Tiling& tiling, const SimtProduct& product)
      : k_(k),
        tiling_(tiling),
        product_(product),
        work_(product.scheduler.work(k.block())),
        left_(k, product.left, tiling, Side::left, work_),
        right_(k, product.right, tiling, Side::right, work_),
        layout_(lay_out()),
        sums_(variables(k, static_cast<int>(layout_.offsets.size()),
                        splat(k.constant(sum_dtype(product.left.dtype()), 0), block_side))) {}

  void record() const {
    const Epilogue::Store store = product_.epilogue.begin(work_, layout_);
    const Value zero = k_.constant(DType::i32, 0);
    put(zero, fetch(work_.k_begin));
    k_.barrier();
    const std::vector<Variable> first_factors = hold(k_, read(zero, 0));
    const auto multiply = [&](const Value& begin, const Value& end) {
      k_.loop(begin, end, tiling_.k, [&](const Value& k_index) { multiply_step(k_index, first_factors); });
    };
    if (product_.chunk == 0) multiply(work_.k_begin, work_.k_end);
    store(product_.chunk == 0 ? values_of(sums_) : add_chunks(multiply));
    product_.epilogue.end();
  }

 private:
  using Fetched = std::pair<std::vector<Value>, std::vector<Value>>;

  /// From a thread's first block to its later ones.
  [[nodiscard]] int row_offset(int row) const { return row * (tiling_.rows / tiling_.part_rows); }
  [[nodiscard]] int column_offset(int column) const { return column * (tiling_.columns / tiling_.part_columns); }

  /// A subgroup takes 4 x 8 parts. Its threads read the same vectors in pairs, which workgroup memory serves at once:
  /// neighbours share their columns, and next neighbours their rows.
  [[nodiscard]] SumLayout lay_out() const {
    const int across = tiling_.columns / tiling_.part_columns, width = std::min(across, 8);
    const auto [pair, in_pair] = divide(k_.thread(), 2);
    const auto [line, in_line] = divide(pair, width);
    const auto [patch, in_patch] = divide(line, 2);
    const auto [patch_row, patch_column] = divide(patch, across / width);
    const Value zero = k_.constant(DType::i32, 0), down = patch_row * 4 + in_pair;
    SumLayout layout = {.consumer = zero,
                        .part_row = zero,
                        .part_column = zero,
                        .row = (down + in_patch * 2) * block_side,
                        .column = (patch_column * width + in_line) * block_side,
                        .offsets = {},
                        .run_length = block_side};
    for (int row = 0; row < tiling_.part_rows; ++row) {
      const auto own_row = static_cast<std::int16_t>(row_offset(row - row % block_side) + row % block_side);
      for (int column = 0; column < tiling_.part_columns; column += block_side)
        layout.offsets.push_back({own_row, static_cast<std::int16_t>(column_offset(column))});
    }
    return layout;
  }

  [[nodiscard]] Fetched fetch(const Value& k_index) const { return {left_.fetch(k_index), right_.fetch(k_index)}; }
  void put(const Value& stage, const Fetched& fetched) const {
    left_.put(stage, fetched.first);
    right_.put(stage, fetched.second);
  }

  /// The thread's factors at one k: of its rows, and then of its columns.
  [[nodiscard]] std::vector<Value> read(const Value& stage, int k_index) const {
    std::vector<Value> factors;
    for (int row = 0; row < tiling_.part_rows; row += block_side)
      factors.push_back(left_.read(stage, layout_.row, k_index, row_offset(row)));
    for (int column = 0; column < tiling_.part_columns; column += block_side)
      factors.push_back(right_.read(stage, layout_.column, k_index, column_offset(column)));
    return factors;
  }

  void add_products(const std::vector<Value>& factors, std::vector<Value>& sums) const {
    auto sum = sums.begin();
    for (int row = 0; row < tiling_.part_rows; ++row) {
      const Value left = splat(extract(factors[row / block_side], row % block_side), block_side);
      for (auto right = factors.begin() + tiling_.part_rows / block_side; right != factors.end(); ++right, ++sum)
        *sum = fma(left, *right, *sum);
    }
  }

  /// Each k's factors are read during the k before it, so the barrier stands before a step's last k.
  void multiply_step(const Value& k_index, const std::vector<Variable>& first_factors) const {
    const Value stage = divide(k_index - work_.k_begin, tiling_.k).first & 1;
    const Fetched fetched = fetch(k_index + tiling_.k);
    std::vector<Value> sums = values_of(sums_), factors = values_of(first_factors);
    for (int next = 1; next < tiling_.k; ++next) add_products(std::exchange(factors, read(stage, next)), sums);
    put(stage ^ 1, fetched);
    k_.barrier();
    add_products(std::exchange(factors, read(stage ^ 1, 0)), sums);
    refill(sums_, sums);
    refill(first_factors, factors);
  }

  [[nodiscard]] std::vector<Value> add_chunks(const std::function<void(const Value&, const Value&)>& multiply) const {
    const Totals totals(k_, tiling_, sums_);
    k_.loop(work_.k_begin, work_.k_end, product_.chunk, [&](const Value& begin) {
      multiply(begin, min(begin + product_.chunk, work_.k_end));
      for (int run = 0; run < std::ssize(sums_); ++run) {
        totals.set(run, totals.get(run) + sums_[run]);
        sums_[run].set(0);
      }
    });
    std::vector<Value> runs;
    while (runs.size() < sums_.size()) runs.push_back(totals.get(static_cast<int>(runs.size())));
    return runs;
  }

  Builder& k_;
  Tiling tiling_;
  const SimtProduct& product_;
  Work work_;
  Strip left_, right_;
  SumLayout layout_;
  std::vector<Variable> sums_;
};

}  // namespace

std::int64_t simt_shared_bytes(const Tiling& tiling, bool has_chunks, DType dtype) {
  const std::int64_t totals = has_chunks && shares_totals(tiling, sum_dtype(dtype)) ? tiling.rows * tiling.columns : 0;
  const std::int64_t stage = std::int64_t{tiling.k} * (padded(tiling.rows) + padded(tiling.columns));
  return size_of(sum_dtype(dtype)) * (tiling.stages * stage + totals);
}

void simt(Builder& k, const Tiling& tiling, const SimtProduct& product) {
  expect_threads("simt", k, with_valid_parts("simt", tiling).parts());
  expect_agreement("simt", tiling, product.scheduler, product.epilogue);
  const auto is_whole_blocks = [](int part) {
    return part == block_side || part == 2 * block_side || part == 4 * block_side;
  };
  expect_tiling("simt", tiling,
                is_whole_blocks(tiling.part_rows) && is_whole_blocks(tiling.part_columns) &&
                    tiling.rows >= 4 * tiling.part_rows && tiling.k >= block_side && product.chunk % tiling.k == 0,
                "parts of 4, 8 or 16 a side, at least 4 of them down, and a step of 4 or more that divides the chunk");
  k.set_resident_blocks(tiling.resident);  // The sums must stay in registers, however few workgroups then fit.
  k.await_grid();
  Simt(k, tiling, product).record();
}

}  // namespace giz::tiles
