// The warp-specialised mainloop, for many queries on matrix units that read workgroup memory.
//
// Workgroups are persistent. Producers keep pipelines of queries, keys, values and a bias full. Each consumer owns a
// unit's worth of the tile's rows. Its values lag its keys by one block, from one tile into the next too: a step starts
// the scores of its own block and the sums of the one before, and works out the softmax of the first during the second.
// The consumers take turns to start their multiplies (ping-pong), so one's softmax runs beside another's.
#include <algorithm>

#include "tensor/src/attention/head_pipeline.hpp"
#include "tensor/src/attention/scheduler.hpp"
#include "tensor/src/attention/unit_rows.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/fragments.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

constexpr int bias_stages = 2;

/// The workgroup memory, which all roles share.
struct SharedState {
  SharedState(const Parameters& parameters, const MatrixUnit& matrix_unit)
      : p(parameters),
        unit(matrix_unit),
        consumers(p.tiling.rows / unit.rows),
        queries(p, p.tiling.query_stages, p.tiling.rows, p.tiling.width),
        keys(p, p.tiling.stages, p.tiling.keys, p.tiling.width),
        values(p, p.tiling.stages, p.tiling.keys, p.tiling.value_width) {
    if (p.variant.has_bias) bias.emplace(p, bias_stages, p.tiling.rows, p.tiling.keys);
    if (p.tiling.tma_stores) {
      results.emplace(p, consumers, unit.rows, p.tiling.value_width);
      output.emplace(p.k, p.output, sizes_of(p.queries, p.heads), *results);
    }
    queries.fill_by_tma(p.q, sizes_of(p.queries, p.heads), consumers);
    if (p.tiling.tma_loads) {
      keys.fill_by_tma(p.layout.keys, sizes_of(p.layout.sequences, p.key_heads), consumers);
      values.fill_by_tma(p.layout.values, sizes_of(p.layout.sequences, p.key_heads), consumers);
    } else {
      for (HeadPipeline* pipeline : {&keys, &values}) pipeline->fill_by_threads(unit.threads / 2, consumers);
    }
    if (bias)
      bias->fill_by_tma(p.bias, {p.queries.count, p.heads.size(), p.queries.capacity}, consumers * unit.threads);
    turns = p.k.arrival_barriers(consumers, unit.threads / p.target.subgroup_size);
  }

  [[nodiscard]] static std::int64_t bytes(const Variant& variant, const Tiling& tiling) {
    const int keys = tiling.stages * tiling.keys;
    return HeadStages::bytes(1, tiling.query_stages * tiling.rows + keys, tiling.width) +
           HeadStages::bytes(1, keys + (tiling.tma_stores ? tiling.rows : 0), tiling.value_width) +
           HeadStages::bytes(variant.has_bias ? bias_stages : 0, tiling.rows, tiling.keys);
  }
  [[nodiscard]] static std::array<Operand, 3> sizes_of(const tiles::Sequences& sequences, const Divisor& heads) {
    return {sequences.offsets ? Operand(1) : Operand(sequences.count), heads.size(), sequences.capacity};
  }

  /// TMA would read past a length. So a last block starts earlier instead, and hides the keys that come twice.
  [[nodiscard]] bool shifts_blocks() const { return p.tiling.tma_loads && p.variant.keys != Extent::whole; }
  [[nodiscard]] Value first_key(const QueryTile& tile, const Value& block) const {
    return shifts_blocks() ? min(block, tile.keys().length - p.tiling.keys) : block;
  }

  const Parameters& p;
  const MatrixUnit& unit;
  int consumers;
  HeadPipeline queries, keys, values;
  std::optional<HeadPipeline> bias;
  std::optional<HeadStages> results;
  std::optional<HeadBoxes> output;
  ArrivalBarriers turns;
};

/// Each pipeline has threads of its own, so that none waits for room in another: a subgroup's first for TMA, or half
/// of the role for copies.
class Producer {
 public:
  explicit Producer(const SharedState& shared) : shared_(shared), p_(shared.p), k_(p_.k) {}

  void record() const {
    if (p_.tiling.tma_loads) return k_.when(k_.lane() == 0, [&] { by_tma(); });
    const Value is_for_keys = k_.subgroup() < shared_.unit.threads / 2 / p_.target.subgroup_size;
    k_.when(is_for_keys, [&] { by_copies(Cached::keys); }, [&] { by_copies(Cached::values); });
  }

 private:
  struct Step {
    const QueryTile& tile;
    Value round, number, block, is_first;
  };

  /// A tile has a block even if it sees no key. Gives the number of steps.
  Value for_each_step(const std::function<void(const Step&)>& body) const {
    const Variable number = k_.variable(0);
    for_each_own_tile(p_, shared_.unit.rows, [&](const Value& round, const QueryTile& tile) {
      const tiles::BlockWalk walk = tile.walk();
      const Value first = walk.first(), end = max(tile.seen_by_any().end, first + 1);
      const Variable block = k_.variable(first);
      k_.loop_while([&] { return block < end; },
                    [&] {
                      body({tile, round, number.get(), block.get(), block == first});
                      number.set(number + 1);
                      block.set(walk.after(block.get()));
                    });
    });
    return number.get();
  }

  void load_queries(const Value& round, const QueryTile& tile) const {
    const Value position = tile.queries().first + tile.work().first_row;
    shared_.queries.load(round, {tile.queries().outer, tile.work().head, position, k_.constant(i32, 0)});
  }
  void load_bias(const Step& step) const {
    const Work& work = step.tile.work();
    shared_.bias->load(step.number, {work.batch, work.head, work.first_row, step.block});
  }

  void by_tma() const {
    const auto load = [&](const HeadPipeline& pipeline, const Step& step, const Value& column) {
      const tiles::Sequence& keys = step.tile.keys();
      const Value position = keys.first + shared_.first_key(step.tile, step.block);
      pipeline.load(step.number, {keys.outer, step.tile.work().key_head, position, column});
    };
    const Value subgroup = k_.subgroup();
    k_.when(subgroup == 0, [&] {
      for_each_own_tile(p_, shared_.unit.rows,
                        [&](const Value& round, const QueryTile& tile) { load_queries(round, tile); });
    });
    k_.when(subgroup == 1, [&] {
      shared_.keys.fill(for_each_step([&](const Step& step) { load(shared_.keys, step, k_.constant(i32, 0)); }));
    });
    k_.when(subgroup == 2, [&] {
      for_each_step([&](const Step& step) { load(shared_.values, step, step.tile.work().first_column); });
    });
    if (shared_.bias) k_.when(subgroup == 3, [&] { for_each_step([&](const Step& step) { load_bias(step); }); });
  }

  void by_copies(Cached which) const {
    const int threads = shared_.unit.threads / 2;
    const Value thread = k_.thread() & (threads - 1);
    const CopyLoader loader(p_, thread, threads);
    const HeadPipeline& pipeline = which == Cached::keys ? shared_.keys : shared_.values;
    const Value steps = for_each_step([&](const Step& step) {
      pipeline.fill(step.number, [&](const Tile& to) {
        loader.load(step.tile, which, step.block, to);
        k_.commit_copies();
        k_.await_copies();
        loader.widen(to);
        k_.publish_shared();
      });
      if (which == Cached::values) return;
      // These come second: consumers wait for a step's keys before they release the queries of the step before.
      k_.when(thread == 0, [&] {
        k_.when(step.is_first, [&] { load_queries(step.round, step.tile); });
        if (shared_.bias) load_bias(step);
      });
    });
    if (which == Cached::keys) pipeline.fill(steps);
  }

  const SharedState& shared_;
  const Parameters& p_;
  Builder& k_;
};

class Consumer {
 public:
  Consumer(const SharedState& shared, const Value& index)
      : shared_(shared),
        p_(shared.p),
        k_(p_.k),
        unit_(shared.unit),
        index_(index),
        rows_(p_, unit_, index * unit_.rows, p_.tiling.keys, p_.tiling.value_width),
        step_(k_.variable(0)),
        summed_(k_.variable(splat(k_.constant(i32, 0), 4))) {}

  void record() const {
    if (shared_.output) clear_unused_results();
    for_each_own_tile(p_, unit_.rows, [&](const Value& round, const QueryTile& tile) {
      const Round own = {round, tile, tile.walk(), tile.seen_by_all(index_ * unit_.rows, unit_.rows)};
      const Value first = own.walk.first();
      shared_.queries.await(round);
      k_.when(round == 0, [&] { step(own, first, Follows::nothing); }, [&] { step(own, first, Follows::other_tile); });
      const Work& work = tile.work();
      summed_.set(pack({work.batch, work.head, work.first_row, work.first_column}));
      own.walk.for_each(own.walk.after(first), [&](const Value& block) { step(own, block, Follows::own_tile); });
      shared_.queries.release(round, thread());
    });
    const Value last = step_ - 1;
    shared_.values.await(last);
    start_sums(last);
    k_.await_multiplies();
    write(rows_.state());
    if (shared_.output) by_leader([&] { k_.await_tensor_stores(); });
  }

 private:
  struct Round {
    Value number;
    const QueryTile& tile;
    tiles::BlockWalk walk;
    tiles::KeyRange common;
  };
  /// Whose block came before a step's own.
  enum class Follows : std::uint8_t { nothing, other_tile, own_tile };

  [[nodiscard]] Value thread() const { return k_.thread() & (unit_.threads - 1); }
  void by_leader(const std::function<void()>& body) const { k_.when(thread() == 0, std::cref(body)); }
  void await_turn(const Value& step) const { shared_.turns.await_phase(index_, step + cast(index_ == 0, i32)); }
  void pass_turn() const {
    k_.when(k_.lane() == 0, [&] { shared_.turns.arrive(select(index_ == shared_.consumers - 1, 0, index_ + 1)); });
  }

  /// Where the element at `down` and `across` from the thread's first lies in a swizzled tile.
  [[nodiscard]] Value place_in(const Tile& tile, const Value& first_row, int down, int across) const {
    const int panel = std::min(tile.columns(), panel_width);
    const Value row = first_row + rows_.sums().row(0), first = tile.index(0, 0) + row * panel + rows_.sums().column(0);
    return first + ((across / panel * tile.rows() + down) * panel + across % panel);
  }

  void start_scores(const Value& round, const Value& step) const {
    const Tile queries = shared_.queries.tile(round).slice(index_ * unit_.rows, 0, unit_.rows, p_.tiling.width);
    const Tile keys = shared_.keys.tile(step).slice(0, 0, p_.tiling.keys, p_.tiling.width);
    rows_.products().multiply(queries, keys.transposed(), false);
  }
  void start_sums(const Value& step) const {
    rows_.shrink_sums();
    rows_.start_sums(shared_.values.tile(step).slice(0, 0, p_.tiling.keys, p_.tiling.value_width));
  }

  /// It lies as the products do.
  [[nodiscard]] Value take_bias(const Value& step) const {
    const Accumulator& products = rows_.products();
    const int run = adjacent_sums(products);
    shared_.bias->await(step);
    const Tile tile = shared_.bias->tile(step);
    Value bias = vector_of(products.elements() / run, [&](int at) {
      const TilePosition offset = products.offset(at * run);
      return tile.memory().load_vector(place_in(tile, index_ * unit_.rows, offset.row, offset.column), run);
    });
    shared_.bias->release(step, k_.constant(i32, 0));
    return bias;
  }

  void step(const Round& round, const Value& block, Follows follows) const {
    const Value number = step_.get(), previous = number - 1;
    const bool has_sums = follows != Follows::nothing;
    has_sums ? shared_.values.await(previous) : shared_.keys.await(number);
    await_turn(number);
    start_scores(round.number, number);
    if (has_sums) start_sums(previous);
    pass_turn();

    UnitRows::Block inputs = {shared_.first_key(round.tile, block),
                              round.tile.needs_mask(round.walk, block, round.common)};
    if (shared_.shifts_blocks()) inputs.begin = block;
    if (p_.variant.bit_masks > 0) inputs.words = rows_.mask_words(round.tile, block, round.walk.is_partial(block));
    UnitRows::State ended;
    if (follows == Follows::other_tile) {
      ended = rows_.state();
      rows_.restart();
    }
    k_.await_multiplies(has_sums ? 1 : 0);
    shared_.keys.release(number, thread());
    if (shared_.bias) inputs.bias = take_bias(number);
    const Value weights = rows_.weigh(round.tile, inputs);
    // A wait here also keeps the assembler from moving the softmax below the wait for the sums.
    shared_.keys.await(number + 1);
    if (has_sums) {
      k_.await_multiplies();
      shared_.values.release(previous, thread());
    }
    rows_.adopt(weights);
    if (follows == Follows::other_tile) {
      write(ended);
      rows_.sums().set(splat(k_.constant(f32, 0), rows_.sums().elements()));
    }
    step_.set(number + 1);
  }

  /// TMA reads whole panels.
  void clear_unused_results() const {
    const Tile results = shared_.results->tile(index_);
    const Value zeros = splat(k_.constant(unit_.input, 0), run_length);
    for (int column = p_.tiling.value_width; column < results.columns(); column += run_length)
      k_.when(thread() < unit_.rows, [&] { results.memory().store(results.index(thread(), column), zeros); });
  }

  /// TMA leaves out what lies past the last query and column.
  void write(const UnitRows::State& state) const {
    const Value summed = summed_.get(), head = extract(summed, 1), zero = k_.constant(i32, 0);
    const Value first_column = p_.tiling.column_parts > 1 ? extract(summed, 3) : zero;
    const QueryTile tile(p_,
                         {extract(summed, 0), head, p_.group.quotient(head), extract(summed, 2), zero, first_column});
    if (!shared_.output) return store_rows(tile, rows_.row_sums(tile, state, 0));

    const Tile results = shared_.results->tile(index_);
    by_leader([&] { k_.await_tensor_stores(); });
    k_.barrier_among(unit_.threads);
    const std::vector<RowSums> sums = rows_.row_sums(tile, state, 0);
    finish_rows(tile, sums, [&](std::size_t row, std::size_t run, const Value& values) {
      results.memory().store(place_in(results, zero, rows_.downs()[row], sums[row].offsets[run]), values);
    });
    k_.publish_shared();
    k_.barrier_among(unit_.threads);
    const Value query = tile.work().first_row + index_ * unit_.rows;
    by_leader([&] {
      k_.when(query >= 0, [&] { shared_.output->store(results, {tile.work().batch, head, query, first_column}); });
    });
  }

  const SharedState& shared_;
  const Parameters& p_;
  Builder& k_;
  const MatrixUnit& unit_;
  Value index_;
  UnitRows rows_;
  /// Counts the blocks of all tiles.
  Variable step_;
  /// The batch, head, first row and first column of the tile that the sums belong to.
  Variable summed_;
};

/// Whether both roles have as little to keep as they can.
bool is_lean(const Variant& variant, const Tiling& tiling) {
  return tiling.tma_loads && !variant.has_score_inputs() && variant.queries == Extent::whole &&
         variant.keys != Extent::offsets && !variant.sink_dtype && tiling.column_parts == 1;
}

/// How the roles share the registers of one of `tiling.resident` workgroups.
struct Registers {
  int producer, consumer;
};

Registers share_registers(const MatrixUnit& unit, const Variant& variant, const Tiling& tiling) {
  constexpr int register_file = 65536, granule = 8, most = 240;
  const int consumers = tiling.rows / unit.rows, copier_needs = is_float8(variant.cache_dtype) ? 72 : 56;
  const int producer_needs = !tiling.tma_loads ? copier_needs : is_lean(variant, tiling) ? 24 : 40;
  const int all = register_file / (tiling.resident * tiling.threads) / granule * granule * (consumers + 1);
  const int consumer = std::min((all - producer_needs) / consumers / granule * granule, most);
  return {std::min(all - consumers * consumer, producer_needs + granule), consumer};
}

bool fits_unit(const Target& target, const MatrixUnit& unit, const Variant& variant, const Tiling& tiling) {
  // For barriers, and what a driver keeps of each workgroup but the first.
  const std::int64_t spare_bytes = tiling.resident > 1 ? 1280 : 256;
  // Scores, weights in 16 bits, what is looked up for them, sums, and what finds their places.
  const int for_keys = tiling.keys * (variant.looks_up_keys ? 5 : 3) / 2;
  const int fragments = (for_keys + tiling.value_width) * unit.rows / unit.threads;
  const int needs = fragments + (is_lean(variant, tiling) ? 32 : variant.has_score_inputs() ? 56 : 44);
  return tiling.resident * (SharedState::bytes(variant, tiling) + spare_bytes) <= target.shared_bytes &&
         share_registers(unit, variant, tiling).consumer >= needs;
}

void record_warp_specialized(const Parameters& p) {
  Builder& k = p.k;
  const MatrixUnit& unit = *find_unit(p.target, p.variant.dtype, p.tiling.rows);
  const Registers registers = share_registers(unit, p.variant, p.tiling);
  k.set_resident_blocks(p.tiling.resident);
  const SharedState shared(p, unit);
  const Value role = k.subgroup() / (unit.threads / p.target.subgroup_size);
  k.await_grid();
  k.when(
      role == 0,
      [&] {
        k.set_registers(registers.producer);
        Producer(shared).record();
      },
      [&] {
        k.set_registers(registers.consumer);
        Consumer(shared, role - 1).record();
      });
}

int count_consumers(const MatrixUnit& unit, std::int64_t queries, bool is_narrow, bool is_lean) {
  // Several small workgroups on a compute unit hide the start and end of short tiles better than a large one.
  if (queries <= (is_narrow ? 4 : 1) * unit.rows) return 1;
  // Narrow heads are bound by their softmax. A third consumer gains a tenth there, unless it mostly pads the last tile.
  const bool third_gains = 9 * round_up(queries, 3 * unit.rows) < 10 * round_up(queries, 2 * unit.rows);
  return is_narrow && is_lean && third_gains ? 3 : 2;
}

/// The most workgroups, and then the most workgroup memory, with which a tile and a block of that size fit.
std::optional<Tiling> fitted(const Target& target, const MatrixUnit& unit, const Variant& variant, Tiling tiling) {
  struct Buffering {
    int stages, query_stages;
    bool tma_stores;
  };
  constexpr Buffering choices[] = {{4, 2, true}, {3, 2, true},  {2, 2, true},
                                   {2, 1, true}, {2, 2, false}, {2, 1, false}};
  const bool is_alone = tiling.rows == unit.rows;
  for (tiling.resident = is_alone ? 4 : 1; tiling.resident > 0; --tiling.resident) {
    for (const Buffering& choice : choices) {
      if (is_alone && (choice.stages > 2 || (tiling.resident > 1 && !(choice.query_stages > 1 && choice.tma_stores))))
        continue;
      tiling.stages = choice.stages;
      tiling.query_stages = choice.query_stages;
      // A ragged batch's last rows lie beside the next one's first.
      tiling.tma_stores = choice.tma_stores && !variant.is_ragged();
      if (fits_unit(target, unit, variant, tiling)) return tiling;
    }
  }
  return std::nullopt;
}

std::optional<Tiling> warp_specialized_tiling(const Target& target, const Variant& variant, const Sizes& sizes) {
  const MatrixUnit* unit = variant.fast ? find_unit(target, variant.dtype, 64) : nullptr;
  if (unit == nullptr || !unit->reads_shared || !target.has_tma || !target.has_roles || !target.has_register_budgets)
    return std::nullopt;
  // Its tiles hold one head, so few queries are better off as the rows of a whole group.
  if (sizes.usual_queries <= (sizes.group() > 1 ? unit->rows : unit->rows / 2) || sizes.keys == 0) return std::nullopt;

  const bool needs_aligned_blocks = variant.bit_masks > 0 || variant.has_bias || sizes.batch_invariant;
  const auto columns_for = [&](int depth) {
    return depth <= 2 * panel_width ? round_up(depth, unit->depth) : width_for(depth);
  };
  Tiling tiling = {.width = columns_for(sizes.depth),
                   .value_width = columns_for(sizes.part_depth()),
                   .column_parts = sizes.column_parts(),
                   .tma_loads = variant.page_run == 0 && variant.cache_dtype == variant.dtype &&
                                (variant.keys == Extent::whole || !needs_aligned_blocks)};
  // The bits are the multistage mainloop's if the blocks are.
  const int fixed_keys = sizes.batch_invariant ? multistage_mainloop.tiling(target, variant, sizes)->keys : 0;
  const bool is_narrow = std::max(tiling.width, tiling.value_width) <= panel_width;
  for (int consumers = count_consumers(*unit, sizes.usual_queries, is_narrow, is_lean(variant, tiling)); consumers > 0;
       --consumers) {
    tiling.threads = (consumers + 1) * unit->threads;
    tiling.rows = consumers * unit->rows;
    for (const int keys : {128, 96, 80, 64, 32}) {
      const bool has_any_size = tiling.tma_loads && !needs_aligned_blocks;
      const bool is_usual = consumers == 1 ? keys <= 64 : keys >= 64 && (has_any_size || is_power_of_two(keys));
      if (fixed_keys != 0 ? keys != fixed_keys : !is_usual) continue;
      tiling.keys = keys;
      const std::optional<Tiling> found = fitted(target, *unit, variant, tiling);
      if (found) return count_tiles(variant, sizes, *found) <= longest_axis ? found : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace

const Mainloop warp_specialized_mainloop = {"warp_specialized", warp_specialized_tiling, record_warp_specialized};

}  // namespace giz::tensor::attention
