// A quantized weight times a few rows, on a matrix unit that takes its left operand from registers.
//
// The product is turned round: the weight is the left operand, so it goes from its words to the unit with no stop in
// workgroup memory. Each subgroup takes a part of K. A thread unpacks one run of each of its weight rows, which is not
// the order of K that the unit expects; so `x`, which is small, is stored in the order of the threads' runs.
#include <algorithm>
#include <bit>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/product/matrix_part.hpp"
#include "tensor/src/product/split_sums.hpp"

namespace giz::tensor::product {
namespace {

/// The layout of portable_matrix_unit: a quad of threads shares two rows, and takes pairs along them in turn.
constexpr int lanes = 32, quad = 4, unit_rows = 16, unit_columns = 8, pair = 2;
/// One multiply takes this many terms from each thread.
constexpr int piece = 8;
/// The padding keeps a block's rows in different banks.
constexpr int block_depth = quad * piece, pitch = block_depth + piece;

int run_length(const Tiling& tiling) { return tiling.part_rows; }
int subgroups_of(const Tiling& tiling) { return tiling.depth / (quad * run_length(tiling)); }

/// Two steps of `x` in workgroup memory, as a block of rows for each multiply. The unit always reads eight rows. Where
/// there are fewer it reads on into later blocks, and makes sums that nobody takes.
class Rows {
 public:
  Rows(Builder& k, const Frame& frame, DType dtype, const Tiling& tiling, Value first_row)
      : k_(k),
        frame_(frame),
        rows_(tiling.rows),
        blocks_(run_length(tiling) / piece),
        block_size_(rows_ * pitch + (rows_ % 2 == 0 ? piece : 0)),
        step_size_(subgroups_of(tiling) * blocks_ * block_size_ + unit_columns * pitch),
        first_row_(std::move(first_row)),
        memory_(k.shared(dtype, std::int64_t{2} * step_size_)) {
    const Value zeros = splat(k.constant(dtype, 0), piece);
    k.loop(k.thread() * piece, 2 * step_size_, subgroups_of(tiling) * lanes * piece,
           [&](const Value& at) { memory_.store(at, zeros); });
  }

  /// The thread's share of its subgroup's part of a step, row by row.
  [[nodiscard]] std::vector<Value> fetch(const Value& step_start) const {
    const Value depth = step_start + k_.thread() * blocks_, first = k_.constant(DType::i64, 0);
    std::vector<Value> shares;
    for (int row = 0; row < rows_; ++row) {
      shares.push_back(
          frame_.left.major == Major::depth
              ? frame_.load(frame_.left, first, first_row_ + row, depth, blocks_)
              : cast(pack(frame_.load_terms(frame_.left, first, first_row_ + row, depth, blocks_)), memory_.dtype()));
    }
    return shares;
  }

  void put(const Value& stage, const std::vector<Variable>& shares) const {
    const auto [owner, in_run] = divide(k_.lane() * blocks_, blocks_ * piece);
    const auto [block, in_piece] = divide(in_run, piece);
    const Value in_block = in_piece * quad + owner * pair, first = start_of(stage) + block * block_size_ + in_block;
    for (int row = 0; row < rows_; ++row)
      for (int at = 0; at < blocks_; at += pair)
        memory_.store(first + (row * pitch + at * quad), extract(shares[row], at, pair));
  }

  [[nodiscard]] Tile block(const Value& stage, int index) const {
    return Tile(memory_, start_of(stage) + index * block_size_, unit_columns, block_depth, pitch).transposed();
  }

 private:
  [[nodiscard]] Value start_of(const Value& stage) const {
    const Value in_step = k_.subgroup() * (blocks_ * block_size_);
    return stage * step_size_ + in_step;
  }

  Builder& k_;
  const Frame& frame_;
  int rows_, blocks_, block_size_, step_size_;
  Value first_row_;
  Memory memory_;
};

class UnpackingKernel {
 public:
  UnpackingKernel(Builder& k, const MatrixUnit& unit, const Form& form, const Tiling& tiling)
      : k_(k),
        dtype_(form.dtype),
        tiling_(tiling),
        halves_(form.epilogue.halves),
        width_(tiling.columns / halves_),
        frame_(k, form, tiling, Reading::early),
        corner_(find_corner()),
        rows_(k, frame_, form.dtype, tiling, corner_.row),
        sums_(k.accumulator(unit, tiling.columns, unit_columns)) {}

  /// Each step is read into registers during the step before it, and the first weights before the last kernel has
  /// ended.
  void record() const {
    const Value zero = k_.constant(DType::i32, 0);
    Held weights;
    for (const std::vector<Value>& run : fetch(zero)) weights.push_back(hold(k_, run));
    k_.barrier();
    k_.await_grid();
    const std::vector<Variable> shares = hold(k_, rows_.fetch(zero));
    const SplitSums ending(k_, frame_, tiling_, halves_, subgroups_of(tiling_), corner_);
    k_.loop(0, frame_.depth, tiling_.depth, [&](const Value& start) {
      const Value stage = divide(start, tiling_.depth).first & 1;
      const Fetched next_weights = fetch(start + tiling_.depth);
      rows_.put(stage, shares);
      const std::vector<Value> next_shares = rows_.fetch(start + tiling_.depth);
      k_.barrier();
      multiply(weights, stage);
      for (std::size_t at = 0; at < weights.size(); ++at) refill(weights[at], next_weights[at]);
      refill(shares, next_shares);
    });
    put_sums(ending);
    ending.finish();
  }

 private:
  /// A run for each of the thread's weight rows, which lie eight apart.
  using Fetched = std::vector<std::vector<Value>>;
  using Held = std::vector<std::vector<Variable>>;

  /// Tiles that share their weights are neighbours, so that all but one find them in the cache.
  [[nodiscard]] Corner find_corner() const {
    const Value zero = k_.constant(DType::i32, 0);
    if (tiling_.rows < unit_columns) return {zero, zero, k_.block() * width_};
    const Value down = ceil_div(frame_.m, tiling_.rows), across = k_.block() / down;
    return {zero, (k_.block() - across * down) * tiling_.rows, across * width_};
  }

  [[nodiscard]] Fetched fetch(const Value& step_start) const {
    const auto [first_column, member] = divide(k_.lane(), quad);
    const Value depth = step_start + (k_.subgroup() * quad + member) * run_length(tiling_);
    Fetched fetched;
    for (int at = 0; at < tiling_.columns; at += unit_rows / 2) {
      const Value column = corner_.column + first_column + at % width_;
      const Value row = frame_.right.batch_strides[1] * (at / width_) + cast(column, DType::i64);
      fetched.push_back(frame_.packed_weights()->fetch(row, column < frame_.n, depth, run_length(tiling_)));
    }
    return fetched;
  }

  void multiply(const Held& weights, const Value& stage) const {
    Fetched fetched;
    for (const std::vector<Variable>& run : weights) fetched.push_back(values_of(run));
    for (int first = 0; first < run_length(tiling_); first += piece) {
      std::vector<Value> pairs;
      for (std::size_t row = 0; row < fetched.size(); row += 2) {
        const auto unpack = [&](std::size_t which) {
          return cast(frame_.packed_weights()->unpack_shrunk(fetched[which], run_length(tiling_), first, piece),
                      dtype_);
        };
        const Value upper = unpack(row), lower = unpack(row + 1);
        for (int at = 0; at < piece; at += pair)
          pairs.insert(pairs.end(), {extract(upper, at, pair), extract(lower, at, pair)});
      }
      sums_.multiply(pack(pairs), rows_.block(stage, first / piece));
    }
    k_.await_multiplies();
  }

  void put_sums(const SplitSums& ending) const {
    const Value sums = sums_.get() * (1 / frame_.packed_weights()->shrinkage());
    for (int element = 0; element < sums_.elements(); ++element) {
      const int half = sums_.offset(element).row / width_;
      const Value row = sums_.column(element), column = sums_.row(element) - half * width_;
      k_.when(row < tiling_.rows, [&] { ending.put(k_.subgroup(), half, row, column, extract(sums, element)); });
    }
  }

  Builder& k_;
  DType dtype_;
  Tiling tiling_;
  int halves_, width_;
  Frame frame_;
  Corner corner_;
  Rows rows_;
  Accumulator sums_;
};

constexpr int least_subgroups = 4, most_subgroups = 16;

bool suits(const Target& target, DType dtype) {
  const MatrixUnit* unit = find_unit(target, dtype, true);
  return unit != nullptr && unit->chains && unit->layout == portable_matrix_unit(dtype).layout &&
         target.subgroup_size == lanes && target.exact_f32 && target.max_threads >= most_subgroups * lanes &&
         target.shared_bytes >= 65536;
}

/// The split of K decides the bits, so there is one candidate. It splits until a large GPU has work.
Candidates candidates(const Target&, const Form& form, const Sizes& sizes) {
  constexpr std::int64_t enough_subgroups = 4096, run_bits = 256;
  const int run = static_cast<int>(run_bits / form.packing.bits), halves = form.epilogue.halves;
  const auto rows = static_cast<int>(std::bit_ceil(std::min<std::uint64_t>(sizes.m, unit_columns)));
  const std::int64_t tiles = giz::ceil_div(sizes.n * halves, unit_rows) * giz::ceil_div(sizes.m, rows);
  const std::int64_t wanted = std::min({enough_subgroups / tiles, sizes.k / (quad * run), std::int64_t{32} / rows});
  const auto subgroups =
      static_cast<int>(std::bit_floor(std::clamp<std::uint64_t>(wanted, least_subgroups, most_subgroups)));
  return {{{rows, unit_rows * halves, subgroups * quad * run, run, unit_rows * halves}}, 1};
}

Program build(const Target& target, const Form& form, const Tiling& tiling, const std::string& name) {
  Builder k(name, subgroups_of(tiling) * lanes, target);
  k.set_resident_blocks(tiling.resident);
  UnpackingKernel(k, *find_unit(target, form.dtype, true), form, tiling).record();
  return k.finish();
}

}  // namespace

const Family unpacking_family = {.name = "unpacking",
                                 .revision = 1,
                                 .exact = false,
                                 .needs = Needs::nothing,
                                 .persistent = false,
                                 .suits = suits,
                                 .candidates = candidates,
                                 .build = build};

}  // namespace giz::tensor::product
