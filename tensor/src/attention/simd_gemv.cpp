// A processor's mainloop for a few rows, as in decoding.
//
// A head lies across the vector, and is read where it is. One vector of scores has all the rows for a few keys, so the
// scores of a block lie as [keys, rows].
#include <algorithm>
#include <bit>

#include "tensor/src/attention/epilogue.hpp"
#include "tensor/src/attention/scheduler.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

constexpr int lanes = run_length;

Value swapped(const Value& vector, int distance) {
  return vector_of(lanes, [&](int lane) { return extract(vector, lane ^ distance); });
}

/// Lane i is the sum of the elements of vector i.
Value sums_across(std::vector<Value> vectors) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    for (int first = 0; first < distance; ++first) {
      const auto elements = [&](int flip) {
        return vector_of(lanes, [&](int lane) { return extract(vectors[first + (lane & distance)], lane ^ flip); });
      };
      const Value own = elements(0);
      vectors[first] = own + elements(distance);
    }
  }
  return vectors[0];
}

class SimdGemvKernel {
 public:
  explicit SimdGemvKernel(const QueryTile& tile)
      : p_(tile.parameters()),
        k_(p_.k),
        tile_(tile),
        tiling_(p_.tiling),
        together_(lanes / tiling_.rows),
        softmax_(tile.softmax(lanes)),
        queries_(k_.shared(f32, tiling_.rows * tiling_.width)),
        sums_(k_.shared(f32, tiling_.rows * tiling_.value_width)),
        scores_(k_.shared(f32, tiling_.rows * tiling_.keys)),
        value_starts_(k_.shared(i64, tiling_.keys)),
        zeros_(splat(k_.constant(f32, 0), lanes)) {
    std::vector<Row> rows;
    while (std::ssize(rows) < tiling_.rows) rows.push_back(tile.row(k_.constant(i32, rows.size())));
    heads_ = vector_of(lanes, [&](int lane) { return rows[lane % tiling_.rows].head; });
    query_numbers_ = vector_of(lanes, [&](int lane) { return rows[lane % tiling_.rows].query; });
  }

  void record() const {
    for_each_run(tiling_.width, [&](const Row& row, const Value& place, const Value& column) {
      const Value exists = row.query < tile_.queries().length;
      queries_.store_vector(place, p_.q.load(tile_.start_of(p_.q, row), column, lanes, exists));
    });
    k_.loop(0, tiling_.rows * tiling_.value_width, lanes,
            [&](const Value& place) { sums_.store_vector(place, zeros_); });
    const tiles::BlockWalk walk = tile_.walk();
    const tiles::KeyRange common = tile_.seen_by_all(k_.constant(i32, 0), tiling_.rows);
    walk.for_each(walk.first(), [&](const Value& block) {
      const Value keys = min(tile_.seen_by_any().end - block, tiling_.keys);
      k_.loop(0, keys, together_, [&](const Value& key) { score(block, key); });
      k_.when(tile_.needs_mask(walk, block, common) | p_.variant.has_bias,
              [&] { mask(block, (keys + (together_ - 1)) & -together_); });
      const Value factors = weigh(keys * tiling_.rows);
      const int width = tiling_.value_width, whole = width & -(together_ * lanes);
      if (whole > 0)
        k_.loop(0, whole, together_ * lanes,
                [&](const Value& column) { add_values(keys, factors, column, together_); });
      if (whole < width) add_values(keys, factors, k_.constant(i32, whole), (width - whole) / lanes);
    });
    store();
  }

 private:
  [[nodiscard]] static Value load(const tiles::Heads& heads, const Value& start, const Value& column) {
    return cast(heads.memory.load_vector(start + cast(column, i64), lanes), f32);
  }

  /// `place` is the run's among rows of that width.
  template <class F>
  void for_each_run(int width, F body) const {
    k_.loop(0, tiling_.rows, 1, [&](const Value& in_tile) {
      const Row row = tile_.row(in_tile);
      k_.loop(0, width, lanes, [&](const Value& column) { body(row, in_tile * width + column, column); });
    });
  }

  /// Values are read down their columns, which the processor would not foresee.
  void note_value(const Value& in_block, const tiles::KeyPlace& place) const {
    constexpr int cache_line_bytes = 64;
    const Memory& memory = p_.layout.values.memory;
    const Value start = tile_.start_of(p_.layout.values, place);
    value_starts_.store(in_block, start);
    for (std::int64_t column = 0; column < tiling_.value_width; column += cache_line_bytes / size_of(memory.dtype()))
      memory.prefetch(start + column);
  }

  void score(const Value& block, const Value& key) const {
    std::vector<Value> starts(together_);
    for (int next = 0; next < together_; ++next) {
      const tiles::KeyPlace place = tile_.locate_nearest(block + key + next);
      starts[next] = tile_.start_of(p_.layout.keys, place);
      note_value(key + next, place);
    }
    const std::vector<Variable> products = variables(k_, lanes, zeros_);
    k_.loop(0, tiling_.width, lanes, [&](const Value& column) {
      for (auto product = products.begin(); const Value& start : starts) {
        const Value run = load(p_.layout.keys, start, column);
        for (int row = 0; row < tiling_.rows; ++row, ++product)
          product->set(fma(queries_.load_vector(column + row * tiling_.width, lanes), run, *product));
      }
    });
    const tiles::ScorePlace place = {tile_.work().batch, heads_, query_numbers_,
                                     iota(k_, lanes) / tiling_.rows + (block + key)};
    scores_.store_vector(key * tiling_.rows, tile_.score_mod().apply(sums_across(values_of(products)), place));
  }

  void mask(const Value& block, const Value& keys) const {
    k_.loop(0, tiling_.rows, 1, [&](const Value& in_tile) {
      const Row row = tile_.row(in_tile);
      k_.loop(0, keys, 1, [&](const Value& key) {
        const Value place = key * tiling_.rows + in_tile;
        const KeySet own = {block + key};
        scores_.store(place, tile_.masked(row, own, tile_.biased(row, own, scores_.load(place))));
      });
    });
  }

  /// Gives each lane the join of all the lanes of its row.
  [[nodiscard]] Value along_rows(Value vector, Value (*join)(Operand, Operand)) const {
    for (int distance = tiling_.rows; distance < lanes; distance *= 2) vector = join(vector, swapped(vector, distance));
    return vector;
  }

  /// Turns the scores into weights, and gives the factors for the earlier sums.
  [[nodiscard]] Value weigh(const Value& count) const {
    const Variable greatest = k_.variable(zeros_ + hidden_score);
    k_.loop(0, count, lanes, [&](const Value& at) { greatest.set(max(greatest, scores_.load_vector(at, lanes))); });
    Value factors = softmax_.raise(along_rows(greatest.get(), max));
    k_.loop(0, count, lanes, [&](const Value& at) {
      const Value weights = softmax_.weights(scores_.load_vector(at, lanes));
      scores_.store_vector(at, weights);
      softmax_.add(weights);
    });
    return factors;
  }

  void add_values(const Value& keys, const Value& factors, const Value& column, int runs) const {
    const std::vector<Variable> added = variables(k_, runs * tiling_.rows, zeros_);
    k_.loop(0, keys, 1, [&](const Value& key) {
      const Value start = value_starts_.load(key);
      for (int run = 0; run < runs; ++run) {
        const Value values = load(p_.layout.values, start + run * lanes, column);
        for (int row = 0; row < tiling_.rows; ++row) {
          const Variable& sum = added[run * tiling_.rows + row];
          sum.set(fma(scores_.load(key * tiling_.rows + row), values, sum));
        }
      }
    });
    for (int at = 0; at < std::ssize(added); ++at) {
      const int run = at / tiling_.rows, row = at % tiling_.rows;
      const Value place = column + (row * tiling_.value_width + run * lanes), so_far = sums_.load_vector(place, lanes);
      sums_.store_vector(place, fma(so_far, extract(factors, row), added[at]));
    }
  }

  void store() const {
    const Memory peaks = k_.shared(f32, lanes), totals = k_.shared(f32, lanes);
    peaks.store_vector(0, softmax_.peaks());
    totals.store_vector(0, along_rows(softmax_.totals(), operator+));
    for_each_run(tiling_.value_width, [&](const Row& row, const Value& place, const Value& column) {
      const Value in_tile = place / tiling_.value_width, peak = peaks.load(in_tile), total = totals.load(in_tile);
      store_rows(tile_, {{row, column, {0}, sums_.load_vector(place, lanes), peak, total}});
    });
  }

  const Parameters& p_;
  Builder& k_;
  const QueryTile& tile_;
  Tiling tiling_;
  int together_;  // The keys in a vector of scores, and the runs of a value that are added at once.
  tiles::OnlineSoftmax softmax_;
  Memory queries_, sums_, scores_, value_starts_;
  Value zeros_;
  /// Those of each lane's row.
  Value heads_, query_numbers_;
};

std::optional<Tiling> simd_gemv_tiling(const Target& target, const Variant& /*variant*/, const Sizes& sizes) {
  constexpr int keys = 32;
  const std::int64_t rows = sizes.batch_invariant ? lanes / 2 : sizes.rows();
  if (!target.is_processor() || rows > lanes) return std::nullopt;
  return Tiling{1, static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows))), keys, sizes.depth, sizes.value_depth};
}

void record_simd_gemv(const Parameters& p) {
  with_own_tile(p, [](const QueryTile& tile) { SimdGemvKernel(tile).record(); });
}

}  // namespace

const Mainloop simd_gemv_mainloop = {"simd_gemv", simd_gemv_tiling, record_simd_gemv};

}  // namespace giz::tensor::attention
