// A processor's mainloop for more than a few rows.
//
// A strip of the tile's rows lies across the vector, so the softmax never adds across lanes, and both products are
// single elements of the keys or values times whole vectors. The strips take turns with each block of keys. The size of
// a head is only the bound of some loops.
#include <algorithm>

#include "tensor/src/attention/epilogue.hpp"
#include "tensor/src/attention/scheduler.hpp"
#include "tile/src/support/lookahead.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// The lines of sums that a product keeps in registers.
constexpr int sums_at_once = 6;

/// Up to three quarters of the registers hold sums. A tile has four strips or more, so that few rows waste few lanes.
int strip_rows(const Target& target, const Tiling& tiling) {
  return std::min(target.vector_bytes / 4 * (target.vector_registers / 8), tiling.rows / 4);
}

/// Workgroup memory that has, for each strip, `count` lines of one f32 for each of its rows.
class Lines {
 public:
  Lines(Builder& k, int strip, int rows, int count)
      : memory_(k.shared(f32, rows * count)), strip_(strip), count_(rows > strip ? count : 0) {}

  /// `top` is the strip's first row in the tile.
  [[nodiscard]] Value get(const Value& top, const Value& line, int more = 0) const {
    return memory_.load_vector(at(top, line) + more * strip_, strip_);
  }
  void set(const Value& top, const Value& line, Operand value) const { memory_.store_vector(at(top, line), value); }
  [[nodiscard]] Value get(const Value& top, const Value& line, const Value& row) const {
    return memory_.load(at(top, line) + row);
  }
  void set(const Value& top, const Value& line, const Value& row, Operand value) const {
    memory_.store(at(top, line) + row, value);
  }

 private:
  [[nodiscard]] Value at(const Value& top, const Value& line) const { return top * count_ + line * strip_; }

  Memory memory_;
  int strip_, count_;
};

class SimdKernel {
 public:
  explicit SimdKernel(const QueryTile& tile)
      : p_(tile.parameters()),
        k_(p_.k),
        tile_(tile),
        tiling_(p_.tiling),
        strip_(strip_rows(p_.target, tiling_)),
        unrolled_(p_.target.vector_bytes > 16 ? 4 : 1),
        queries_(k_, strip_, tiling_.rows, tiling_.width),
        sums_(k_, strip_, tiling_.rows, tiling_.value_width),
        scores_(k_, strip_, strip_, tiling_.keys),
        peaks_(k_.shared(f32, tiling_.rows)),
        totals_(k_.shared(f32, tiling_.rows)),
        row_fields_(k_.shared(i32, field_count * tiling_.rows)),
        words_(k_.shared(u32, strip_)),
        keys_(k_.shared(f32, tiling_.keys * tiling_.width)),
        values_(k_.shared(f32, tiling_.keys * tiling_.value_width)),
        zeros_(splat(k_.constant(f32, 0), strip_)) {}

  [[nodiscard]] static std::int64_t bytes(const Tiling& tiling) {
    const int widths = tiling.width + tiling.value_width;
    return size_of(f32) * ((widths + tiling.keys + field_count + 3) * tiling.rows + tiling.keys * widths);
  }

  void record() const {
    for_each_strip([&](const Value& top) { start(top); });
    const tiles::BlockWalk walk = tile_.walk();
    walk.for_each(walk.first(), [&](const Value& block) {
      load_block(block);
      for_each_strip([&](const Value& top) {
        // Later rows see no fewer keys, unless they are padding.
        const Value ends = strip_field(top, key_end);
        const Value end = p_.variant.queries == Extent::whole ? extract(ends, strip_ - 1) : folded(ends, max);
        const Value keys = min(end - block, tiling_.keys);
        k_.when(keys > 0,
                [&] { attend(top, block, keys, tile_.needs_mask(walk, block, tile_.seen_by_all(top, strip_))); });
      });
    });
    for_each_strip([&](const Value& top) { store(top); });
  }

 private:
  /// What is kept of each row, so that a strip can read it as a vector.
  enum RowField : std::uint8_t { head, query, key_begin, key_end, field_count };

  [[nodiscard]] Value strip_field(const Value& top, RowField field) const {
    return row_fields_.load_vector(top + field * tiling_.rows, strip_);
  }

  template <class F>
  void for_each_strip(F body) const {
    k_.loop(0, tiling_.rows, strip_, [&](const Value& top) { k_.when(tile_.row(top).inside, [&] { body(top); }); });
  }

  void start(const Value& top) const {
    k_.loop(0, strip_, 1, [&](const Value& in_strip) {
      const Row row = tile_.row(top + in_strip);
      for (int field = 0;
           const Value& number : {row.head, row.query, row.keys.begin.value_or(row.keys.end), row.keys.end})
        row_fields_.store(top + in_strip + field++ * tiling_.rows, number);
      const Value first = tile_.start_of(p_.q, row), exists = row.query < tile_.queries().length;
      k_.loop(0, p_.q.depth, run_length, [&](const Value& column) {
        const Value run = p_.q.load(first, column, run_length, exists);
        for (int at = 0; at < run_length; ++at) queries_.set(top, column + at, in_strip, extract(run, at));
      });
    });
    k_.loop(0, p_.output.depth, 1, [&](const Value& column) { sums_.set(top, column, zeros_); });
    peaks_.store_vector(top, zeros_ + hidden_score);
    totals_.store_vector(top, zeros_);
  }

  /// As [keys, depth]. The last key is repeated to fill the products' registers.
  void load_block(const Value& block) const {
    const Value count = min(tile_.seen_by_any().end - block + (sums_at_once - 1), tiling_.keys);
    k_.loop(0, count, 1, [&](const Value& step) {
      const tiles::KeyPlace place = tile_.locate_nearest(block + step);
      const auto copy = [&](const tiles::Heads& from, const Memory& to) {
        const Value first = tile_.start_of(from, place);
        k_.loop(0, from.depth, run_length, [&](const Value& column) {
          const Value run = from.memory.load_vector(first + cast(column, i64), run_length);
          to.store_vector(step * from.depth + column, cast(run, f32));
        });
      };
      copy(p_.layout.keys, keys_);
      copy(p_.layout.values, values_);
    });
  }

  /// For `count` sums at once: sum j takes `element(j, at) * line(at)` for each `at` below `length`.
  template <class Element, class Line>
  [[nodiscard]] std::vector<Variable> multiply(int count, const Value& length, int unrolled, Element element,
                                               Line line) const {
    std::vector<Variable> sums = variables(k_, count, zeros_);
    k_.loop(0, length, unrolled, [&](const Value& first) {
      for (int at = 0; at < unrolled; ++at) {
        const Value factors = line(first, at);
        for (int which = 0; which < count; ++which)
          sums[which].set(fma(element(which, first, at), factors, sums[which]));
      }
    });
    return sums;
  }

  void attend(const Value& top, const Value& block, const Value& keys, const Value& needs_mask) const {
    const Value &key_depth = p_.q.depth, &depth = p_.output.depth;
    k_.loop(0, keys, sums_at_once, [&](const Value& key) {
      const auto element = [&](int next, const Value& column, int more) {
        return keys_.load((key + next) * key_depth + column + more);
      };
      const auto line = [&](const Value& column, int more) { return queries_.get(top, column, more); };
      for (int next = 0; const Variable& products : multiply(sums_at_once, key_depth, unrolled_, element, line))
        scores_.set(top, key + next++,
                    p_.score.function ? products.get() : tile_.score_mod().apply(products.get(), {}));
    });
    // A function may be long, and so stands outside the unrolled loop.
    if (p_.score.function) {
      change_lines(top, 0, keys, [&](const Value& key, const Value& products) {
        return tile_.score_mod().apply(
            products, {tile_.work().batch, strip_field(top, head), strip_field(top, query), block + key});
      });
    }
    if (p_.variant.has_bias) add_bias(top, block, keys);
    k_.when(needs_mask, [&] { mask(top, block, keys); });
    const Value factors = weigh(top, keys);

    const auto add_values = [&](const Value& column, int count) {
      const auto element = [&](int next, const Value& key, int) { return values_.load(key * depth + column + next); };
      const auto weights = [&](const Value& key, int) { return scores_.get(top, key); };
      for (int next = 0; const Variable& added : multiply(count, keys, 1, element, weights)) {
        const Value place = column + next++;
        sums_.set(top, place, fma(sums_.get(top, place), factors, added));
      }
    };
    // A head is whole runs, so sixes in pairs and then fours cover it.
    const Value in_sixes = depth / (2 * sums_at_once) * (2 * sums_at_once);
    k_.loop(0, in_sixes, sums_at_once, [&](const Value& column) { add_values(column, sums_at_once); });
    k_.loop(in_sixes, depth, 4, [&](const Value& column) { add_values(column, 4); });
  }

  /// Replaces the scores of each key in a range by `change(key, scores)`.
  template <class F>
  void change_lines(const Value& top, Operand begin, const Value& end, F change) const {
    k_.loop(std::move(begin), end, 1,
            [&](const Value& key) { scores_.set(top, key, change(key, scores_.get(top, key))); });
  }

  void mask(const Value& top, const Value& block, const Value& keys) const {
    constexpr int in_word = tiles::PackedMask::keys_in_word;
    k_.loop(0, keys, in_word, [&](const Value& first) {
      tiles::KeyRange range = {{}, strip_field(top, key_end)};
      if (p_.variant.has_window) range.begin = strip_field(top, key_begin);
      std::vector<Value> words;
      if (p_.visibility.has_bits()) {
        k_.loop(0, strip_, 1, [&](const Value& in_strip) {
          words_.store(in_strip,
                       tile_.mask_words(tile_.row(top + in_strip), {block + first}, k_.constant(boolean, true))[0]);
        });
        words.push_back(words_.load_vector(0, strip_));
      }
      change_lines(top, first, min(first + in_word, keys), [&](const Value& key, const Value& scores) {
        return QueryTile::masked(range, {block + key}, words, scores);
      });
    });
  }

  /// A bias for padding is the same in all rows, and then takes whole lines.
  void add_bias(const Value& top, const Value& block, const Value& keys) const {
    const auto start_of = [&](const Row& row) { return p_.bias.start(tile_.work().batch, row.head, row.query); };
    Row shared = tile_.row(top);
    shared.keys.end = block + keys;
    const Variable is_shared = k_.variable(k_.constant(boolean, true));
    k_.loop(top, top + strip_, 1,
            [&](const Value& row) { is_shared.set(is_shared && start_of(tile_.row(row)) == start_of(shared)); });
    const auto by_lines = [&] {
      change_lines(top, 0, keys,
                   [&](const Value& key, const Value& scores) { return tile_.biased(shared, {block + key}, scores); });
    };
    k_.when(is_shared, by_lines, [&] {
      k_.loop(0, strip_, 1, [&](const Value& in_strip) {
        const Row row = tile_.row(top + in_strip);
        k_.loop(0, keys, 1, [&](const Value& key) {
          scores_.set(top, key, in_strip, tile_.biased(row, {block + key}, scores_.get(top, key, in_strip)));
        });
      });
    });
  }

  /// Turns the scores into weights, and gives the factors for the earlier sums.
  [[nodiscard]] Value weigh(const Value& top, const Value& keys) const {
    const Variable greatest = k_.variable(zeros_ + hidden_score), total = k_.variable(zeros_);
    // Cheaper than `max`. A NaN that it passes over still becomes a weight of NaN.
    k_.loop(0, keys, 1, [&](const Value& key) {
      const Value scores = scores_.get(top, key);
      greatest.set(select(scores > greatest, scores, greatest));
    });
    const tiles::OnlineSoftmax softmax = tile_.softmax(strip_);
    const Value before = peaks_.load_vector(top, strip_);
    softmax.resume(before, totals_.load_vector(top, strip_));
    Value factors = softmax.raise(greatest.get());
    change_lines(top, 0, keys, [&](const Value& /*key*/, const Value& scores) {
      Value weights = softmax.weights(scores);
      total.set(total + weights);
      return weights;
    });
    softmax.add(total.get());
    peaks_.store_vector(top, softmax.peaks());
    totals_.store_vector(top, softmax.totals());
    return factors;
  }

  void store(const Value& top) const {
    k_.loop(0, strip_, 1, [&](const Value& in_strip) {
      const Row row = tile_.row(top + in_strip);
      const Value peak = peaks_.load(top + in_strip), total = totals_.load(top + in_strip);
      k_.loop(0, p_.output.depth, run_length, [&](const Value& column) {
        const Value run = vector_of(run_length, [&](int at) { return sums_.get(top, column + at, in_strip); });
        store_rows(tile_, {{row, column, {0}, run, peak, total}});
      });
    });
  }

  const Parameters& p_;
  Builder& k_;
  const QueryTile& tile_;
  Tiling tiling_;
  int strip_;
  int unrolled_;  // Of narrow registers, a strip leaves none for a second step.
  Lines queries_, sums_, scores_;
  Memory peaks_, totals_, row_fields_, words_, keys_, values_;
  Value zeros_;
};

std::optional<Tiling> simd_tiling(const Target& target, const Variant& /*variant*/, const Sizes& sizes) {
  // Wider strips read each key half as often, which counts where the keys do not stay in the first cache.
  const int rows = crowds_first_cache(target) && sizes.rows() >= 512 ? 256 : 128;
  const int width = std::max(sizes.depth, sizes.value_depth) <= most_sums ? most_sums : most_key_columns;
  const Tiling tiling = {1, rows, 16 * sums_at_once, width, width};
  const bool suits = strip_rows(target, tiling) > 0 && SimdKernel::bytes(tiling) <= target.shared_bytes;
  return suits ? std::optional(tiling) : std::nullopt;
}

void record_simd(const Parameters& p) {
  with_own_tile(p, [](const QueryTile& tile) { SimdKernel(tile).record(); });
}

}  // namespace

const Mainloop simd_mainloop = {"simd", simd_tiling, record_simd};

}  // namespace giz::tensor::attention
