// Attention on one thread with wide vectors, for more than a few rows.
//
// The tile's rows lie across the vector, so the softmax never adds across lanes, and both products are single elements
// of the keys or values times whole vectors. The size of a head is only the bound of some loops.
#include "tensor/src/attention/frame.hpp"
#include "tensor/src/kernels/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// The vectors of sums that a product keeps in registers.
constexpr int sums_at_once = 4;

class WideKernel {
 public:
  WideKernel(Builder& k, const Form& form, const Tiling& tiling)
      : k_(k),
        tiling_(tiling),
        frame_(k, form, tiling),
        queries_(k.shared(f32, tiling.width * tiling.rows)),
        sums_(k.shared(f32, tiling.width * tiling.rows)),
        scores_(k.shared(f32, tiling.keys * tiling.rows)),
        block_(k.shared(f32, tiling.keys * tiling.width)),
        softmax_(k, frame_, tiling.rows),
        zeros_(splat(k.constant(f32, 0), tiling.rows)) {}

  [[nodiscard]] static std::int64_t bytes(const Tiling& tiling) {
    return size_of(f32) * ((2 * tiling.width + tiling.keys) * tiling.rows + tiling.keys * tiling.width);
  }

  void record() const {
    const Value &depth = frame_.depth(), one = k_.constant(i32, 1), keys = k_.constant(i32, tiling_.keys);
    load_queries();
    k_.loop(0, depth, 1, [&](const Value& column) { set_line(sums_, column, zeros_); });
    k_.loop(frame_.key_begin(), frame_.key_end(), tiling_.keys, [&](const Value& first_key) {
      load_block(frame_.keys(), first_key);
      multiply(queries_, {keys, depth}, {depth, one},
               [&](const Value& key, const Value& products) { set_line(scores_, key, frame_.scaled(products)); });
      k_.when(frame_.needs_mask(first_key), [&] { mask(first_key); });
      const Value factors = weigh();
      load_block(frame_.values(), first_key);
      multiply(scores_, {depth, one}, {keys, depth}, [&](const Value& column, const Value& added) {
        set_line(sums_, column, fma(line(sums_, column), factors, added));
      });
    });
    store();
  }

 private:
  /// One of the two axes of `block_`.
  struct BlockAxis {
    Value size, stride;
  };

  // Queries, sums and scores are lines of one element for each row.
  [[nodiscard]] Value line(const Memory& lines, const Value& which) const {
    return lines.load_vector(which * tiling_.rows, tiling_.rows);
  }
  void set_line(const Memory& lines, const Value& which, const Value& value) const {
    lines.store_vector(which * tiling_.rows, value);
  }

  void load_queries() const {
    k_.loop(0, tiling_.rows, 1, [&](const Value& in_tile) {
      const Value start = frame_.row(in_tile).query_start;
      k_.loop(0, frame_.depth(), 1, [&](const Value& column) {
        const Value element = cast(frame_.queries().load(start + cast(column, i64)), f32);
        queries_.store(column * tiling_.rows + in_tile, element);
      });
    });
  }

  /// As [keys, depth], with zeros for keys past the end.
  void load_block(const Heads& heads, const Value& first_key) const {
    k_.loop(0, tiling_.keys, 1, [&](const Value& step) {
      const Value key = first_key + step, start = frame_.start_of(heads, key), present = key < frame_.key_end();
      k_.loop(0, frame_.depth(), run_length, [&](const Value& column) {
        const Value run = cast(heads.memory.load_vector(start + cast(column, i64), run_length, present, 0), f32);
        block_.store_vector(step * frame_.depth() + column, run);
      });
    });
  }

  /// Hands `finish`, for each place along `outer`, the sum along `inner` of the block's element times that line.
  template <class F>
  void multiply(const Memory& lines, const BlockAxis& outer, const BlockAxis& inner, F finish) const {
    k_.loop(0, outer.size, sums_at_once, [&](const Value& first) {
      std::vector<Variable> sums;
      while (sums.size() < sums_at_once) sums.push_back(k_.variable(zeros_));
      k_.loop(0, inner.size, 1, [&](const Value& at) {
        const Value factors = line(lines, at), along = at * inner.stride;
        for (int next = 0; const Variable& sum : sums) {
          const Value element = block_.load((first + next++) * outer.stride + along);
          sum.set(fma(element, factors, sum));
        }
      });
      for (int next = 0; const Variable& sum : sums) {
        const Value place = first + next++;
        finish(place, sum.get());
      }
    });
  }

  void mask(const Value& first_key) const {
    k_.loop(0, tiling_.rows, 1, [&](const Value& in_tile) {
      const Row row = frame_.row(in_tile);
      k_.loop(0, tiling_.keys, 1, [&](const Value& step) {
        const Value at = step * tiling_.rows + in_tile, key = first_key + step;
        scores_.store(at, frame_.masked(row, key, 0, scores_.load(at)));
      });
    });
  }

  /// Turns the scores into weights, and gives the factors for the earlier sums.
  [[nodiscard]] Value weigh() const {
    const Variable greatest = k_.variable(softmax_.peak()), total = k_.variable(zeros_);
    k_.loop(0, tiling_.keys, 1, [&](const Value& key) {
      const Value scores = line(scores_, key);
      greatest.set(max(greatest, scores));
    });
    Value factors = softmax_.raise(greatest.get());
    k_.loop(0, tiling_.keys, 1, [&](const Value& key) {
      const Value weights = softmax_.weights(line(scores_, key));
      set_line(scores_, key, weights);
      total.set(total + weights);
    });
    softmax_.add(total.get());
    return factors;
  }

  void store() const {
    // The scores are done with, and memory lets a loop pick one row's element.
    scores_.store_vector(0, softmax_.peak());
    scores_.store_vector(tiling_.rows, softmax_.total());
    k_.loop(0, tiling_.rows, 1, [&](const Value& in_tile) {
      const Row row = frame_.row(in_tile);
      const Value peak = scores_.load(in_tile), total = scores_.load(in_tile + tiling_.rows);
      k_.loop(0, frame_.depth(), run_length, [&](const Value& column) {
        const Value first = column * tiling_.rows + in_tile;
        const Value run = vector_of(run_length, [&](int at) { return sums_.load(first + at * tiling_.rows); });
        frame_.store(row, {{column, run}}, peak, total);
      });
    });
  }

  Builder& k_;
  Tiling tiling_;
  Frame frame_;
  Memory queries_, sums_, scores_, block_;
  RunningSoftmax softmax_;
  Value zeros_;
};

std::optional<Tiling> choose_tiling(const Target& target, const Form& /*form*/, std::int64_t rows, int /*depth*/) {
  constexpr int keys = 32;
  // Half of the registers hold sums.
  const int tile_rows = target.vector_bytes / 4 * (target.vector_registers / 2 / sums_at_once);
  const Tiling tiling = {1, tile_rows, keys, widest_head};
  const bool suits = tile_rows > 0 && rows > tile_rows / 4 && WideKernel::bytes(tiling) <= target.shared_bytes;
  return suits ? std::optional(tiling) : std::nullopt;
}

void record(Builder& k, const Target& /*target*/, const Form& form, const Tiling& tiling) {
  WideKernel(k, form, tiling).record();
}

}  // namespace

const Schedule wide_schedule = {"wide", choose_tiling, record};

}  // namespace giz::tensor::attention
