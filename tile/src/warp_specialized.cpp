// The warp-specialised mainloop. Producers keep the pipeline full, and run on into the next tile while the consumers
// finish this one. With ping-pong, two sets of consumers take every other tile.
#include <algorithm>
#include <giz/tile/mainloop.hpp>
#include <giz/tile/pipeline.hpp>

#include "tile/src/support/coordinates.hpp"
#include "tile/src/tiled_mma.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

constexpr std::string_view name = "warp_specialized";

/// Commits the stages that threads fill, some steps after their copies began, so that no thread waits for its own.
class CopiesInFlight {
 public:
  /// Consumers hold two stages at a time, so no more than the others can be on their way. A few hide the wait.
  CopiesInFlight(Builder& k, const Pipeline& pipeline, int stages)
      : k_(k), pipeline_(pipeline), lag_(std::min(stages - 2, 4)), oldest_(k, stages), count_(k.variable(0)) {}

  void add_step() const {
    k_.commit_copies();
    k_.when(
        count_ < lag_, [&] { count_.set(count_ + 1); },
        [&] {
          k_.await_copies(lag_);
          commit_oldest();
        });
  }

  void drain() const {
    k_.await_copies();
    k_.loop(0, count_, 1, [&](const Value&) { commit_oldest(); });
  }

 private:
  void commit_oldest() const {
    k_.publish_shared();
    pipeline_.producer_commit(oldest_.stage());
    oldest_.advance();
  }

  Builder& k_;
  const Pipeline& pipeline_;
  int lag_;
  PipelineState oldest_;
  Variable count_;
};

class WarpSpecialized {
 public:
  WarpSpecialized(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const Product& product)
      : k_(k),
        unit_(unit),
        tiling_(tiling),
        product_(product),
        tma_bytes_(product.left.tma_bytes() + product.right.tma_bytes()),
        threads_load_(product.left.tma_bytes() == 0 || product.right.tma_bytes() == 0),
        pipeline_(k, tiling.stages, (tma_bytes_ > 0 ? 1 : 0) + (threads_load_ ? unit.threads : 0), tiling.parts(),
                  tiling.cluster) {
    if (tiling.ping_pong) turns_ = k.arrival_barriers(2, tiling.parts());
  }

  void record(const Target& target) const {
    // Three equal shares of the registers are too few for a large part, and far more than a producer needs.
    constexpr int all_registers = 504;
    const int sums = tiling_.part_rows * tiling_.part_columns * (product_.promotion ? 2 : 1);
    const bool has_large_parts = sums > 64 * unit_.threads;
    const bool moves_registers = target.has_register_budgets && unit_.reads_shared && tiling_.consumers() == 2 &&
                                 tiling_.resident == 1 && (has_large_parts || !threads_load_);
    const int producer_registers = threads_load_ ? 72 : 40;
    const Value role = divide(k_.subgroup(), unit_.threads / target.subgroup_size).first;
    k_.await_grid();
    k_.when(
        role == tiling_.consumers(),
        [&] {
          if (moves_registers) k_.set_registers(producer_registers);
          threads_load_ ? produce() : as_leader([&] { produce(); });
        },
        [&] {
          if (moves_registers) k_.set_registers((all_registers - producer_registers) / 2);
          consume(role);
        });
    // No workgroup may end while another can still arrive at its barriers.
    if (tiling_.cluster > 1) k_.cluster_barrier();
  }

 private:
  [[nodiscard]] Value thread_in_role() const { return k_.thread() & (unit_.threads - 1); }
  void as_leader(const std::function<void()>& body) const { k_.when(thread_in_role() == 0, std::cref(body)); }

  /// The index of each `every`-th of the workgroup's pieces of work, from its `first`.
  void for_each_work(const Operand& first, int every, const std::function<void(const Value&)>& body) const {
    const Value start = k_.block() + k_.blocks() * first, count = product_.scheduler.count();
    k_.loop(start, count, k_.blocks() * every, std::cref(body));
  }

  /// Even an empty K has a step, of zeros. NVIDIA's assembler overlaps multiplies only where it sees that.
  void for_each_step(const Work& work, const std::function<void(const Value&)>& body) const {
    const Variable next = k_.variable(work.k_begin), goes_on = k_.variable(k_.constant(DType::boolean, true));
    const auto step = [&] {
      const Value k_index = next.get();
      body(k_index);
      next.set(k_index + tiling_.k);
      goes_on.set(next < work.k_end);
    };
    k_.loop_while([&] { return goes_on.get(); }, step);
  }

  void produce() const {
    const PipelineState state(k_, tiling_.stages);
    const Producers producers = {thread_in_role(), unit_.threads, pipeline_.full()};
    std::optional<CopiesInFlight> copies;
    if (threads_load_) copies.emplace(k_, pipeline_, tiling_.stages);
    for_each_work(0, 1, [&](const Value& index) {
      const Work work = product_.scheduler.work(index);
      std::vector<Loader::LoadStep> by_tma, by_threads;
      for (const Loader* loader : {&product_.left, &product_.right})
        (loader->tma_bytes() > 0 ? by_tma : by_threads).push_back(loader->begin(work, producers));
      for_each_step(work, [&](const Value& k_index) {
        const Value stage = state.stage();
        const auto start_tma = [&] {
          pipeline_.producer_expect(stage, tma_bytes_);
          for (const Loader::LoadStep& load : by_tma) load(k_index, stage);
        };
        pipeline_.producer_acquire(state);
        if (tma_bytes_ > 0) threads_load_ ? as_leader(start_tma) : start_tma();
        for (const Loader::LoadStep& load : by_threads) load(k_index, stage);
        if (copies) copies->add_step();
        state.advance();
      });
    });
    if (copies) copies->drain();
  }

  void consume(const Value& consumer) const {
    const Value set = divide(consumer, tiling_.parts()).first;
    const PipelineState state(k_, tiling_.stages);
    const TiledMma mma(k_, unit_, tiling_, consumer, product_.promotion);
    const Variable turn_phase = k_.variable(set ^ 1);
    for_each_work(set, tiling_.ping_pong ? 2 : 1, [&](const Value& index) {
      const Work work = product_.scheduler.work(index);
      // Large totals leave no registers for what an epilogue reads ahead.
      const bool is_crowded = product_.promotion && tiling_.part_rows * tiling_.part_columns > 64 * unit_.threads;
      const Epilogue::Store store = is_crowded ? nullptr : product_.epilogue.begin(work, mma.layout());
      if (tiling_.ping_pong) {
        state.skip(steps_of_other_set(index));
        turns_.await_phase(set, turn_phase);
        turn_phase.set(turn_phase ^ 1);
      }
      if (product_.promotion) {
        promote(mma, work, state);
      } else {
        const Value last_stage = multiply(mma, work, state);
        if (tiling_.ping_pong) as_leader([&] { turns_.arrive(set ^ 1); });
        k_.await_multiplies();
        pipeline_.consumer_release(last_stage, thread_in_role());
      }
      std::vector<Value> sums = mma.runs();
      if (const float shrinkage = product_.right.shrinkage(); shrinkage != 1)
        for (Value& run : sums) run = run * (1 / shrinkage);
      (store ? store : product_.epilogue.begin(work, mma.layout()))(sums);
    });
    product_.epilogue.end();
  }

  /// Those of the workgroup's work before `index`, if there is any.
  [[nodiscard]] Value steps_of_other_set(const Value& index) const {
    const Value before = index - k_.blocks();
    const Work work = product_.scheduler.work(max(before, 0));
    const Value steps = max(ceil_div(work.k_end - work.k_begin, tiling_.k), 1);
    return select(before < 0, 0, steps);
  }

  /// Nothing stays in flight: while one consumer adds to its totals, the others keep the unit busy.
  void promote(const TiledMma& mma, const Work& work, const PipelineState& state) const {
    const TiledMma::PromoteStep begin_step = mma.begin_totals(work);
    for_each_step(work, [&](const Value& k_index) {
      const Value stage = state.stage();
      const TiledMma::AddStep add = begin_step(k_index);
      pipeline_.consumer_wait(state);
      add(product_.left.tile(stage), product_.right.tile(stage));
      pipeline_.consumer_release(stage, thread_in_role());
      state.advance();
    });
  }

  /// One multiply stays in flight, so that the unit has work while the stage before it is released. Gives the last
  /// step's stage.
  [[nodiscard]] Value multiply(const TiledMma& mma, const Work& work, const PipelineState& state) const {
    const Loader::ReadStep fragments = product_.right.fragments(work, mma.layout().part_column + mma.layout().column);
    expect_tiling(name, tiling_, !fragments || tiling_.swapped, "swapped operands for a loader that decodes");
    // Registers are decoded into while the multiply before reads others, so a step has two slices or more.
    constexpr int longest_slice = 64;
    const int slice = fragments ? std::min(tiling_.k / 2, longest_slice) : tiling_.k;

    // Or a compiler keeps the last tile's sums, beside the copies that were converted or added up.
    const bool clears = unit_.sum != DType::f32 || product_.scheduler.needs_persistence();
    if (clears) mma.clear();
    const Variable previous = k_.variable(0);
    for_each_step(work, [&](const Value& k_index) {
      const Value stage = state.stage(), is_later = k_index > work.k_begin;
      pipeline_.consumer_wait(state);
      const Tile left = product_.left.tile(stage);
      const Loader::ReadSlice decode = fragments ? fragments(k_index, stage) : nullptr;
      for (int first = 0; first < tiling_.k; first += slice) {
        const Operand keep = first == 0 && (!clears || unit_.reads_shared) ? Operand(is_later) : Operand(true);
        if (decode) {
          const Value registers = decode(first, slice);
          mma.multiply(left.slice(0, first, tiling_.rows, slice), registers, keep);
        } else {
          mma.multiply(left, product_.right.tile(stage), keep);
        }
        k_.await_multiplies(1);
      }
      // One thread releases for its consumer, and so must know that the others have read their fragments.
      if (decode) k_.barrier_among(unit_.threads);
      // A branch between the slices would keep the assembler from overlapping them.
      k_.when(is_later, [&] { pipeline_.consumer_release(previous.get(), thread_in_role()); });
      previous.set(stage);
      state.advance();
    });
    return previous.get();
  }

  Builder& k_;
  const MatrixUnit& unit_;
  Tiling tiling_;
  const Product& product_;
  std::int64_t tma_bytes_;
  bool threads_load_;
  Pipeline pipeline_;
  ArrivalBarriers turns_;  // For each set of consumers: the other has started its last multiply.
};

}  // namespace

int warp_specialized_threads(const MatrixUnit& unit, const Tiling& tiling) {
  return (with_valid_parts(name, tiling).consumers() + 1) * unit.threads;
}

void warp_specialized(Builder& k, const Target& target, const MatrixUnit& unit, const Tiling& tiling,
                      const Product& product) {
  expect_threads(name, k, warp_specialized_threads(unit, tiling));
  expect_agreement(name, tiling, product, Workgroups::persistent);
  k.set_cluster(tiling.cluster);
  k.set_resident_blocks(tiling.resident);
  WarpSpecialized(k, unit, tiling, product).record(target);
}

}  // namespace giz::tiles
