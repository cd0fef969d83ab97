// The mainloop of last resort: fused multiply-adds for a few rows, on any target. It needs no workgroup memory.
//
// A team of neighbouring lanes owns a few rows, and each lane some columns of their queries and sums. The teams of a
// subgroup read the same keys at the same time, so one load serves them all.
#include <algorithm>
#include <bit>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/attention/epilogue.hpp"
#include "tensor/src/attention/scheduler.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// What a lane holds of a head, where the subgroup is wide enough.
constexpr int lane_columns = 16;

int count_lanes(const Target& target, int width, int value_width) {
  const auto widest = static_cast<unsigned>(std::clamp(std::max(width, value_width), 2 * lane_columns, most_sums));
  return std::min(target.subgroup_size, static_cast<int>(std::bit_ceil(widest)) / lane_columns);
}

class GemvKernel {
 public:
  explicit GemvKernel(const QueryTile& tile)
      : p_(tile.parameters()),
        k_(p_.k),
        tile_(tile),
        team_(count_lanes(p_.target, p_.tiling.width, p_.tiling.value_width)),
        column_((k_.thread() & (team_ - 1)) * run_length) {
    const int own_rows = p_.tiling.rows * team_ / p_.tiling.threads;
    const Value first_row = k_.thread() / team_ * own_rows,
                zeros = splat(k_.constant(f32, 0), p_.tiling.value_width / team_);
    for (int down = 0; down < own_rows; ++down) {
      const Row row = tile.row(first_row + down);
      const Value exists = row.query < tile.queries().length;
      rows_.push_back({row, load(p_.q, tile.start_of(p_.q, row), column_, p_.tiling.width, exists), tile.softmax(1),
                       k_.variable(zeros)});
    }
  }

  void record() const {
    const tiles::BlockWalk walk = tile_.walk();
    walk.for_each(walk.first(), [&](const Value& block) {
      std::vector<tiles::KeyPlace> places;
      while (std::ssize(places) < p_.tiling.keys)
        places.push_back(tile_.locate(block + static_cast<int>(places.size())));
      add_values(places, weigh(block, places));
    });
    std::vector<RowSums> sums;
    sums.reserve(rows_.size());
    const std::vector<int> offsets = spaced(p_.tiling.value_width / team_ / run_length, team_ * run_length);
    for (const OwnRow& own : rows_)
      sums.push_back({own.row, column_, offsets, own.sums.get(), own.softmax.peaks(), own.softmax.totals()});
    store_rows(tile_, sums);
  }

 private:
  /// A lane's runs of a head, as f32.
  using Runs = std::vector<Value>;
  struct OwnRow {
    Row row;
    Runs query;
    tiles::OnlineSoftmax softmax;
    Variable sums;
  };

  [[nodiscard]] Runs load(const tiles::Heads& heads, const Value& start, const Value& column, int width,
                          const Value& present) const {
    Runs runs;
    for (int across = 0; across < width; across += team_ * run_length)
      runs.push_back(heads.load(start, column + across, run_length, present));
    return runs;
  }

  [[nodiscard]] Value dot(const Runs& a, const Runs& b) const {
    const int chains = team_ > 1 ? 2 : run_length;
    Value sums = splat(k_.constant(f32, 0), chains);
    for (std::size_t run = 0; run < a.size(); ++run) {
      for (int at = 0; at < run_length; at += chains) {
        const Value left = extract(a[run], at, chains);
        sums = fma(left, extract(b[run], at, chains), sums);
      }
    }
    Value sum = folded(sums, operator+);
    for (int mask = 1; mask < team_; mask *= 2) sum = sum + shuffle_xor(sum, mask);
    return sum;
  }

  /// Gives each row's weights for a block, and shrinks its sums to match.
  [[nodiscard]] std::vector<Value> weigh(const Value& block, const std::vector<tiles::KeyPlace>& places) const {
    const tiles::Heads& keys = p_.layout.keys;
    std::vector<std::vector<Value>> products(rows_.size());
    for (const tiles::KeyPlace& place : places) {
      const Runs key = load(keys, tile_.start_of(keys, place), column_, p_.tiling.width, place.present);
      for (std::size_t at = 0; const OwnRow& own : rows_) products[at++].push_back(dot(own.query, key));
    }
    std::vector<Value> weights;
    for (const OwnRow& own : rows_) {
      const Value scores = tile_.scores(own.row, {block, spaced(p_.tiling.keys, 1)}, pack(products[weights.size()]));
      const Value factor = own.softmax.raise(folded(scores, max));
      own.sums.set(own.sums * factor);
      weights.push_back(own.softmax.weights(scores));
      own.softmax.add(folded(weights.back(), operator+));
    }
    return weights;
  }

  void add_values(const std::vector<tiles::KeyPlace>& places, const std::vector<Value>& weights) const {
    const tiles::Heads& values = p_.layout.values;
    const Value column = tile_.work().first_column + column_;
    for (int step = 0; const tiles::KeyPlace& place : places) {
      const Value value =
          pack(load(values, tile_.start_of(values, place), column, p_.tiling.value_width, place.present));
      for (std::size_t at = 0; const OwnRow& own : rows_) {
        const Value weight = extract(weights[at++], step);
        own.sums.set(fma(weight, value, own.sums));
      }
      ++step;
    }
  }

  const Parameters& p_;
  Builder& k_;
  const QueryTile& tile_;
  int team_;
  /// Where the lane's first run starts.
  Value column_;
  std::vector<OwnRow> rows_;
};

std::optional<Tiling> gemv_tiling(const Target& target, const Variant& /*variant*/, const Sizes& sizes) {
  constexpr int keys = 4, few_rows = 8, most_threads = 128;
  const int team = count_lanes(target, sizes.depth, sizes.part_depth()), step = team * lane_columns;
  const int width = round_up(sizes.depth, step), value_width = round_up(sizes.part_depth(), step);
  const bool few = sizes.rows() <= few_rows;
  const int threads = few ? target.subgroup_size : std::min(most_threads, target.max_threads);
  const int own_rows = few || std::max(width, value_width) > step ? 1 : 2;
  return Tiling{threads, threads / team * own_rows, keys, width, value_width, sizes.column_parts()};
}

void record_gemv(const Parameters& p) {
  with_own_tile(p, [](const QueryTile& tile) { GemvKernel(tile).record(); });
}

}  // namespace

const Mainloop gemv_mainloop = {"gemv", gemv_tiling, record_gemv};

}  // namespace giz::tensor::attention
