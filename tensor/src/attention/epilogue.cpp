#include "tensor/src/attention/epilogue.hpp"

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

int length_of_runs(const RowSums& own) { return own.sums.elements() / static_cast<int>(own.offsets.size()); }

Value product_with_query(const QueryTile& tile, const Row& row, const tiles::KeyPlace& place) {
  const Parameters& p = tile.parameters();
  const Value query_start = tile.start_of(p.q, row), key_start = tile.start_of(p.layout.keys, place);
  const Variable product = p.k.variable(0.0F);
  p.k.loop(0, p.q.depth, run_length, [&](const Value& column) {
    const Value query = p.q.load(query_start, column, run_length, place.present);
    const Value more = folded(query * p.layout.keys.load(key_start, column, run_length, place.present), operator+);
    product.set(product + more);
  });
  return product.get();
}

/// The same sums by one thread, which reads no value that is hidden.
Value sums_of_seen_values(const QueryTile& tile, const RowSums& own) {
  const Parameters& p = tile.parameters();
  Builder& k = p.k;
  const tiles::OnlineSoftmax softmax = tile.softmax(1);
  const Variable sums = k.variable(splat(k.constant(f32, 0), own.sums.elements()));
  k.loop(tile.walk().first(), own.row.keys.end, 1, [&](const Value& key) {
    const tiles::KeyPlace place = tile.locate(key);
    const Value score = tile.scores(own.row, {key}, product_with_query(tile, own.row, place));
    k.when(score != hidden_score, [&] {
      const Value factor = softmax.raise(score), weight = softmax.weights(score);
      const tiles::Heads& heads = p.layout.values;
      const Value column = tile.work().first_column + own.column, first = tile.start_of(heads, place) + widened(column);
      const Value columns = select(place.present, heads.depth - column, 0);
      const Value values = vector_of(static_cast<int>(own.offsets.size()), [&](int run) {
        const Value inside = columns > own.offsets[run];
        return cast(heads.memory.load_vector(first + own.offsets[run], length_of_runs(own), inside, 0), f32);
      });
      sums.set(fma(values, weight, sums * factor));
      softmax.add(weight);
    });
  });
  const Value total = softmax.totals();
  return sums * select(total == 0, 0, own.total * (p.variant.fast ? fast_reciprocal(total) : 1 / total));
}

/// Whether a hidden value may have put NaN in the sums. Where the total is NaN too, a score did.
Value is_spoiled(const QueryTile& tile, const RowSums& own) {
  const Parameters& p = tile.parameters();
  Value all = extract(own.sums, 0);
  for (int at = 1; at < own.sums.elements(); ++at) all = all + extract(own.sums, at);
  const Value has_nan = all != all, spoiled = has_nan & (own.total >= 0) & own.row.inside;  // NOLINT(misc-redundant-*)
  const bool hides_always = p.variant.has_score_inputs() || p.variant.queries != Extent::whole ||
                            (p.tiling.tma_loads && p.variant.keys != Extent::whole);
  return hides_always ? spoiled : spoiled & p.visibility.causal;
}

/// A row's softmax with the sink in it.
class RowEnd {
 public:
  RowEnd(const QueryTile& tile, const RowSums& own)
      : p_(tile.parameters()), peak_(own.peak * p_.score.unit(p_.k)), total_(own.total) {
    if (p_.variant.sink_dtype) add_sink(tile, own.row);
    if (!p_.variant.has_value_scales) return;
    const Value scale = p_.value_scales.at(tile.work().key_head);
    factor_ = factor_ ? *factor_ * scale : scale;
  }

  [[nodiscard]] Value results(const Value& sums) const {
    const Value sees_nothing = total_ == 0;
    if (!p_.variant.fast) return cast(select(sees_nothing, 0, scaled(sums) / total_), p_.variant.dtype);
    return cast(sums * scaled(select(sees_nothing, 0, fast_reciprocal(total_))), p_.variant.dtype);
  }
  // For a record.
  [[nodiscard]] Value scaled(const Value& sums) const { return factor_ ? sums * *factor_ : sums; }
  [[nodiscard]] Value summary() const { return pack({peak_, total_}); }

 private:
  void add_sink(const QueryTile& tile, const Row& row) {
    Value sink = p_.sinks.at(row.head);
    if (!p_.tiling.is_persistent()) sink = select(tile.work().split == 0, sink, hidden_score);
    const tiles::ScoreMod unchanged = {.scale = Value(), .fast = p_.variant.fast};
    const tiles::OnlineSoftmax softmax(p_.k, 1, unchanged.rate(p_.k));
    softmax.resume(peak_, total_);
    factor_ = softmax.raise(sink);
    softmax.add(softmax.weights(sink));
    peak_ = softmax.peaks();
    total_ = softmax.totals();
  }

  const Parameters& p_;
  /// The peak is a score as the caller knows them, whatever the mainloop's were in.
  Value peak_, total_;
  std::optional<Value> factor_;
};

/// Calls `take(row, end, sums)` for each row, and again for those that must be mended. By then the first sums no longer
/// take registers.
void end_rows(const QueryTile& tile, List<RowSums> rows,
              const std::function<void(std::size_t, const RowEnd&, const Value&)>& take) {
  std::vector<Value> spoiled;
  for (const RowSums& own : rows) {
    take(spoiled.size(), RowEnd(tile, own), own.sums);
    spoiled.push_back(is_spoiled(tile, own));
  }
  for (std::size_t at = 0; at < rows.size(); ++at) {
    tile.parameters().k.when(spoiled[at], [&] {
      const Value sums = sums_of_seen_values(tile, rows[at]);
      take(at, RowEnd(tile, rows[at]), sums);
    });
  }
}

Value run_of(const RowSums& own, const Value& sums, std::size_t run) {
  return extract(sums, static_cast<int>(run) * length_of_runs(own), length_of_runs(own));
}

/// Stores `finish(run)` for each run of a row that starts at `start`.
void store_runs(const QueryTile& tile, const RowSums& own, const Value& sums, const Memory& memory, const Value& start,
                const std::function<Value(const Value&)>& finish) {
  const Value column = tile.work().first_column + own.column, first = start + widened(column);
  const Value columns = select(own.row.inside, tile.parameters().output.depth - column, 0);
  for (std::size_t run = 0; run < own.offsets.size(); ++run) {
    const Value place = first + own.offsets[run], finished = finish(run_of(own, sums, run));
    memory.store_vector(place, finished, columns > own.offsets[run]);
  }
}

void store_record(const QueryTile& tile, const RowSums& own, const RowEnd& end, const Value& sums) {
  const Parameters& p = tile.parameters();
  const tiles::Sequence& queries = tile.queries();
  // Keys are split only for few rows, so i32 reaches all records.
  const Value token = queries.outer * p.queries.capacity + (queries.first + own.row.query);
  const Value record = (token * p.heads.size() + own.row.head) * p.splits.size() + tile.work().split;
  const Value start = widened(record * (p.output.depth + record_tail));
  store_runs(tile, own, sums, p.records, start, [&](const Value& run) { return end.scaled(run); });
  const Value is_first = tile.work().first_column + own.column == 0;
  p.records.store_vector(start + widened(p.output.depth), end.summary(), own.row.inside & is_first);
}

}  // namespace

void finish_rows(const QueryTile& tile, List<RowSums> rows, const StoreRun& store) {
  end_rows(tile, rows, [&](std::size_t at, const RowEnd& end, const Value& sums) {
    for (std::size_t run = 0; run < rows[at].offsets.size(); ++run)
      store(at, run, end.results(run_of(rows[at], sums, run)));
  });
}

void store_rows(const QueryTile& tile, List<RowSums> rows) {
  const Parameters& p = tile.parameters();
  end_rows(tile, rows, [&](std::size_t at, const RowEnd& end, const Value& sums) {
    const auto store_results = [&] {
      store_runs(tile, rows[at], sums, p.output.memory, tile.start_of(p.output, rows[at].row),
                 [&](const Value& run) { return end.results(run); });
    };
    if (p.tiling.is_persistent()) return store_results();
    p.k.when(p.splits.size() == 1, store_results, [&] { store_record(tile, rows[at], end, sums); });
  });
}

}  // namespace giz::tensor::attention
