// Attention on matrix units that chain.
//
// Each unit owns some rows of the tile, and keeps their scores, weights and sums in registers. The values lag the keys
// by one block: a step starts the scores of its own block and the weighted sums of the one before, and works out the
// softmax of the first while the unit is busy with the second.
//
// CopiedTiles brings the operands and RowPart does the arithmetic. Only `record` knows both.
#include <algorithm>
#include <map>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/attention/frame.hpp"
#include "tensor/src/kernels/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// The most 16-bit elements in a swizzled row.
constexpr int panel_width = 64;
constexpr int stages = 2;

/// The lanes that hold other columns of a thread's rows, as masks for shuffle_xor.
std::vector<int> row_mates(const MatrixUnit& unit) {
  std::vector<int> masks;
  for (int bit = 0; 1 << bit < unit.threads; ++bit)
    if (unit.layout.thread_bits[bit].column != 0) masks.push_back(1 << bit);
  return masks;
}

/// The fastest unit that chains, keeps each row within a subgroup, and has no more than `most_rows`.
const MatrixUnit* find_unit(const Target& target, DType dtype, int most_rows) {
  const auto suits = [&](const MatrixUnit& unit) {
    return unit.input == dtype && unit.chains && unit.rows <= most_rows &&
           std::ranges::all_of(row_mates(unit), [&](int mask) { return mask < target.subgroup_size; });
  };
  const auto found = std::ranges::find_if(target.matrix_units, suits);
  return found != target.matrix_units.end() ? &*found : nullptr;
}

/// The tile's queries, and rings of keys and values, in workgroup memory. All threads copy to them.
class CopiedTiles {
 public:
  CopiedTiles(Builder& k, const Frame& frame, const MatrixUnit& unit, const Tiling& tiling)
      : k_(k),
        frame_(frame),
        tiling_(tiling),
        publishes_(unit.reads_shared),
        panel_(std::min(tiling.width, panel_width)),
        queries_(allocate(unit.input, tiling.rows)),
        keys_(allocate(unit.input, stages * tiling.keys)),
        values_(allocate(unit.input, stages * tiling.keys)) {}

  [[nodiscard]] static std::int64_t bytes(const Tiling& tiling) {
    return std::int64_t{2} * tiling.width * (tiling.rows + 2 * stages * tiling.keys);
  }

  [[nodiscard]] Tile queries() const { return {queries_, 0, tiling_.rows, tiling_.width}; }
  [[nodiscard]] Tile keys(const Value& first_key) const { return stage_of(keys_, first_key); }
  [[nodiscard]] Tile values(const Value& first_key) const { return stage_of(values_, first_key); }

  /// Asks for the queries and the first block of keys.
  void start() const {
    const Tile tile = queries();
    for_own_rows(tile, [&](const Value& first, int step) {
      const Value row = first + step, start = frame_.row(row).query_start;
      copy_row(tile, row, frame_.queries(), start, k_.constant(boolean, true));
    });
    copy_block(keys(frame_.key_begin()), frame_.keys(), frame_.key_begin());
    k_.commit_copies();
  }

  /// Waits for all that was asked for, and for every thread to be done with the stages before those.
  void await() const {
    k_.await_copies();
    if (publishes_) k_.publish_shared();
    k_.barrier();
  }

  /// Asks for the values of one block and the keys of the next.
  void advance(const Value& first_key) const {
    const Value next = first_key + tiling_.keys;
    copy_block(keys(next), frame_.keys(), next);
    copy_block(values(first_key), frame_.values(), first_key);
    k_.commit_copies();
  }

 private:
  [[nodiscard]] Memory allocate(DType dtype, int rows) const {
    return k_.shared(dtype, std::int64_t{rows} * tiling_.width, static_cast<Swizzle>(panel_ * size_of(dtype)));
  }

  [[nodiscard]] Tile stage_of(const Memory& ring, const Value& first_key) const {
    return {ring, (first_key & ((stages - 1) * tiling_.keys)) * tiling_.width, tiling_.keys, tiling_.width};
  }

  /// Neighbouring threads take the runs of one row of a panel.
  template <class F>
  void for_own_rows(const Tile& tile, F body) const {
    const int threads_in_row = panel_ / run_length, rows_at_once = tiling_.threads / threads_in_row;
    const Value first = k_.thread() / threads_in_row;
    if (rows_at_once > tile.rows()) return k_.when(first < tile.rows(), [&] { body(first, 0); });
    for (int step = 0; step < tile.rows(); step += rows_at_once) body(first, step);
  }

  /// Keys past the end arrive as zeros, whatever their memory holds.
  void copy_block(const Tile& tile, const Heads& heads, const Value& first_key) const {
    for_own_rows(tile, [&](const Value& first, int step) {
      const Value key = first_key + first, own_start = frame_.start_of(heads, key);
      const Value start = own_start + heads.position_stride * step, present = frame_.key_end() - key > step;
      copy_row(tile, first + step, heads.memory, start, present);
    });
  }

  void copy_row(const Tile& tile, const Value& row, const Memory& from, const Value& start,
                const Value& present) const {
    const Value column = (k_.thread() & (panel_ / run_length - 1)) * run_length;
    const Value to = tile.index(row, column), first = start + cast(column, i64);
    for (int across = 0; across < tiling_.width; across += panel_) {
      const Value inside = present && column + across < frame_.depth(), place = to + across * tile.rows();
      k_.copy_async(tile.memory(), place, from, first + across, run_length, inside);
    }
  }

  Builder& k_;
  const Frame& frame_;
  Tiling tiling_;
  bool publishes_;
  int panel_;
  Memory queries_, keys_, values_;
};

/// The rows that one unit's threads own. Where the sums of a whole head would not fit their registers, several units
/// work out the same weights, and each keeps some of the columns.
class RowPart {
 public:
  RowPart(Builder& k, const Frame& frame, const MatrixUnit& unit, const Tiling& tiling, const Value& index)
      : k_(k),
        frame_(frame),
        unit_(unit),
        sharers_(tiling.threads / unit.threads * unit.rows / tiling.rows),
        columns_(tiling.width / sharers_),
        first_row_(index / sharers_ * unit.rows),
        first_column_(sharers_ > 1 ? index % sharers_ * columns_ : k.constant(i32, 0)),
        products_(k.accumulator(unit, unit.rows, tiling.keys)),
        sums_(k.accumulator(unit, unit.rows, columns_)),
        weights_(k.variable(splat(k.constant(unit.input, 0), products_.elements()))) {
    const Value top = first_row_ + products_.row(0);
    for (int element = 0; element < products_.elements(); ++element) {
      const int down = products_.offset(element).row;
      if (!rows_.contains(down)) rows_.emplace(down, OwnRow{frame.row(top + down), RunningSoftmax(k, frame), {}});
      rows_.at(down).elements.push_back(element);
    }
  }

  /// Each of these two starts one multiply.
  void start_scores(const Tile& queries, const Tile& keys) const {
    products_.multiply(queries.slice(first_row_, 0, unit_.rows, queries.columns()), keys.transposed(), false);
  }
  void start_sums(const Tile& values) const {
    sums_.multiply(weights_.get(), values.slice(0, first_column_, values.rows(), columns_));
  }

  /// A block's weights, and the factor for each row's earlier sums.
  struct Weighed {
    Value weights;
    std::map<int, Value> factors;
  };

  /// The scores must have been waited for. The sums may still be under way.
  [[nodiscard]] Weighed weigh(const Value& first_key) const {
    const Value scores = scores_of(first_key);
    std::vector<Value> weights(static_cast<std::size_t>(scores.elements()));
    std::map<int, Value> factors;
    for (const auto& [down, own] : rows_) {
      const std::vector<int>& elements = own.elements;
      const int count = static_cast<int>(elements.size());
      const Value of_row = vector_of(count, [&](int at) { return extract(scores, elements[at]); });
      factors[down] = own.softmax.raise(across_row(folded(of_row, max), max));
      const Value weighed = own.softmax.weights(of_row);
      own.softmax.add(folded(weighed, operator+));
      for (int at = 0; at < count; ++at) weights[elements[at]] = extract(weighed, at);
    }
    return {pack(weights), factors};
  }

  /// Makes ready for the block's `start_sums`. All multiplies must have been waited for.
  void adopt(const Weighed& block) const {
    const Value factors = vector_of(sums_.elements(), [&](int at) { return block.factors.at(sums_.offset(at).row); });
    sums_.set(sums_.get() * factors);
    weights_.set(cast(block.weights, unit_.input));
  }

  void store() const {
    int length = 1;
    while (length < run_length && sums_.offset(length) == TilePosition{0, static_cast<std::int16_t>(length)})
      length *= 2;
    const Value sums = sums_.get(), first_column = first_column_ + sums_.column(0);
    for (const auto& [down, own] : rows_) {
      std::vector<Frame::Sums> parts;
      for (int element = 0; element < sums_.elements(); element += length)
        if (const TilePosition offset = sums_.offset(element); offset.row == down)
          parts.push_back({first_column + offset.column, extract(sums, element, length)});
      const Value total = across_row(own.softmax.total(), operator+);
      frame_.store(own.row, parts, own.softmax.peak(), total);
    }
  }

 private:
  struct OwnRow {
    Row row;
    /// Its total counts only this thread's columns.
    RunningSoftmax softmax;
    /// Of the products.
    std::vector<int> elements;
  };

  [[nodiscard]] Value scores_of(const Value& first_key) const {
    const Variable scores = k_.variable(frame_.scaled(products_.get()));
    k_.when(frame_.needs_mask(first_key), [&] {
      const Value open = scores.get(), own_key = first_key + products_.column(0);
      scores.set(vector_of(open.elements(), [&](int element) {
        const TilePosition offset = products_.offset(element);
        return frame_.masked(rows_.at(offset.row).row, own_key, offset.column, extract(open, element));
      }));
    });
    return scores.get();
  }

  [[nodiscard]] Value across_row(Value value, Value (*join)(Operand, Operand)) const {
    for (const int mask : row_mates(unit_)) value = join(value, shuffle_xor(value, mask));
    return value;
  }

  Builder& k_;
  const Frame& frame_;
  MatrixUnit unit_;
  int sharers_, columns_;
  Value first_row_, first_column_;
  Accumulator products_, sums_;
  Variable weights_;
  std::map<int, OwnRow> rows_;  // By the step down from the thread's first.
};

void record(Builder& k, const Target& target, const Form& form, const Tiling& tiling) {
  const MatrixUnit& unit = *find_unit(target, form.dtype, tiling.rows);
  // Plain copies wait in registers, which the assembler would spill to fit more workgroups.
  if (!target.has_async_copy) k.set_resident_blocks(1);
  const Frame frame(k, form, tiling);
  const CopiedTiles tiles(k, frame, unit, tiling);
  tiles.start();
  const RowPart part(k, frame, unit, tiling, k.thread() / unit.threads);
  const Variable previous = k.variable(frame.key_begin());
  const auto step = [&](const Value& first_key, bool follows) {
    tiles.await();
    // A unit that runs by itself is started first. Otherwise the copies go first, while no scores take up registers.
    if (!unit.reads_shared) tiles.advance(first_key);
    part.start_scores(tiles.queries(), tiles.keys(first_key));
    if (follows) part.start_sums(tiles.values(previous.get()));
    if (unit.reads_shared) tiles.advance(first_key);
    k.await_multiplies(follows ? 1 : 0);
    const RowPart::Weighed block = part.weigh(first_key);
    k.await_multiplies();
    part.adopt(block);
    previous.set(first_key);
  };
  step(frame.key_begin(), false);
  k.loop(frame.key_begin() + tiling.keys, frame.key_end(), tiling.keys, [&](const Value& key) { step(key, true); });
  tiles.await();
  part.start_sums(tiles.values(previous.get()));
  k.await_multiplies();
  part.store();
}

std::optional<Tiling> choose_tiling(const Target& target, const Form& form, std::int64_t rows, int depth) {
  // Few rows are bound by reading the keys, which many small workgroups do best.
  constexpr int few_rows = 32, many_rows = 128, fewest_keys = 16, most_threads = 256;
  const bool few = rows <= few_rows;
  const MatrixUnit* unit = form.fast ? find_unit(target, form.dtype, few ? few_rows : many_rows) : nullptr;
  if (unit == nullptr) return std::nullopt;

  const int width = depth <= panel_width / 2 ? panel_width / 2 : round_up(depth, panel_width);
  // The scores share the registers with the sums, with a mask's entries, and with whatever the threads load themselves.
  int keys = few ? 32 : unit->reads_shared && form.mask == MaskKind::none ? 128 : 64;
  if (width > 128) keys /= 2;
  if (few && !target.has_async_copy) keys = fewest_keys;
  const bool crowded = !unit->reads_shared && (few || !target.has_async_copy);
  const int part_threads = unit->threads * (width == widest_head && crowded ? 2 : 1);
  int parts = std::min(few ? 1 : many_rows / unit->rows, std::min(target.max_threads, most_threads) / part_threads);
  while (parts > 0 && keys >= std::max({fewest_keys, unit->depth, unit->columns}) && width <= unit->max_columns) {
    const Tiling tiling = {parts * part_threads, parts * unit->rows, keys, width};
    if (CopiedTiles::bytes(tiling) <= target.shared_bytes) return tiling;
    (parts > 1 && tiling.rows > 4 * keys ? parts : keys) /= 2;
  }
  return std::nullopt;
}

}  // namespace

const Schedule matrix_schedule = {"matrix", choose_tiling, record};

}  // namespace giz::tensor::attention
