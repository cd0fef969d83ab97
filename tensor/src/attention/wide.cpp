// Attention on one thread with wide vectors, for more than a few rows.
//
// A strip of the tile's rows lies across the vector, so the softmax never adds across lanes, and both products are
// single elements of the keys or values times whole vectors. The strips take turns with each block of keys. The size of
// a head is only the bound of some loops.
#include <algorithm>

#include "tensor/src/attention/frame.hpp"
#include "tensor/src/kernels/processor.hpp"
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

class WideKernel {
 public:
  WideKernel(Builder& k, const Target& target, const Form& form, const Tiling& tiling)
      : k_(k),
        form_(form),
        tiling_(tiling),
        strip_(strip_rows(target, tiling)),
        unrolled_(target.vector_bytes > 16 ? 4 : 1),
        frame_(k, form, tiling),
        queries_(k, strip_, tiling.rows, tiling.width),
        sums_(k, strip_, tiling.rows, tiling.width),
        scores_(k, strip_, strip_, tiling.keys),
        peaks_(k.shared(f32, tiling.rows)),
        totals_(k.shared(f32, tiling.rows)),
        key_ends_(k.shared(i32, tiling.rows)),
        keys_(k.shared(f32, tiling.keys * tiling.width)),
        values_(k.shared(f32, tiling.keys * tiling.width)),
        zeros_(splat(k.constant(f32, 0), strip_)) {}

  [[nodiscard]] static std::int64_t bytes(const Tiling& tiling) {
    return size_of(f32) * ((2 * tiling.width + tiling.keys + 3) * tiling.rows + 2 * tiling.keys * tiling.width);
  }

  void record() const {
    for_each_strip([&](const Value& top) { start(top); });
    k_.loop(frame_.key_begin(), frame_.key_end(), tiling_.keys, [&](const Value& first_key) {
      load_block(first_key);
      for_each_strip([&](const Value& top) {
        // Later rows see no fewer keys.
        const Value keys = min(key_ends_.load(top + (strip_ - 1)) - first_key, tiling_.keys);
        k_.when(keys > 0, [&] { attend(top, first_key, keys); });
      });
    });
    for_each_strip([&](const Value& top) { store(top); });
  }

 private:
  template <class F>
  void for_each_strip(F body) const {
    k_.loop(0, tiling_.rows, strip_, [&](const Value& top) { k_.when(frame_.row(top).inside, [&] { body(top); }); });
  }

  void start(const Value& top) const {
    k_.loop(0, strip_, 1, [&](const Value& in_strip) {
      const Row row = frame_.row(top + in_strip);
      key_ends_.store(top + in_strip, row.key_end);
      k_.loop(0, frame_.depth(), run_length, [&](const Value& column) {
        const Value run = cast(frame_.queries().load_vector(row.query_start + cast(column, i64), run_length), f32);
        for (int at = 0; at < run_length; ++at) queries_.set(top, column + at, in_strip, extract(run, at));
      });
    });
    k_.loop(0, frame_.depth(), 1, [&](const Value& column) { sums_.set(top, column, zeros_); });
    peaks_.store_vector(top, zeros_ + hidden);
    totals_.store_vector(top, zeros_);
  }

  /// As [keys, depth]. The last key is repeated to fill the products' registers.
  void load_block(const Value& first_key) const {
    const Value count = min(frame_.key_end() - first_key + (sums_at_once - 1), tiling_.keys);
    k_.loop(0, count, 1, [&](const Value& step) {
      const Value key = min(first_key + step, frame_.key_end() - 1);
      const Value key_start = frame_.start_of(frame_.keys(), key), value_start = frame_.start_of(frame_.values(), key);
      k_.loop(0, frame_.depth(), run_length, [&](const Value& column) {
        const auto copy = [&](const Heads& from, const Value& start, const Memory& to) {
          const Value run = from.memory.load_vector(start + cast(column, i64), run_length);
          to.store_vector(step * frame_.depth() + column, cast(run, f32));
        };
        copy(frame_.keys(), key_start, keys_);
        copy(frame_.values(), value_start, values_);
      });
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

  void attend(const Value& top, const Value& first_key, const Value& keys) const {
    const Value& depth = frame_.depth();
    k_.loop(0, keys, sums_at_once, [&](const Value& key) {
      const auto element = [&](int next, const Value& column, int more) {
        return keys_.load((key + next) * depth + column + more);
      };
      const auto query = [&](const Value& column, int more) { return queries_.get(top, column, more); };
      for (int next = 0; const Variable& products : multiply(sums_at_once, depth, unrolled_, element, query))
        scores_.set(top, key + next++, frame_.scaled(products.get()));
    });
    k_.when(frame_.needs_mask(first_key), [&] { mask(top, first_key, keys); });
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

  void mask(const Value& top, const Value& first_key, const Value& keys) const {
    if (form_.mask != MaskKind::none) apply_given_mask(top, first_key, keys);
    const Value seen = key_ends_.load_vector(top, strip_) - first_key;
    k_.loop(0, keys, 1,
            [&](const Value& key) { scores_.set(top, key, select(key < seen, scores_.get(top, key), hidden)); });
  }

  /// A mask for padding is the same in all rows, and then takes whole lines.
  void apply_given_mask(const Value& top, const Value& first_key, const Value& keys) const {
    const Row last = frame_.row(top + (strip_ - 1));
    const Variable is_shared = k_.variable(k_.constant(boolean, true));
    k_.loop(top, top + strip_, 1,
            [&](const Value& row) { is_shared.set(is_shared && frame_.row(row).mask_start == last.mask_start); });
    const auto by_lines = [&] {
      k_.loop(0, keys, 1, [&](const Value& key) {
        scores_.set(top, key, frame_.masked(last, first_key + key, 0, scores_.get(top, key)));
      });
    };
    k_.when(is_shared, by_lines, [&] {
      k_.loop(0, strip_, 1, [&](const Value& in_strip) {
        const Row row = frame_.row(top + in_strip);
        k_.loop(0, keys, 1, [&](const Value& key) {
          scores_.set(top, key, in_strip, frame_.masked(row, first_key + key, 0, scores_.get(top, key, in_strip)));
        });
      });
    });
  }

  /// Turns the scores into weights, and gives the factors for the earlier sums.
  [[nodiscard]] Value weigh(const Value& top, const Value& keys) const {
    const Value before = peaks_.load_vector(top, strip_);
    const Variable peak = k_.variable(before), total = k_.variable(zeros_);
    // Cheaper than `max`. A NaN that it passes over still becomes a weight of NaN.
    k_.loop(0, keys, 1, [&](const Value& key) {
      const Value scores = scores_.get(top, key);
      peak.set(select(scores > peak, scores, peak));
    });
    const Value after = peak.get();
    k_.loop(0, keys, 1, [&](const Value& key) {
      const Value weights = frame_.weight(scores_.get(top, key), after);
      scores_.set(top, key, weights);
      total.set(total + weights);
    });
    Value factors = frame_.weight(before, after);
    peaks_.store_vector(top, after);
    totals_.store_vector(top, fma(totals_.load_vector(top, strip_), factors, total));
    return factors;
  }

  void store(const Value& top) const {
    k_.loop(0, strip_, 1, [&](const Value& in_strip) {
      const Row row = frame_.row(top + in_strip);
      const Value peak = peaks_.load(top + in_strip), total = totals_.load(top + in_strip);
      k_.loop(0, frame_.depth(), run_length, [&](const Value& column) {
        const Value run = vector_of(run_length, [&](int at) { return sums_.get(top, column + at, in_strip); });
        frame_.store(row, {{column, run}}, peak, total);
      });
    });
  }

  Builder& k_;
  Form form_;
  Tiling tiling_;
  int strip_;
  int unrolled_;  // Of narrow registers, a strip leaves none for a second step.
  Frame frame_;
  Lines queries_, sums_, scores_;
  Memory peaks_, totals_, key_ends_, keys_, values_;
  Value zeros_;
};

std::optional<Tiling> choose_tiling(const Target& target, const Form& /*form*/, const Problem& problem) {
  // Wider strips read each key half as often, which counts where the keys do not stay in the first cache.
  const int rows = crowds_first_cache(target) && problem.rows() >= 512 ? 256 : 128;
  const Tiling tiling = {1, rows, 16 * sums_at_once, widest_head};
  const bool suits = strip_rows(target, tiling) > 0 && WideKernel::bytes(tiling) <= target.shared_bytes;
  return suits ? std::optional(tiling) : std::nullopt;
}

void record(Builder& k, const Target& target, const Form& form, const Tiling& tiling) {
  WideKernel(k, target, form, tiling).record();
}

}  // namespace

const Schedule wide_schedule = {"wide", choose_tiling, record};

}  // namespace giz::tensor::attention
