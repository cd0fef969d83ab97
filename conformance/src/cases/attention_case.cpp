#include "conformance/src/cases/attention_case.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/reference/attention.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance::attention {
namespace {

using enum DType;

constexpr std::int64_t document_length = 90, stripe_length = 150, farthest = 20;

/// The host keeps q, k and v dense, as [B, H, L, D], whichever way the device has them.
class Scene {
 public:
  Scene(Trial& trial, const Case& c)
      : trial_(trial),
        gpu_(trial.gpu()),
        c_(c),
        n_(c.sizes),
        with_(c.with),
        // Scores that spread over several units make a few keys matter, so that a missed one shows.
        q_(trial.random().uniform(c.dtype, n_.of_queries().elements(), -6, 6)),
        k_(trial.random().uniform(with_.cache.value_or(c.dtype), n_.of_keys().elements())),
        v_(trial.random().uniform(k_.dtype(), n_.of_values().elements())),
        added_(static_cast<std::size_t>(n_.of_scores().elements())),
        options_{.scale = with_.scale, .causal = with_.causal, .window = with_.window, .soft_cap = with_.soft_cap} {
    add_mask();
    add_blocks();
    add_score();
    add_numbers_of_heads();
    spoil_what_is_hidden();
    if (with_.not_finite) spoil_what_is_seen();
  }

  [[nodiscard]] Array run() {
    add_extents();
    const Array q = on_device(q_, n_.of_queries(), with_.ragged_queries ? &with_.query_lengths : nullptr);
    const auto cached = [&](const Data& data, const Shape& shape) {
      return with_.page_size > 0 ? in_pages(data, shape)
                                 : on_device(data, shape, with_.ragged_keys ? &with_.lengths : nullptr);
    };
    const Array k = cached(k_, n_.of_keys());
    return sdpa(q, k, cached(v_, n_.of_values()), options_);
  }

  /// In the result's own shape.
  [[nodiscard]] std::vector<double> expected() const {
    const std::vector<double> q = q_.numbers(), k = scaled(k_, key_scales_), v = scaled(v_, value_scales_);
    const double scale = with_.scale ? static_cast<double>(*with_.scale) : 1 / std::sqrt(static_cast<double>(n_.depth));
    std::vector<double> want((with_.ragged_queries ? 1 : n_.batches) * n_.heads * n_.queries * n_.value_depth);
    for (std::int64_t row = 0; row < n_.batches * n_.heads * n_.queries; ++row) {
      const std::int64_t query = row % n_.queries, head = row / n_.queries % n_.heads,
                         batch = row / n_.queries / n_.heads;
      if (query >= queries_of(batch)) continue;
      const std::int64_t first = row / n_.queries / (n_.heads / n_.key_heads) * n_.keys;
      const RowOptions options = {static_cast<std::size_t>(n_.value_depth),
                                  [&](double score, std::int64_t key) { return changed(score, head, query, key); },
                                  with_.sinks ? sinks_.number(head) : -HUGE_VAL};
      const std::vector<double> result =
          attend(std::span(q).subspan(row * n_.depth, n_.depth), std::span(k).subspan(first * n_.depth),
                 std::span(v).subspan(first * n_.value_depth), added_to_row(row), scale, options);
      const std::int64_t place =
          with_.ragged_queries ? head * n_.queries + start_of(with_.query_lengths, batch) + query : row;
      std::ranges::copy(result, want.begin() + place * n_.value_depth);
    }
    return want;
  }

 private:
  [[nodiscard]] std::int64_t queries_of(std::int64_t batch) const {
    return with_.query_lengths.empty() ? n_.queries : with_.query_lengths[batch];
  }
  [[nodiscard]] std::int64_t keys_of(std::int64_t batch) const {
    return with_.lengths.empty() ? n_.keys : with_.lengths[batch];
  }
  [[nodiscard]] static std::int32_t start_of(const std::vector<std::int32_t>& lengths, std::int64_t batch) {
    return std::accumulate(lengths.begin(), lengths.begin() + batch, 0);
  }
  /// The first key that a query sees, and the end of them, but for the masks.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> range_of(std::int64_t batch, std::int64_t query) const {
    const std::int64_t end = keys_of(batch) - (with_.causal || with_.window ? queries_of(batch) - 1 - query : 0);
    return {with_.window ? end - *with_.window : 0, end};
  }
  [[nodiscard]] std::vector<double> added_to_row(std::int64_t row) const {
    const auto [begin, end] = range_of(row / n_.queries / n_.heads, row % n_.queries);
    std::vector<double> added(static_cast<std::size_t>(std::max<std::int64_t>(end, 0)), -HUGE_VAL);
    for (std::int64_t key = std::max<std::int64_t>(begin, 0); key < end; ++key)
      added[key] = added_[row * n_.keys + key];
    return added;
  }

  void hide_unless(const Data& seen) {
    for (std::int64_t at = 0; at < seen.size(); ++at)
      if (seen.bits(at) == 0) added_[at] = -HUGE_VAL;
  }

  void add_mask() {
    if (with_.mask == Mask::none) return;
    const Shape shape = with_.mask == Mask::padding   ? Shape{n_.batches, 1, 1, n_.keys}
                        : with_.mask == Mask::boolean ? Shape{n_.keys, n_.queries}
                                                      : Shape{n_.heads, n_.queries, n_.keys};
    Data entries = with_.mask == Mask::added ? trial_.random().uniform(c_.dtype, shape.elements(), -4, 4)
                                             : trial_.random().bits(boolean, shape.elements());
    for (std::int64_t at = 0; at < entries.size(); ++at) {
      if (with_.mask == Mask::added && (at % 3 == 0 || at % n_.keys / 128 == 1)) entries.set_number(at, -HUGE_VAL);
      if (with_.mask == Mask::boolean && at % n_.queries == 1) entries.set_number(at, 0);
      if (with_.mask == Mask::padding && at % n_.keys >= 160) entries.set_number(at, 1);
    }
    const TrackedView stored(gpu_, entries, shape);
    const TrackedView mask = with_.mask == Mask::boolean ? stored.transpose({1, 0}) : stored;
    options_.mask = mask.array();
    const Data of_scores = mask.broadcast_to(n_.of_scores()).elements();
    if (with_.mask != Mask::added) return hide_unless(of_scores);
    added_ = of_scores.numbers();
  }

  void add_blocks() {
    if (with_.blocks == Blocks::none) return;
    Data documents(i32, std::max(n_.queries, n_.keys)), seen(boolean, n_.of_scores().elements());
    for (std::int64_t at = 0; at < documents.size(); ++at) documents.set_bits(at, at / document_length);
    for (std::int64_t at = 0; at < seen.size(); ++at) {
      const std::int64_t key = at % n_.keys, query = at / n_.keys % n_.queries,
                         head = at / n_.keys / n_.queries % n_.heads;
      const std::int64_t batch = at / n_.keys / n_.queries / n_.heads;
      const bool in_document = documents.number(query) + static_cast<double>(batch) == documents.number(key);
      seen.set_bits(at,
                    (with_.blocks == Blocks::documents ? in_document : (key / stripe_length + head) % 3 == 0) ? 1 : 0);
    }
    hide_unless(seen);
    const Fused same_document = fuse([](Array batch, Array /*head*/, Array query, Array key, Array table) {
      return (lookup(table, {query}) + batch).equal(lookup(table, {key}));
    });
    options_.blocks = with_.blocks == Blocks::stripes ? BlockMask::from(to_array(gpu_, seen, n_.of_scores()))
                                                      : BlockMask::from(gpu_, {n_.batches, 1, n_.queries, n_.keys},
                                                                        same_document, {to_array(gpu_, documents)});
  }

  void add_score() {
    if (with_.score == Score::alibi) {
      table_ = trial_.random().uniform(f32, n_.heads, 0, 0.05);
      options_.score_with = {to_array(gpu_, table_)};
      options_.score = fuse([](Array score, Array /*batch*/, Array head, Array query, Array key, Array slopes) {
        return score - lookup(slopes, {head}) * (query - key).abs().cast(f32);
      });
    } else if (with_.score == Score::table) {
      table_ = trial_.random().uniform(c_.dtype, n_.heads * (2 * farthest + 1), -3, 3);
      options_.score_with = {to_array(gpu_, table_, {n_.heads, 2 * farthest + 1}),
                             Array::full(gpu_, i32, {}, farthest)};
      options_.score =
          fuse([](Array score, Array /*batch*/, Array head, Array query, Array key, Array table, Array middle) {
            return score * 0.5 + lookup(table, {head, key - query + middle}).cast(f32);
          });
    }
  }

  [[nodiscard]] double changed(double score, std::int64_t head, std::int64_t query, std::int64_t key) const {
    if (const double cap = with_.soft_cap.value_or(0); cap != 0) score = cap * std::tanh(score / cap);
    if (with_.score == Score::alibi) return score - table_.number(head) * static_cast<double>(std::abs(query - key));
    if (with_.score == Score::none) return score;
    return score / 2 +
           table_.number(head * (2 * farthest + 1) + farthest + std::clamp(key - query, -farthest, farthest));
  }

  void add_numbers_of_heads() {
    if (with_.sinks) options_.sinks = to_array(gpu_, sinks_ = trial_.random().uniform(c_.dtype, n_.heads, -2, 8));
    if (!with_.cache) return;
    options_.key_scales = to_array(gpu_, key_scales_ = trial_.random().uniform(f32, n_.key_heads, 0.5, 1));
    options_.value_scales = to_array(gpu_, value_scales_ = trial_.random().uniform(f32, n_.key_heads, 0.5, 1));
  }

  [[nodiscard]] std::vector<double> scaled(const Data& cache, const Data& scales) const {
    std::vector<double> numbers = cache.numbers();
    for (std::int64_t at = 0; at < cache.size() && with_.cache; ++at)
      numbers[at] *= scales.number(at / (cache.size() / n_.batches / n_.key_heads) % n_.key_heads);
    return numbers;
  }

  /// Padding is all NaN. Elsewhere one column is, since mending a row must not hide what the mainloop gave the others.
  void spoil_what_is_hidden() {
    const auto spoil = [](Data& data, std::int64_t first, std::int64_t count) {
      for (std::int64_t at = first; at < first + count; ++at) data.set_number(at, NAN);
    };
    std::vector<bool> is_seen(static_cast<std::size_t>(n_.batches * n_.key_heads * n_.keys));
    for (std::int64_t row = 0; row < n_.batches * n_.heads * n_.queries; ++row) {
      if (row % n_.queries >= queries_of(row / n_.queries / n_.heads)) {
        spoil(q_, row * n_.depth, n_.depth);
        continue;
      }
      for (std::int64_t key = row / n_.queries / (n_.heads / n_.key_heads) * n_.keys;
           const double added : added_to_row(row))
        if (const std::int64_t own = key++; added != -HUGE_VAL) is_seen[own] = true;
    }
    for (std::int64_t key = 0; key < std::ssize(is_seen); ++key) {
      if (is_seen[key]) continue;
      const bool is_padding = key % n_.keys >= keys_of(key / n_.keys / n_.key_heads);
      spoil(k_, key * n_.depth, is_padding ? n_.depth : 1);
      spoil(v_, key * n_.value_depth + (is_padding ? 0 : n_.value_depth / 2), is_padding ? n_.value_depth : 1);
    }
    // Only the last query sees the last value.
    if (with_.causal && keys_of(0) > 0) spoil(v_, (keys_of(0) - 1) * n_.value_depth + 1, 1);
  }

  void spoil_what_is_seen() {
    q_.set_number(2 * n_.depth, NAN);
    k_.set_number(5 * n_.depth + 1, HUGE_VAL);
    // Its key is zeros, so that its weight is never so small that it rounds to 0.
    for (std::int64_t column = 0; column < n_.depth; ++column) k_.set_number(7 * n_.depth + column, 0);
    v_.set_number(7 * n_.value_depth + 3, -HUGE_VAL);
  }

  void add_extents() {
    const auto add = [&](const std::vector<std::int32_t>& lengths, bool is_ragged, auto& as_lengths, auto& as_offsets) {
      std::vector<std::int32_t> offsets(lengths.size() + 1);
      std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
      if (!lengths.empty())
        (is_ragged ? as_offsets : as_lengths) = Tensor::from_ints(is_ragged ? offsets : lengths).on(gpu_);
    };
    add(with_.lengths, with_.ragged_keys, options_.key_lengths, options_.key_offsets);
    add(with_.query_lengths, with_.ragged_queries, options_.query_lengths, options_.query_offsets);
    if (with_.page_size == 0) return;
    const std::int64_t most = n_.keys / with_.page_size;
    std::vector<std::int32_t> entries(static_cast<std::size_t>(n_.batches * most));
    for (std::int64_t at = 0; at < std::ssize(entries); ++at) {
      const std::int64_t batch = at / most, first = at % most * with_.page_size;
      const bool is_needed = first < keys_of(batch) && first + with_.page_size > range_of(batch, 0).first;
      entries[at] = is_needed ? static_cast<std::int32_t>(page_of(batch, first)) : -1;
    }
    options_.pages = Tensor::from_ints(entries).reshape({n_.batches, most}).on(gpu_);
  }

  /// The batches take turns, from the last page down.
  [[nodiscard]] std::int64_t page_of(std::int64_t batch, std::int64_t key) const {
    return n_.batches * (n_.keys / with_.page_size - key / with_.page_size) - 1 - batch;
  }

  /// Moves each row of `data` to `place(batch, position)` in an array of `shape`, whose other elements are NaN.
  [[nodiscard]] Array rearranged(const Data& data, const Shape& from, const Shape& shape, const auto& place) const {
    Data moved(data.dtype(), shape.elements());
    for (std::int64_t at = 0; at < moved.size(); ++at) moved.set_number(at, NAN);
    for (std::int64_t row = 0; row < from[0] * from[1] * from[2]; ++row) {
      const auto [outer, position] = place(row / from[2] / from[1], row % from[2]);
      const std::int64_t target = (outer * shape[1] + row / from[2] % from[1]) * shape[2] + position;
      for (std::int64_t column = 0; position >= 0 && column < from[3]; ++column)
        moved.set_bits(target * from[3] + column, data.bits(row * from[3] + column));
    }
    return laid_out(moved, shape);
  }
  [[nodiscard]] Array in_pages(const Data& data, const Shape& shape) const {
    return rearranged(
        data, shape, {n_.batches * n_.keys / with_.page_size, shape[1], with_.page_size, shape[3]},
        [&](std::int64_t batch, std::int64_t key) { return std::pair(page_of(batch, key), key % with_.page_size); });
  }
  [[nodiscard]] Array on_device(const Data& data, const Shape& shape, const std::vector<std::int32_t>* ragged) const {
    if (ragged == nullptr) return laid_out(data, shape);
    return rearranged(data, shape, {1, shape[1], shape[2], shape[3]}, [&](std::int64_t batch, std::int64_t position) {
      return std::pair(0, position < (*ragged)[batch] ? start_of(*ragged, batch) + position : -1);
    });
  }
  [[nodiscard]] Array laid_out(const Data& data, const Shape& shape) const {
    Array dense = to_array(gpu_, data, shape);
    if (with_.layout == Layout::dense) return dense;
    const auto nans = [&](const Shape& whole) { return Array::full(gpu_, data.dtype(), whole, NAN); };
    Array view =
        with_.layout == Layout::cache
            ? nans({shape[0], shape[2] + 5, shape[1], shape[3]}).slice({}, {shape[0], shape[2]}).transpose({0, 2, 1, 3})
            : nans({shape[0], shape[1], shape[2], shape[3] + 1}).slice({0, 0, 0, 1}, {});
    view.assign(dense);
    return view;
  }

  Trial& trial_;
  const Gpu& gpu_;
  const Case& c_;
  const Sizes& n_;
  const Variation& with_;
  Data q_, k_, v_, table_, sinks_, key_scales_, value_scales_;
  /// What the masks add to every score.
  std::vector<double> added_;
  Attention options_;
};

int count_further_arrays(const Variation& with) {
  const bool has[] = {with.mask != Mask::none,     !with.lengths.empty(),
                      !with.query_lengths.empty(), with.page_size > 0,
                      with.cache.has_value(),      with.cache.has_value(),
                      with.blocks != Blocks::none, with.score != Score::none,
                      with.score == Score::table,  with.sinks};
  return static_cast<int>(std::ranges::count(has, true));
}

}  // namespace

void check(Trial& trial, const Case& c) {
  // q, k, v, the output, its records and the faults.
  trial.need(trial.target().max_buffers >= 6 + count_further_arrays(c.with), "more buffers in a kernel");
  Scene scene(trial, c);
  trial.gpu().set_exact(c.with.exact);
  const Array result = scene.run();
  const Sizes& n = c.sizes;
  trial.expect(result.shape() == Shape{c.with.ragged_queries ? 1 : n.batches, n.heads, n.queries, n.value_depth} &&
                   result.transpose({0, 2, 1, 3}).dense(),
               "the result has q's shape but for D, and lies by tokens");
  Tolerance tolerance = attention_tolerance(c.dtype, c.with.exact);
  // The hardware's tanh is off by up to 2^-11 of a score.
  if (c.with.soft_cap && c.dtype != f32) tolerance.absolute += *c.with.soft_cap * 0x1p-11;
  const std::vector<double> expected = trial.dry() ? std::vector<double>() : scene.expected();
  trial.expect_close("the result", result.to_tensor(), expected, tolerance);
  if (c.with.mask != Mask::added) return;
  // Unless a choice is forced, a GPU skips a bias's hidden blocks only in large problems.
  const Data skipping = trial.with_every_candidate([&] { return Data(scene.run().to_tensor()); });
  trial.expect_close("the result with hidden blocks skipped", skipping, expected, tolerance);
}

Case draw_case(int seed) {
  Random random(formatted("attention {}", seed));
  const auto below = [&](std::int64_t count) { return static_cast<std::int64_t>(random.next() % count); };
  const auto one_of = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  };
  const auto now_and_then = [&] { return below(3) == 0; };
  Case c = {formatted("seed_{}", seed), Level::full, one_of({f16, bf16, bf16, f32}), {}};
  Variation& with = c.with;
  with = {.causal = below(2) == 0,
          .mask = now_and_then() ? one_of({Mask::padding, Mask::boolean, Mask::added}) : Mask::none,
          .page_size = now_and_then() ? one_of({5, 16, 64}) : 0,
          .layout = one_of({Layout::dense, Layout::cache}),
          .blocks = now_and_then() ? one_of({Blocks::documents, Blocks::stripes}) : Blocks::none,
          .score = now_and_then() ? one_of({Score::alibi, Score::table}) : Score::none,
          .sinks = now_and_then()};
  if (now_and_then()) with.cache = one_of({f8_e4m3, f8_e5m2});
  if (now_and_then()) with.window = 1 + below(200);
  if (now_and_then()) with.soft_cap = 3;

  Sizes& n = c.sizes;
  n = {1 + below(3),   0,
       1 + below(2),   1 + below(one_of({4, 60, 400})),
       1 + below(600), one_of({24, 64, 80, 128, 192, 256})};
  n.heads = n.key_heads * one_of({1, 1, 3});
  n.keys = round_up(n.keys, std::max<std::int64_t>(with.page_size, 1));
  if (now_and_then()) n.value_depth = one_of({32, 128, 320});
  with.ragged_queries = now_and_then();
  with.ragged_keys = with.page_size == 0 && now_and_then();
  const auto draw_lengths = [&](std::int64_t room, bool is_ragged) {
    std::vector<std::int32_t> lengths;
    if (!is_ragged && !now_and_then()) return lengths;
    while (std::ssize(lengths) < n.batches) {
      lengths.push_back(static_cast<std::int32_t>(below(room + 1)));
      if (is_ragged) room -= lengths.back();
    }
    return lengths;
  };
  with.query_lengths = draw_lengths(n.queries, with.ragged_queries);
  with.lengths = draw_lengths(n.keys, with.ragged_keys);
  return c;
}

}  // namespace giz::conformance::attention
