// The multistage mainloop: matrix units that chain, with operands that all threads copy.
//
// Each unit owns some rows of the tile. Where there are few rows and few tiles, several units take the same rows and a
// slice each of every block of keys. A unit that runs by itself has its values lag its keys by one block: a step starts
// the scores of its own block and the sums of the one before, and works out the softmax of the first during the second.
#include <algorithm>

#include "tensor/src/attention/copy_loader.hpp"
#include "tensor/src/attention/scheduler.hpp"
#include "tensor/src/attention/unit_rows.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// The tile's queries, and stages of keys and values. Blocks are known by their step, which counts from 0.
class CopiedStages {
 public:
  CopiedStages(const QueryTile& tile, const MatrixUnit& unit)
      : p_(tile.parameters()),
        k_(p_.k),
        tile_(tile),
        lags_(unit.reads_shared),
        loader_(p_, k_.thread(), p_.tiling.threads),
        queries_(p_, 1, p_.tiling.rows, p_.tiling.width),
        keys_(p_, p_.tiling.stages, p_.tiling.keys, p_.tiling.width),
        values_(p_, p_.tiling.stages, p_.tiling.keys, p_.tiling.value_width),
        walk_(tile.walk()),
        next_(k_.variable(walk_.first())),
        previous_(k_.variable(0)) {}

  [[nodiscard]] static std::int64_t bytes(const Tiling& tiling) {
    return HeadStages::bytes(1, tiling.rows + tiling.stages * tiling.keys, tiling.width) +
           HeadStages::bytes(tiling.stages, tiling.keys, tiling.value_width);
  }

  [[nodiscard]] Tile queries() const { return queries_.tile(0); }
  [[nodiscard]] Tile keys(const Value& step) const { return keys_.tile(step & ahead()); }
  [[nodiscard]] Tile values(const Value& step) const { return values_.tile(step & ahead()); }

  /// Asks for the queries, and for blocks to fill all stages but one.
  void start() const {
    loader_.load_queries(tile_, queries());
    request(k_.constant(i32, 0), !lags_);
    if (ahead() > 1) k_.loop(1, ahead(), 1, [&](const Value& step) { request(step, true); });
  }

  /// Waits for a step's operands, and for every thread to be done with those of the step before.
  void await(const Value& step, bool has_keys, bool has_values) const {
    k_.await_copies(has_keys ? ahead() - 1 : 0);
    if (has_keys) loader_.widen(keys(step));
    if (has_values) loader_.widen(values(lags_ ? step - 1 : step));
    if (lags_) k_.publish_shared();
    k_.barrier();
  }

  /// Asks for the operands that take the place of those of the step before.
  void advance(const Value& step) const { request(step + ahead(), true); }

 private:
  [[nodiscard]] int ahead() const { return p_.tiling.stages - 1; }

  void request(const Value& step, bool has_values) const {
    const Value block = next_.get();
    const auto load_both = [&] {
      loader_.load(tile_, Cached::keys, block, keys(step));
      if (has_values)
        loader_.load(tile_, Cached::values, lags_ ? previous_.get() : block, values(lags_ ? step - 1 : step));
    };
    lags_ ? load_both() : k_.when(block < tile_.seen_by_any().end, load_both);
    k_.commit_copies();
    previous_.set(block);
    next_.set(walk_.after(block));
  }

  const Parameters& p_;
  Builder& k_;
  const QueryTile& tile_;
  bool lags_;
  CopyLoader loader_;
  HeadStages queries_, keys_, values_;
  /// It runs ahead of the one that the units follow.
  tiles::BlockWalk walk_;
  Variable next_, previous_;
};

/// Joins what the key parts of a tile have summed, in their order, and stores the rows.
class PartExchange {
 public:
  explicit PartExchange(const QueryTile& tile)
      : k_(tile.parameters().k),
        tile_(tile),
        tiling_(tile.parameters().tiling),
        records_(k_.shared(f32, bytes(tiling_) / size_of(f32))) {}

  [[nodiscard]] static std::int64_t bytes(const Tiling& tiling) {
    const int records = tiling.key_parts > 1 ? tiling.key_parts * tiling.rows : 0;
    return size_of(f32) * records * (tiling.value_width + record_tail);
  }

  void put(const RowSums& own, const Value& key_part, const Value& in_tile) const {
    const Value start = record_of(key_part, in_tile), first = start + own.column;
    const int length = own.sums.elements() / static_cast<int>(own.offsets.size());
    for (int run = 0; const int offset : own.offsets)
      records_.store(first + offset, extract(own.sums, length * run++, length));
    k_.when(own.column == 0, [&] { records_.store(start + tiling_.value_width, pack({own.peak, own.total})); });
  }

  void store() const {
    constexpr int at_once = 4;
    const int width = tiling_.value_width;
    k_.barrier();
    k_.loop(k_.thread() * at_once, tiling_.rows * width, tiling_.threads * at_once, [&](const Value& place) {
      const Value in_tile = place / width, column = place % width;
      const Row row = tile_.row(in_tile);
      k_.when(row.inside, [&] {
        const auto load = [&](int part, Operand offset, int count) {
          return records_.load_vector(record_of(part, in_tile) + std::move(offset), count);
        };
        const auto of_parts = [&](int field) {
          return vector_of(tiling_.key_parts, [&](int part) { return extract(load(part, width, 2), field); });
        };
        const tiles::OnlineSoftmax softmax = tile_.softmax(1);
        const Value peaks = of_parts(0);
        static_cast<void>(softmax.raise(folded(peaks, max)));
        const Value weights = softmax.weights(peaks);
        Value sums = load(0, column, at_once) * extract(weights, 0);
        for (int part = 1; part < tiling_.key_parts; ++part) {
          const Value more = load(part, column, at_once);
          sums = fma(more, extract(weights, part), sums);
        }
        store_rows(tile_, {{row, column, {0}, sums, softmax.peaks(), folded(of_parts(1) * weights, operator+)}});
      });
    });
  }

 private:
  [[nodiscard]] Value record_of(Operand key_part, const Value& row) const {
    return (row + std::move(key_part) * k_.constant(i32, tiling_.rows)) * (tiling_.value_width + record_tail);
  }

  Builder& k_;
  const QueryTile& tile_;
  Tiling tiling_;
  Memory records_;
};

/// One unit's work. Where the sums of a whole head would not fit its registers, several units work out the same
/// weights, and each keeps some of the columns.
class UnitWork {
 public:
  UnitWork(const QueryTile& tile, const MatrixUnit& unit, const CopiedStages& stages)
      : k_(tile.parameters().k),
        tile_(tile),
        unit_(unit),
        tiling_(tile.parameters().tiling),
        stages_(stages),
        sharers_(tiling_.threads / unit.threads * unit.rows / tiling_.rows / tiling_.key_parts),
        keys_(tiling_.keys / tiling_.key_parts),
        columns_(tiling_.value_width / sharers_),
        first_column_(digit(1, sharers_) * columns_),
        key_part_(digit(sharers_, tiling_.key_parts)),
        first_row_(digit(sharers_ * tiling_.key_parts, tiling_.rows / unit.rows) * unit.rows),
        rows_(tile.parameters(), unit, first_row_, keys_, columns_),
        walk_(tile.walk()),
        common_(tile.seen_by_all(k_.constant(i32, 0), tiling_.rows)),
        step_(k_.variable(0)) {}

  void walk_in_step() const {
    // A few rows have too little arithmetic to hide the wait for a bias, and the registers to read it a block ahead.
    constexpr int few_keys = 32;
    const Value first = walk_.first();
    const auto read_bias = [&](const Value& block) { return rows_.bias(tile_, block + key_part_ * keys_); };
    std::optional<Variable> next_bias;
    if (tile_.parameters().variant.has_bias && keys_ <= few_keys) next_bias.emplace(k_.variable(read_bias(first)));
    walk_.for_each(first, [&](const Value& block) {
      const Value step = step_.get();
      const std::optional<Value> bias = next_bias ? std::optional(next_bias->get()) : std::nullopt;
      if (next_bias) next_bias->set(read_bias(walk_.after(block)));
      stages_.await(step, true, true);
      stages_.advance(step);
      start_scores(step);
      k_.await_multiplies();
      rows_.adopt(weigh(block, bias));
      rows_.shrink_sums();
      start_sums(step);
      k_.await_multiplies();
      step_.set(step + 1);
    });
  }

  void walk_with_lag() const {
    const auto take = [&](const Value& block, bool follows) {
      const Value step = step_.get();
      stages_.await(step, true, follows);
      start_scores(step);
      if (follows) start_sums(step - 1);
      stages_.advance(step);
      k_.await_multiplies(follows ? 1 : 0);
      const Value weights = weigh(block);
      if (follows) k_.await_multiplies();
      rows_.adopt(weights);
      if (follows) rows_.shrink_sums();
      step_.set(step + 1);
    };
    const Value first = walk_.first();
    take(first, false);
    walk_.for_each(walk_.after(first), [&](const Value& block) { take(block, true); });
    stages_.await(step_.get(), false, true);
    start_sums(step_ - 1);
    k_.await_multiplies();
  }

  void store() const {
    const std::vector<RowSums> sums = rows_.row_sums(tile_, rows_.state(), first_column_);
    if (tiling_.key_parts == 1) return store_rows(tile_, sums);
    const PartExchange exchange(tile_);
    const Value top = first_row_ + rows_.sums().row(0);
    for (std::size_t at = 0; at < sums.size(); ++at) exchange.put(sums[at], key_part_, top + rows_.downs()[at]);
    exchange.store();
  }

 private:
  /// Of the unit's number in its workgroup.
  [[nodiscard]] Value digit(int weight, int base) const {
    return base == 1 ? k_.constant(i32, 0) : quotient(k_.thread(), k_.constant(i32, unit_.threads * weight)) % base;
  }

  void start_scores(const Value& step) const {
    const Tile queries = stages_.queries().slice(first_row_, 0, unit_.rows, tiling_.width);
    const Tile keys = stages_.keys(step).slice(key_part_ * keys_, 0, keys_, tiling_.width);
    rows_.products().multiply(queries, keys.transposed(), false);
  }
  void start_sums(const Value& step) const {
    rows_.start_sums(stages_.values(step).slice(key_part_ * keys_, first_column_, keys_, columns_));
  }
  [[nodiscard]] Value weigh(const Value& block, const std::optional<Value>& bias = {}) const {
    return rows_.weigh(tile_, {block + key_part_ * keys_, tile_.needs_mask(walk_, block, common_), {}, bias});
  }

  Builder& k_;
  const QueryTile& tile_;
  const MatrixUnit& unit_;
  Tiling tiling_;
  const CopiedStages& stages_;
  int sharers_, keys_, columns_;
  Value first_column_, key_part_, first_row_;
  UnitRows rows_;
  tiles::BlockWalk walk_;
  tiles::KeyRange common_;
  Variable step_;
};

void record_multistage(const Parameters& p) {
  const MatrixUnit& unit = *find_unit(p.target, p.variant.dtype, p.tiling.rows);
  // Plain copies wait in registers, which the assembler would spill to fit more workgroups.
  if (!p.target.has_async_copy) p.k.set_resident_blocks(1);
  with_own_tile(p, [&](const QueryTile& tile) {
    const CopiedStages stages(tile, unit);
    stages.start();
    const UnitWork work(tile, unit, stages);
    unit.reads_shared ? work.walk_with_lag() : work.walk_in_step();
    work.store();
  });
}

constexpr int most_copying_threads = 256;

bool fits(const Target& target, const Tiling& tiling) {
  return tiling.threads <= std::min(target.max_threads, most_copying_threads) &&
         CopiedStages::bytes(tiling) + PartExchange::bytes(tiling) <= target.shared_bytes;
}

/// Has several teams share each block, as far as that fits. Their workgroup then keeps many more reads in flight.
Tiling with_key_parts(const Target& target, const Tiling& alone, const Sizes& sizes) {
  // Parts with no keys only take room. But the steps of decoding keep one kernel as their cache grows.
  const std::int64_t keys = sizes.usual_queries > 1 ? sizes.usual_keys : longest_axis;
  for (int parts = 4; parts > 1; parts /= 2) {
    Tiling tiling = alone;
    tiling.threads *= parts;
    tiling.keys *= parts;
    tiling.key_parts = parts;
    if (2 * keys > tiling.keys && fits(target, tiling)) return tiling;
  }
  return alone;
}

/// The same bits, with more reads in flight.
Tiling with_more_stages(const Target& target, const Tiling& tiling) {
  Tiling deeper = tiling;
  deeper.stages = 4;
  return target.has_async_copy && fits(target, deeper) ? deeper : tiling;
}

/// Whether tiles of that many rows fill a large device as they are.
bool has_many_tiles(const Sizes& sizes, int rows) {
  return sizes.batches * sizes.key_heads * ceil_div<std::int64_t>(sizes.rows(), rows) >= 2 * full_wave;
}

/// Few rows are bound by reading the keys. Small workgroups do that best if there are enough to fill a large device.
/// Their many splits also even out a long read that one wave of large ones would not.
bool prefers_small_workgroups(const Variant& variant, const Sizes& sizes, int rows) {
  constexpr std::int64_t long_read = 1 << 24;
  const std::int64_t heads = sizes.batches * sizes.key_heads;
  const bool is_uneven = has_unequal_keys(variant, sizes) || full_wave % heads > full_wave / 8;
  return has_many_tiles(sizes, rows) || (is_uneven && sizes.usual_keys * sizes.depth >= long_read / heads);
}

std::optional<Tiling> multistage_tiling(const Target& target, const Variant& variant, const Sizes& sizes) {
  constexpr int few_rows = 32, many_rows = 128, fewest_keys = 16;
  const std::int64_t rows = sizes.batch_invariant ? many_rows / 2 : sizes.rows();
  // Rows that would take two of the small tiles are better off in a large one, which reads the keys once.
  const MatrixUnit* small_unit = find_unit(target, variant.dtype, few_rows);
  const bool few = rows <= std::max(few_rows / 2, small_unit != nullptr ? small_unit->rows : 0);
  const int most_rows = few ? few_rows : rows <= many_rows / 2 ? many_rows / 2 : many_rows;
  const MatrixUnit* unit = variant.fast ? find_unit(target, variant.dtype, most_rows) : nullptr;
  if (unit == nullptr) return std::nullopt;

  // Large blocks in few threads leave no registers for three panels of sums, and only four can be shared out.
  const bool has_large_blocks = !unit->reads_shared && unit->elements() >= 8;
  const int columns =
      has_large_blocks && sizes.part_depth() > most_sums / 2 ? most_sums : width_for(sizes.part_depth());
  // The scores share the registers with the sums, with a mask's entries, and with whatever the threads load themselves.
  int keys = few ? 32 : unit->reads_shared && !variant.has_score_inputs() && most_rows == many_rows ? 128 : 64;
  if (columns > 128 || has_large_blocks) keys /= 2;
  if ((few && !target.has_async_copy) || (has_large_blocks && variant.has_score_inputs())) keys = fewest_keys;
  const bool crowded = !unit->reads_shared && (few || !target.has_async_copy);
  const int part_threads = unit->threads * (columns == most_sums && crowded ? 2 : 1);
  int parts =
      std::min(few ? 1 : most_rows / unit->rows, std::min(target.max_threads, most_copying_threads) / part_threads);
  // Several small workgroups hide the waits for a bias better than a large one.
  if (unit->reads_shared && variant.has_bias) parts = std::min(parts, 1);
  while (parts > 0 && keys >= std::max({fewest_keys, unit->depth, unit->columns}) && columns <= unit->max_columns) {
    const Tiling tiling = {.threads = parts * part_threads,
                           .rows = parts * unit->rows,
                           .keys = keys,
                           .width = width_for(sizes.depth),
                           .value_width = columns,
                           .column_parts = sizes.column_parts(),
                           .stages = 2};
    if (fits(target, tiling)) {
      if (sizes.batch_invariant)
        return has_many_tiles(sizes, tiling.rows) || sizes.rows() > tiling.rows ? tiling
                                                                                : with_more_stages(target, tiling);
      return few && !prefers_small_workgroups(variant, sizes, tiling.rows) ? with_key_parts(target, tiling, sizes)
                                                                           : tiling;
    }
    if (parts > 1 && tiling.rows > 4 * keys)
      parts /= 2;
    else
      keys /= 2;
  }
  return std::nullopt;
}

}  // namespace

const Mainloop multistage_mainloop = {"multistage", multistage_tiling, record_multistage};

}  // namespace giz::tensor::attention
