// Products by fused multiply-adds, in the reference order.
//
// A workgroup walks K in steps. While it multiplies one step from workgroup memory, the next is on its way into
// registers. Each thread owns blocks of 4 x 4 sums, spread so that neighbouring threads read neighbouring vectors.
#include <algorithm>
#include <utility>

#include "tensor/src/kernels/variables.hpp"
#include "tensor/src/product/frame.hpp"

namespace giz::tensor::product {
namespace {

constexpr int run_length = 4;

/// The padding keeps the stores that turn an operand round out of each other's banks.
int pitch_of(int outer) { return outer + run_length; }

/// Whether the totals of the chunks, which change seldom, leave their registers to larger parts or more workgroups.
bool shares_totals(const Tiling& tiling) { return tiling.part_rows * tiling.part_columns > 64 || tiling.resident > 1; }

/// A strip of one operand on its way through workgroup memory, where it lies as [K, outer] in f32.
class Strip {
 public:
  Strip(Builder& k, const Frame& frame, const OperandParameters& operand, const Tiling& tiling, int width, Value first,
        Value outer_start)
      : k_(k),
        frame_(frame),
        operand_(operand),
        tiling_(tiling),
        width_(width),
        first_(std::move(first)),
        outer_start_(std::move(outer_start)),
        shared_(k.shared(DType::f32, std::int64_t{tiling.stages} * tiling.depth * pitch_of(width))) {}

  /// The thread's share of the step that starts at `depth_start`, with zeros past the edges.
  [[nodiscard]] std::vector<Value> fetch(const Value& depth_start) const {
    std::vector<Value> runs;
    for (int turn = 0; turn < turns(); ++turn) {
      const auto [outer_place, depth_place] = place(turn);
      const Value outer = outer_start_ + outer_place, depth = depth_start + depth_place;
      runs.push_back(frame_.load(operand_, first_, outer, depth, run_length));
    }
    return runs;
  }

  void put(const Value& stage, const std::vector<Value>& runs) const {
    for (int turn = 0; const Value& fetched : runs) {
      const auto [outer, depth] = place(turn++);
      const Value index = stage_start(stage) + depth * pitch_of(width_) + outer, run = cast(fetched, DType::f32);
      if (!along_depth()) shared_.store(index, run);
      for (int at = 0; along_depth() && at < run_length; ++at)
        shared_.store(index + at * pitch_of(width_), extract(run, at));
    }
  }

  [[nodiscard]] Value read(const Value& stage, const Value& outer, int depth, int offset) const {
    return shared_.load_vector(stage_start(stage) + outer + (depth * pitch_of(width_) + offset), run_length);
  }

 private:
  [[nodiscard]] bool along_depth() const { return operand_.major == Major::depth; }
  [[nodiscard]] int turns() const { return width_ * tiling_.depth / run_length / tiling_.parts(); }
  [[nodiscard]] Value stage_start(const Value& stage) const { return stage * (tiling_.depth * pitch_of(width_)); }

  /// The (outer, K) of the first element of the run that the thread moves in that turn.
  [[nodiscard]] std::pair<Value, Value> place(int turn) const {
    const int runs_in_row = (along_depth() ? tiling_.depth : width_) / run_length;
    const auto [row, run] = divide(k_.thread() + turn * tiling_.parts(), runs_in_row);
    const Value along = run * run_length;
    return along_depth() ? std::pair(row, along) : std::pair(along, row);
  }

  Builder& k_;
  const Frame& frame_;
  const OperandParameters& operand_;
  Tiling tiling_;
  int width_;
  Value first_, outer_start_;
  Memory shared_;
};

class TiledKernel {
 public:
  TiledKernel(Builder& k, const Form& form, const Tiling& tiling)
      : k_(k),
        tiling_(tiling),
        halves_(form.epilogue.halves),
        frame_(k, form, tiling),
        corner_(frame_.corner(k.block())),
        row_runs_(tiling.part_rows / run_length),
        column_runs_(tiling.part_columns / halves_ / run_length) {
    strips_.emplace_back(k, frame_, frame_.left, tiling, tiling.rows, frame_.first_of(frame_.left, corner_.batch),
                         corner_.row);
    for (int half = 0; half < halves_; ++half) {
      strips_.emplace_back(k, frame_, frame_.right, tiling, tiling.columns / halves_,
                           frame_.first_of(frame_.right, corner_.batch, half), corner_.column);
    }
    const auto [down, across] = place_of_thread();
    row_ = down * run_length;
    column_ = across * run_length;
    const Value zeros = splat(k.constant(DType::f32, 0), run_length);
    if (shares_totals(tiling)) shared_totals_ = k.shared(DType::f32, std::int64_t{tiling.rows} * tiling.columns);
    for (int run = 0; run < tiling.part_rows * tiling.part_columns / run_length; ++run) {
      chunk_.push_back(k.variable(zeros));
      if (!shared_totals_) totals_.push_back(k.variable(zeros));
      set_total(run, zeros);
    }
  }

  void record() {
    k_.await_grid();
    const Value zero = k_.constant(DType::i32, 0);
    put(zero, fetch(zero));
    k_.barrier();
    const std::vector<Variable> first_factors = hold(k_, read(zero, 0));
    k_.loop(0, frame_.depth, chunk_depth, [&](const Value& start) {
      const Value end = min(start + chunk_depth, frame_.depth);
      k_.loop(start, end, tiling_.depth, [&](const Value& depth) { multiply_step(depth, first_factors); });
      close_chunk();
    });
    store();
  }

 private:
  using Fetched = std::vector<std::vector<Value>>;

  /// A subgroup takes 4 x 8 parts. Its threads read the same vectors in pairs, which workgroup memory serves at once:
  /// neighbours share their columns, and next neighbours their rows.
  [[nodiscard]] std::pair<Value, Value> place_of_thread() const {
    const int across = tiling_.columns / tiling_.part_columns, width = std::min(across, 8);
    const auto [pair, in_pair] = divide(k_.thread(), 2);
    const auto [line, in_line] = divide(pair, width);
    const auto [patch, in_patch] = divide(line, 2);
    const auto [patch_row, patch_column] = divide(patch, across / width);
    return {patch_row * 4 + in_patch * 2 + in_pair, patch_column * width + in_line};
  }

  [[nodiscard]] Fetched fetch(const Value& depth_start) const {
    Fetched fetched;
    for (const Strip& strip : strips_) fetched.push_back(strip.fetch(depth_start));
    return fetched;
  }
  void put(const Value& stage, const Fetched& fetched) const {
    for (std::size_t at = 0; at < strips_.size(); ++at) strips_[at].put(stage, fetched[at]);
  }

  /// From the thread's first row or column to its later ones.
  [[nodiscard]] int row_offset(int row) const {
    return row / run_length * (tiling_.rows / row_runs_) + row % run_length;
  }
  [[nodiscard]] int column_offset(int run) const { return run * (tiling_.columns / halves_ / column_runs_); }
  [[nodiscard]] int sum_of(int row, int half, int run) const { return (row * halves_ + half) * column_runs_ + run; }

  /// The thread's runs at one k: of its rows, and then of each half's columns.
  [[nodiscard]] std::vector<Value> read(const Value& stage, int depth) const {
    std::vector<Value> factors;
    for (int row = 0; row < tiling_.part_rows; row += run_length)
      factors.push_back(strips_[0].read(stage, row_, depth, row_offset(row)));
    for (std::size_t half = 1; half < strips_.size(); ++half)
      for (int run = 0; run < column_runs_; ++run)
        factors.push_back(strips_[half].read(stage, column_, depth, column_offset(run)));
    return factors;
  }

  void add_products(const std::vector<Value>& factors, std::vector<Value>& sums) const {
    auto sum = sums.begin();
    for (int row = 0; row < tiling_.part_rows; ++row) {
      const Value left = splat(extract(factors[row / run_length], row % run_length), run_length);
      for (auto right = factors.begin() + row_runs_; right != factors.end(); ++right, ++sum)
        *sum = fma(left, *right, *sum);
    }
  }

  /// Each k's factors are read during the k before it, so the barrier stands before a step's last k.
  void multiply_step(const Value& depth_start, const std::vector<Variable>& first_factors) const {
    const Value stage = divide(depth_start, tiling_.depth).first & 1;
    const Fetched fetched = fetch(depth_start + tiling_.depth);
    std::vector<Value> sums = values_of(chunk_), factors = values_of(first_factors);
    for (int next = 1; next < tiling_.depth; ++next) add_products(std::exchange(factors, read(stage, next)), sums);
    put(stage ^ 1, fetched);
    k_.barrier();
    add_products(std::exchange(factors, read(stage ^ 1, 0)), sums);
    refill(chunk_, sums);
    refill(first_factors, factors);
  }

  [[nodiscard]] Value total_index(int run) const {
    return k_.thread() * run_length + run * tiling_.parts() * run_length;
  }
  [[nodiscard]] Value total(int run) const {
    return shared_totals_ ? shared_totals_.load_vector(total_index(run), run_length) : totals_[run].get();
  }
  void set_total(int run, const Value& sums) const {
    shared_totals_ ? shared_totals_.store(total_index(run), sums) : totals_[run].set(sums);
  }

  void close_chunk() const {
    for (int run = 0; const Variable& sums : chunk_) {
      set_total(run, total(run) + sums);
      sums.set(0);
      ++run;
    }
  }

  void store() const {
    std::vector<Frame::Run> runs;
    for (int row = 0; row < tiling_.part_rows; ++row) {
      for (int run = 0; run < column_runs_; ++run) {
        runs.push_back({corner_.row + row_ + row_offset(row), corner_.column + column_ + column_offset(run), {}});
        for (int half = 0; half < halves_; ++half) runs.back().sums.push_back(total(sum_of(row, half, run)));
      }
    }
    frame_.finish_and_store(corner_.batch, runs);
  }

  Builder& k_;
  Tiling tiling_;
  int halves_;
  Frame frame_;
  Corner corner_;
  int row_runs_, column_runs_;
  std::vector<Strip> strips_;  // The left operand, then each half of the right one.
  Value row_, column_;
  std::vector<Variable> chunk_, totals_;
  Memory shared_totals_;  // In place of `totals_`.
};

Candidates candidates(const Target& target, const Form& form, const Sizes& sizes) {
  std::vector<Tiling> tilings = {
      {128, 128, 16, 8, 8, 2}, {64, 128, 16, 8, 8, 2}, {64, 64, 16, 4, 8, 2}, {32, 32, 16, 4, 8, 2}};
  // Where two workgroups' totals fit workgroup memory, a thread has the registers for twice the part.
  if (target.shared_bytes >= std::int64_t{162} * 1024) tilings.front() = {128, 128, 8, 8, 16, 2, 1, 1, 2};
  std::erase_if(tilings, [&](const Tiling& tiling) {
    const int halves = form.epilogue.halves, step = pitch_of(tiling.rows) + halves * pitch_of(tiling.columns / halves);
    return tiling.parts() > target.max_threads ||
           size_of(DType::f32) * tiling.stages * tiling.depth * step > target.shared_bytes;
  });
  return shortlist(std::move(tilings), target, form, sizes);
}

Program build(const Target& target, const Form& form, const Tiling& tiling, const std::string& name) {
  Builder k(name, tiling.parts(), target);
  k.set_resident_blocks(tiling.resident);  // The sums must stay in registers, however few workgroups then fit.
  TiledKernel(k, form, tiling).record();
  return k.finish();
}

}  // namespace

const Family tiled_family = {.name = "tiled",
                             .revision = 2,
                             .exact = true,
                             .needs = Needs::nothing,
                             .persistent = false,
                             .suits = [](const Target&, DType) { return true; },
                             .candidates = candidates,
                             .build = build};

}  // namespace giz::tensor::product
