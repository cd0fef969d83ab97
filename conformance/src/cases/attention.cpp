// sdpa against float64, and its speed.
#include "conformance/src/reference/attention.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

struct Sizes {
  std::int64_t batches, heads, key_heads, queries, keys, depth;

  [[nodiscard]] Shape of_queries() const { return {batches, heads, queries, depth}; }
  [[nodiscard]] Shape of_keys() const { return {batches, key_heads, keys, depth}; }
  [[nodiscard]] Shape of_scores() const { return {batches, heads, queries, keys}; }
  [[nodiscard]] std::string name() const {
    return formatted("{}x{}:{}x{}x{}x{}", batches, heads, key_heads, queries, keys, depth);
  }
};

enum class Layout {
  dense,
  cache,     ///< The first steps of a longer [B, L, H, D].
  unaligned  ///< From the second element of each longer head.
};

enum class Mask {
  none,
  padding,  ///< Boolean, for each batch and key. It hides none of the later keys, so whole blocks are open.
  boolean,  ///< For each query and key, and transposed. One query sees nothing.
  added     ///< For each head, query and key. Some entries are minus infinity.
};

/// How a case differs from plain attention on dense arrays.
struct Variation {
  bool causal = false;
  Mask mask = Mask::none;
  std::vector<std::int32_t> lengths = {};
  Layout layout = Layout::dense;
  std::optional<float> scale = {};
  bool exact = false;
  /// One query holds NaN, one key gives scores of plus and minus infinity, and one value is infinite.
  bool not_finite = false;
};

struct AttentionCase {
  std::string_view why;
  Level level;
  DType dtype;
  Sizes sizes;
  Variation with = {};
};

// Shapes that can share a kernel do, since each one is compiled for every architecture.
std::vector<AttentionCase> attention_cases() {
  using enum Level;
  using enum Layout;
  // clang-format off
  return {
      {"causal", quick, f16, {1, 2, 1, 67, 139, 40}, {.causal = true}},
      {"split", quick, f16, {2, 4, 2, 1, 300, 64}, {.lengths = {257, 3}, .layout = cache}},
      {"masked", quick, f32, {1, 2, 2, 19, 35, 7}, {.mask = Mask::boolean}},
      {"split", quick, f32, {1, 2, 1, 2, 260, 24}, {.causal = true, .lengths = {259}, .layout = cache}},

      {"one_of_each", full, f16, {1, 1, 1, 1, 1, 64}, {.lengths = {1}}},
      {"no_keys", full, f16, {1, 1, 1, 33, 0, 64}},
      {"more_queries_than_keys", full, f16, {1, 1, 1, 263, 97, 64}, {.causal = true}},
      {"unaligned", full, f16, {2, 3, 1, 13, 129, 61}, {.layout = unaligned}},
      {"negative_scale", full, f16, {1, 1, 1, 37, 150, 64}, {.scale = -0.5F}},
      {"zero_scale", full, f16, {1, 1, 1, 37, 150, 64}, {.causal = true, .scale = 0.0F}},
      {"not_finite", full, f16, {1, 1, 1, 37, 150, 64}, {.not_finite = true}},
      {"not_finite_streamed", full, f16, {1, 1, 1, 67, 150, 64}, {.not_finite = true}},
      {"huge_scale", full, f16, {1, 1, 1, 67, 150, 64}, {.scale = 3e8F}},
      {"many_splits", full, f16, {3, 7, 1, 3, 2311, 64}, {.causal = true, .lengths = {2311, 0, 2}, .layout = cache}},
      {"padding", full, f16, {3, 2, 2, 43, 77, 32}, {.mask = Mask::padding}},
      {"padding_long", full, bf16, {2, 2, 1, 131, 300, 128},
       {.causal = true, .mask = Mask::padding, .lengths = {300, 150}}},
      {"masked_split", full, f16, {1, 1, 1, 33, 401, 32}, {.causal = true, .mask = Mask::boolean}},
      {"widest", full, f16, {1, 2, 1, 35, 131, 256}, {.causal = true, .lengths = {101}, .layout = cache}},
      {"few_masked", full, bf16, {2, 3, 1, 2, 75, 72}, {.causal = true, .mask = Mask::boolean}},
      {"one_row", full, f32, {1, 2, 2, 1, 45, 88}, {.mask = Mask::added}},
      {"widest_few", full, f16, {1, 2, 1, 1, 261, 200}},
      {"causal", full, bf16, {1, 3, 1, 89, 389, 128}, {.causal = true, .layout = cache}},
      {"many_tiles", full, bf16, {2, 3, 1, 277, 300, 128}, {.causal = true, .lengths = {300, 140}}},
      {"three_consumers", full, f16, {1, 2, 1, 350, 380, 64}, {.causal = true}},
      {"many_tiles", full, f16, {3, 2, 2, 401, 263, 24}, {.lengths = {263, 0, 128}, .layout = cache}},
      {"sentences", full, f16, {5, 3, 3, 40, 40, 32}, {.lengths = {40, 9, 33, 1, 17}, .layout = cache}},
      {"decode", full, bf16, {2, 8, 2, 1, 1031, 128}},
      {"added", full, bf16, {2, 2, 1, 47, 150, 80}, {.causal = true, .mask = Mask::added, .lengths = {150, 70}}},
      {"three_panels", full, bf16, {1, 1, 1, 41, 139, 136}},
      {"exact", full, bf16, {1, 2, 1, 23, 71, 64}, {.causal = true, .exact = true}},
      {"causal", full, f32, {2, 3, 1, 43, 67, 72}, {.causal = true, .layout = cache}},
      {"not_finite", full, f32, {1, 1, 1, 37, 50, 128}, {.not_finite = true}},
      {"widest", full, f32, {2, 2, 1, 11, 270, 255},
       {.causal = true, .mask = Mask::added, .lengths = {270, 5}, .layout = unaligned}},
      {"many_rows", full, f32, {1, 1, 1, 70, 600, 192}, {.causal = true}},
      {"tall_masked", full, f32, {1, 2, 1, 301, 107, 24}, {.mask = Mask::boolean}},
      {"widest_few", full, f32, {1, 3, 1, 3, 45, 248}, {.causal = true, .mask = Mask::boolean}},
      {"no_keys", full, f32, {2, 1, 1, 1, 0, 8}, {.lengths = {0, 0}}},
  };
  // clang-format on
}

/// `data` as a view with that layout.
Array laid_out(const Gpu& gpu, const Data& data, const Shape& shape, Layout layout) {
  Array dense = to_array(gpu, data, shape);
  if (layout == Layout::dense) return dense;
  const auto nans = [&](const Shape& whole) { return Array::full(gpu, data.dtype(), whole, NAN); };
  Array view =
      layout == Layout::cache
          ? nans({shape[0], shape[2] + 5, shape[1], shape[3]}).slice({}, {shape[0], shape[2]}).transpose({0, 2, 1, 3})
          : nans({shape[0], shape[1], shape[2], shape[3] + 1}).slice({0, 0, 0, 1}, {});
  view.assign(dense);
  return view;
}

/// Sets the mask, and gives what it adds to every score.
std::vector<double> add_mask(Trial& trial, const AttentionCase& c, Attention& options) {
  const Sizes& n = c.sizes;
  if (c.with.mask == Mask::none) return std::vector<double>(static_cast<std::size_t>(n.of_scores().elements()));
  const Shape shape = c.with.mask == Mask::padding   ? Shape{n.batches, 1, 1, n.keys}
                      : c.with.mask == Mask::boolean ? Shape{n.keys, n.queries}
                                                     : Shape{n.heads, n.queries, n.keys};
  Data entries = c.with.mask == Mask::added ? trial.random().uniform(c.dtype, shape.elements(), -4, 4)
                                            : trial.random().bits(boolean, shape.elements());
  for (std::int64_t at = 0; at < entries.size(); ++at) {
    if (c.with.mask == Mask::added && at % 3 == 0) entries.set_number(at, -HUGE_VAL);
    if (c.with.mask == Mask::boolean && at % n.queries == 1) entries.set_number(at, 0);
    if (c.with.mask == Mask::padding && at % n.keys >= 160) entries.set_number(at, 1);
  }
  const TrackedView stored(trial.gpu(), entries, shape);
  const TrackedView mask = c.with.mask == Mask::boolean ? stored.transpose({1, 0}) : stored;
  options.mask = mask.array();
  std::vector<double> added = mask.broadcast_to(n.of_scores()).elements().numbers();
  if (c.with.mask != Mask::added)
    for (double& entry : added) entry = entry != 0 ? 0 : -HUGE_VAL;
  return added;
}

/// Puts NaN in the keys and values that the mask hides from all of their queries.
void spoil_hidden_keys(Data& k, Data& v, const Sizes& n, const std::vector<double>& added) {
  const std::int64_t rows = n.heads / n.key_heads * n.queries;
  for (std::int64_t key = 0; key < n.batches * n.key_heads * n.keys; ++key) {
    bool seen = false;
    for (std::int64_t row = 0; row < rows; ++row)
      seen = seen || added[(key / n.keys * rows + row) * n.keys + key % n.keys] != -HUGE_VAL;
    if (seen) continue;
    k.set_number(key * n.depth, NAN);
    v.set_number(key * n.depth + n.depth / 2, NAN);
  }
}

std::vector<double> expected(const AttentionCase& c, const std::vector<double>& q, const std::vector<double>& k,
                             const std::vector<double>& v, const std::vector<double>& added) {
  const Sizes& n = c.sizes;
  const double scale = c.with.scale ? static_cast<double>(*c.with.scale) : 1 / std::sqrt(static_cast<double>(n.depth));
  std::vector<double> want;
  for (std::int64_t row = 0; row < n.batches * n.heads * n.queries; ++row) {
    const std::int64_t head = row / n.queries, first = head / (n.heads / n.key_heads) * n.keys * n.depth;
    const std::int64_t length = c.with.lengths.empty() ? n.keys : c.with.lengths[head / n.heads];
    const std::int64_t seen =
        std::max<std::int64_t>(0, c.with.causal ? length - n.queries + row % n.queries + 1 : length);
    const std::vector<double> result =
        attend(std::span(q).subspan(row * n.depth, n.depth), std::span(k).subspan(first), std::span(v).subspan(first),
               std::span(added).subspan(row * n.keys, seen), scale);
    want.insert(want.end(), result.begin(), result.end());
  }
  return want;
}

void check_attention(Trial& trial, const AttentionCase& c) {
  const Gpu& gpu = trial.gpu();
  const Sizes& n = c.sizes;
  // Scores that spread over several units make a few keys matter, so that a missed one shows.
  Data q = trial.random().uniform(c.dtype, n.of_queries().elements(), -6, 6);
  Data k = trial.random().uniform(c.dtype, n.of_keys().elements()), v = trial.random().uniform(c.dtype, k.size());
  if (c.with.not_finite) {
    q.set_number(2 * n.depth, NAN);
    k.set_number(5 * n.depth + 1, HUGE_VAL);
    // Its key is zeros, so that its weight is never so small that it rounds to 0.
    for (std::int64_t column = 0; column < n.depth; ++column) k.set_number(7 * n.depth + column, 0);
    v.set_number(7 * n.depth + 3, -HUGE_VAL);
  }
  // Only the last query sees the last value.
  if (c.with.causal && n.keys > 0)
    v.set_number(((c.with.lengths.empty() ? n.keys : c.with.lengths[0]) - 1) * n.depth + 1, NAN);
  Attention options = {.scale = c.with.scale, .causal = c.with.causal};
  if (!c.with.lengths.empty()) {
    options.key_lengths = Tensor::from_ints(c.with.lengths).on(gpu);
    for (std::int64_t at = 0; at < k.size(); ++at)
      if (at / n.depth % n.keys >= c.with.lengths[at / (n.key_heads * n.keys * n.depth)])
        for (Data* data : {&k, &v}) data->set_number(at, NAN);
  }
  const std::vector<double> added = add_mask(trial, c, options);
  if (c.with.mask != Mask::none) spoil_hidden_keys(k, v, n, added);

  gpu.set_exact(c.with.exact);
  const Array result =
      sdpa(laid_out(gpu, q, n.of_queries(), c.with.layout), laid_out(gpu, k, n.of_keys(), c.with.layout),
           laid_out(gpu, v, n.of_keys(), c.with.layout), options);
  const Array by_tokens = result.transpose({0, 2, 1, 3});
  trial.expect(result.shape() == n.of_queries() && by_tokens.dense(), "the result has q's shape, and lies by tokens");
  trial.expect_close("the result", result.to_tensor(), expected(c, q.numbers(), k.numbers(), v.numbers(), added),
                     attention_tolerance(c.dtype, c.with.exact));
}

/// With equal scores, a row is the mean of the values that it sees.
void check_many_batches(Trial& trial) {
  constexpr std::int64_t batches = 65536, depth = 8;
  const Gpu& gpu = trial.gpu();
  need_compiled_kernels(trial);
  const Data values = trial.random().integers(f32, batches * 2 * depth, -1000, 1000);
  const Array v = to_array(gpu, values, {batches, 1, 2, depth}), q = Array::full(gpu, f32, {batches, 1, 1, depth}, 0);
  std::vector<double> want(batches * depth);
  for (std::int64_t at = 0; at < values.size(); ++at)
    want[at / (2 * depth) * depth + at % depth] += values.number(at) / 2;
  trial.expect_close("the result", sdpa(q, v, v, {.key_lengths = Array::full(gpu, i32, {batches}, 2)}).to_tensor(),
                     want, {});
}

void check_shared_keys(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const auto random = [&](const Shape& shape) {
    return to_array(gpu, trial.random().uniform(f16, shape.elements()), shape);
  };
  const Array q = random({2, 2, 67, 64}), k = random({1, 1, 75, 64}).broadcast_to({2, 2, 75, 64});
  const Array copied = k.contiguous();
  trial.expect_close("the result", sdpa(q, k, k).to_tensor(), Data(sdpa(q, copied, copied).to_tensor()).numbers(), {});
}

struct SpeedCase {
  DType dtype;
  Sizes sizes;
  bool causal;
};

constexpr SpeedCase speed_cases[] = {
    {bf16, {4, 32, 32, 4096, 4096, 64}, false},  {bf16, {4, 32, 32, 4096, 4096, 64}, true},
    {bf16, {4, 32, 32, 4096, 4096, 128}, false}, {bf16, {4, 32, 32, 4096, 4096, 128}, true},
    {bf16, {1, 32, 32, 1024, 1024, 128}, false}, {bf16, {1, 32, 32, 1024, 1024, 128}, true},
    {bf16, {1, 32, 8, 1, 32768, 128}, false},    {f32, {1, 8, 8, 1024, 1024, 128}, false}};

/// Rows from the first head's first to the last head's last.
void check_sample(Trial& trial, const SpeedCase& c, const Array& q, const Array& k, const Array& v,
                  const Array& result) {
  constexpr std::int64_t samples = 6;
  const Sizes& n = c.sizes;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const auto spread = [&](std::int64_t size) { return sample * (size - 1) / (samples - 1); };
    const std::int64_t batch = spread(n.batches), head = spread(n.heads), query = spread(n.queries);
    const std::int64_t key_head = head / (n.heads / n.key_heads);
    const auto row_of = [&](const Array& x) -> Data {
      return x.slice({batch, head, query}, {batch + 1, head + 1, query + 1}).to_tensor();
    };
    const auto head_of = [&](const Array& x) {
      return Data(x.slice({batch, key_head}, {batch + 1, key_head + 1}).to_tensor()).numbers();
    };
    const std::vector<double> added(static_cast<std::size_t>(c.causal ? n.keys - n.queries + query + 1 : n.keys));
    const double scale = 1 / std::sqrt(static_cast<double>(n.depth));
    trial.expect_close("a row", row_of(result), attend(row_of(q).numbers(), head_of(k), head_of(v), added, scale),
                       attention_tolerance(c.dtype, false));
  }
}

void time_attention(Trial& trial, const SpeedCase& c) {
  const Gpu& gpu = trial.gpu();
  const Sizes& n = c.sizes;
  const double flops = (c.causal ? 2.0 : 4.0) * static_cast<double>(n.of_scores().elements() * n.depth);
  need_speed(trial, flops < 2e10);

  const Array q = Array::normal(gpu, c.dtype, n.of_queries(), 1) * 3, k = Array::normal(gpu, c.dtype, n.of_keys(), 2);
  const Array v = Array::normal(gpu, c.dtype, n.of_keys(), 3).tanh();
  const Attention options = {.causal = c.causal};
  check_sample(trial, c, q, k, v, sdpa(q, k, v, options));
  const std::int64_t elements = 2 * (n.of_queries().elements() + n.of_keys().elements());
  trial.measure({.work = [&] { sdpa(q, k, v, options).dispose(); },
                 .flops = flops,
                 .bytes = static_cast<double>(elements * size_of(c.dtype)),
                 .dtype = c.dtype});
}

}  // namespace

void add_attention_cases(Suite& suite) {
  for (const AttentionCase& c : attention_cases())
    suite.add(formatted("sdpa/{}/{}", name_of(c.dtype), c.why), c.level,
              [c](Trial& trial) { check_attention(trial, c); });
  suite.add("sdpa/f16/shared_keys", Level::full, check_shared_keys);
  suite.add("sdpa/f32/many_batches", Level::full, check_many_batches);
  for (const SpeedCase& c : speed_cases) {
    suite.add(formatted("sdpa/{}/{}{}", name_of(c.dtype), c.sizes.name(), c.causal ? "/causal" : ""), Level::bench,
              [&c](Trial& trial) { time_attention(trial, c); });
  }
}

}  // namespace giz::conformance
