#include "tensor/src/attention/unit_rows.hpp"

#include <algorithm>

#include "codegen/src/support/integers.hpp"
#include "tile/src/support/fragments.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// The lanes that hold other columns of a thread's rows, as masks for shuffle_xor.
std::vector<int> row_mates(const MatrixUnit& unit) {
  std::vector<int> masks;
  for (int bit = 0; 1 << bit < unit.threads; ++bit)
    if (unit.layout.thread_bits[bit].column != 0) masks.push_back(1 << bit);
  return masks;
}

std::vector<int> downs_of(const Accumulator& accumulator) {
  std::vector<int> downs;
  for (int element = 0; element < accumulator.elements(); ++element)
    if (const int down = accumulator.offset(element).row; std::ranges::count(downs, down) == 0) downs.push_back(down);
  return downs;
}

/// The steps across from a thread's first element to every `run`-th of its row. All of its rows have the same.
std::vector<int> offsets_in_row(const Accumulator& accumulator, int run) {
  std::vector<int> offsets;
  for (int element = 0; element < accumulator.elements(); element += run)
    if (const TilePosition offset = accumulator.offset(element); offset.row == 0) offsets.push_back(offset.column);
  return offsets;
}

}  // namespace

const MatrixUnit* find_unit(const Target& target, DType dtype, int most_rows) {
  const auto suits = [&](const MatrixUnit& unit) {
    return unit.input == dtype && unit.chains && unit.rows <= most_rows &&
           std::ranges::all_of(row_mates(unit), [&](int mask) { return mask < target.subgroup_size; });
  };
  const auto found = std::ranges::find_if(target.matrix_units, suits);
  return found != target.matrix_units.end() ? &*found : nullptr;
}

int width_for(int depth) { return depth <= panel_width / 2 ? panel_width / 2 : round_up(depth, panel_width); }

UnitRows::UnitRows(const Parameters& p, const MatrixUnit& unit, Value first_row, int keys, int columns)
    : k_(p.k),
      unit_(unit),
      first_row_(std::move(first_row)),
      products_(k_.accumulator(unit, unit.rows, keys)),
      sums_(k_.accumulator(unit, unit.rows, columns)),
      downs_(downs_of(products_)),
      softmax_(k_, rows(), p.score.rate(k_)),
      weights_(k_.variable(splat(k_.constant(unit.input, 0), products_.elements()))),
      factors_(k_.variable(splat(k_.constant(f32, 0), rows()))) {}

Row UnitRows::row(const QueryTile& tile, int at) const { return tile.row(first_row_ + products_.row(0) + downs_[at]); }

int UnitRows::row_of(const Accumulator& accumulator, int element) const {
  return static_cast<int>(std::ranges::find(downs_, accumulator.offset(element).row) - downs_.begin());
}

KeySet UnitRows::own_keys(const Value& first_key) const {
  return {first_key + products_.column(0), offsets_in_row(products_, 1)};
}

Value UnitRows::elements_of(const Accumulator& accumulator, const Value& all, int row) const {
  std::vector<Value> elements;
  for (int at = 0; at < all.elements(); ++at)
    if (row_of(accumulator, at) == row) elements.push_back(extract(all, at));
  return pack(elements);
}

Value UnitRows::from_rows(const std::function<Value(int row)>& elements) const {
  std::vector<Value> of_rows(downs_.size());
  for (int at = 0; at < rows(); ++at) of_rows[at] = elements(at);
  std::vector<int> taken(downs_.size());
  return vector_of(products_.elements(), [&](int at) {
    const int own = row_of(products_, at);
    return extract(of_rows[own], taken[own]++);
  });
}

Value UnitRows::map_rows(const Value& all, const OfRow& change) const {
  return from_rows([&](int at) { return change(at, elements_of(products_, all, at)); });
}

Value UnitRows::bias(const QueryTile& tile, const Value& first_key) const {
  return from_rows([&](int at) {
    const Row own = row(tile, at);
    return tile.bias(own, own_keys(first_key));
  });
}

std::vector<std::vector<Value>> UnitRows::mask_words(const QueryTile& tile, const Value& first_key,
                                                     const Value& wanted) const {
  std::vector<std::vector<Value>> words(downs_.size());
  for (int at = 0; at < rows(); ++at) words[at] = tile.mask_words(row(tile, at), own_keys(first_key), wanted);
  return words;
}

Value UnitRows::modified(const QueryTile& tile, const Block& block) const {
  // Rows that are found here are not found again under `needs_mask`, and so would cost time in every block.
  const Variant& variant = tile.parameters().variant;
  if (variant.score == nullptr && !variant.has_bias) return tile.score_mod().apply(products_.get(), {});
  return map_rows(products_.get(), [&](int at, const Value& products) {
    const Row own = row(tile, at);
    const KeySet keys = own_keys(block.first_key);
    const Value scores = tile.modified(own, keys, products);
    if (!block.bias) return tile.biased(own, keys, scores);
    const Value bias = elements_of(products_, *block.bias, at);
    return vector_of(bias.elements(), [&](int key) {
      const Value score = extract(scores, key);
      return QueryTile::biased(score, extract(bias, key));
    });
  });
}

Value UnitRows::scores(const QueryTile& tile, const Block& block) const {
  const Variable scores = k_.variable(modified(tile, block));
  k_.when(block.needs_mask, [&] {
    scores.set(map_rows(scores.get(), [&](int at, const Value& open) {
      Row own = row(tile, at);
      const KeySet keys = own_keys(block.first_key);
      if (block.begin) own.keys.begin = own.keys.begin ? max(*own.keys.begin, *block.begin) : block.begin;
      if (block.words.empty()) return tile.masked(own, keys, open);
      return QueryTile::masked(own.keys, keys, block.words[at], open);
    }));
  });
  return scores.get();
}

Value UnitRows::weigh(const QueryTile& tile, const Block& block) const {
  const Value all = scores(tile, block);
  factors_.set(softmax_.raise(across_row(along_rows(all, max), max)));
  Value weights = softmax_.weights(all, [&](const Value& of_rows) { return spread(of_rows, products_); });
  softmax_.add(along_rows(weights, operator+));
  return weights;
}

void UnitRows::shrink_sums() const {
  k_.when(any_of(factors_ != 1), [&] {
    const Value sums = sums_.get();
    sums_.set(sums * spread(factors_.get(), sums_));
  });
}

UnitRows::State UnitRows::state() const { return {softmax_.peaks(), across_row(softmax_.totals(), operator+)}; }

std::vector<RowSums> UnitRows::row_sums(const QueryTile& tile, const State& state, Operand first_column) const {
  const Value sums = sums_.get(), column = sums_.column(0) + std::move(first_column);
  std::vector<RowSums> all(downs_.size());
  for (int at = 0; at < rows(); ++at) {
    all[at] = {row(tile, at),
               column,
               offsets_in_row(sums_, adjacent_sums(sums_)),
               elements_of(sums_, sums, at),
               extract(state.peaks, at),
               extract(state.totals, at)};
  }
  return all;
}

Value UnitRows::spread(const Value& of_rows, const Accumulator& over) const {
  return vector_of(over.elements(), [&](int at) { return extract(of_rows, row_of(over, at)); });
}

Value UnitRows::along_rows(const Value& all, Value (*join)(Operand, Operand)) const {
  // A few chains keep the arithmetic busy, and take fewer registers than a tree.
  constexpr std::size_t most_chains = 2;
  return vector_of(rows(), [&](int row) {
    std::vector<Value> chains;
    std::size_t next = 0;
    for (int at = 0; at < all.elements(); ++at) {
      if (row_of(products_, at) != row) continue;
      const Value element = extract(all, at);
      if (chains.size() < most_chains)
        chains.push_back(element);
      else
        chains[next % most_chains] = join(chains[next % most_chains], element);
      ++next;
    }
    return folded(pack(chains), join);
  });
}

Value UnitRows::across_row(const Value& of_rows, Value (*join)(Operand, Operand)) const {
  return vector_of(of_rows.elements(), [&](int row) {
    Value value = extract(of_rows, row);
    for (const int mask : row_mates(unit_)) value = join(value, shuffle_xor(value, mask));
    return value;
  });
}

}  // namespace giz::tensor::attention
