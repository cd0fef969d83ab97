// sdpa against float64, and its speed.
#include "conformance/src/reference/attention.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/cases/attention_case.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

using attention::Sizes;

// Shapes that can share a kernel do, since each one is compiled for every architecture.
std::vector<attention::Case> attention_cases() {
  using namespace attention;
  using enum Level;
  using enum Layout;
  // clang-format off
  return {
      {"causal", quick, f16, {1, 2, 1, 67, 139, 40}, {.causal = true}},
      {"split", quick, f16, {2, 4, 2, 1, 300, 64}, {.lengths = {257, 3}, .layout = cache}},
      {"masked", quick, f32, {1, 2, 2, 19, 35, 7}, {.mask = Mask::boolean}},
      {"split", quick, f32, {1, 2, 1, 2, 260, 24}, {.causal = true, .lengths = {259}, .layout = cache}},
      {"paged_window", quick, bf16, {2, 1, 1, 37, 160, 16},
       {.lengths = {150, 20}, .query_lengths = {37, 9}, .page_size = 16, .window = 50}},
      {"ragged_sinks", quick, f16, {3, 2, 1, 9, 70, 16, 24},
       {.causal = true, .lengths = {40, 0, 25}, .query_lengths = {5, 1, 2}, .ragged_queries = true, .ragged_keys = true,
        .soft_cap = 4.0F, .sinks = true}},
      {"blocks_and_score", quick, f16, {1, 1, 1, 35, 200, 16}, {.blocks = Blocks::documents, .score = Score::alibi}},
      {"float8", quick, bf16, {1, 2, 2, 2, 40, 32}, {.cache = f8_e4m3}},

      {"one_of_each", full, f16, {1, 1, 1, 1, 1, 64}, {.lengths = {1}}},
      {"no_keys", full, f16, {1, 1, 1, 33, 0, 64}},
      {"more_queries_than_keys", full, f16, {1, 1, 1, 263, 97, 64}, {.causal = true}},
      {"unaligned", full, f16, {2, 3, 1, 13, 129, 61}, {.layout = unaligned}},
      {"negative_scale", full, f16, {1, 1, 1, 37, 150, 64}, {.scale = -0.5F}},
      {"zero_scale", full, f16, {1, 1, 1, 37, 150, 64}, {.causal = true, .scale = 0.0F}},
      {"not_finite", full, f16, {1, 1, 1, 37, 150, 64}, {.not_finite = true}},
      {"not_finite_many_rows", full, f16, {1, 1, 1, 67, 150, 64}, {.not_finite = true}},
      {"huge_scale", full, f16, {1, 1, 1, 67, 150, 64}, {.scale = 3e8F}},
      {"many_splits", full, f16, {3, 7, 1, 3, 2311, 64}, {.causal = true, .lengths = {2311, 0, 2}, .layout = cache}},
      {"padding", full, f16, {3, 2, 2, 43, 77, 32}, {.mask = Mask::padding}},
      {"padding_long", full, bf16, {2, 2, 1, 131, 300, 128},
       {.causal = true, .mask = Mask::padding, .lengths = {300, 150}, .query_lengths = {131, 50}}},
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

      {"window", full, bf16, {1, 2, 1, 300, 420, 128}, {.window = 140, .soft_cap = 5.0F, .sinks = true}},
      {"paged_decode", full, bf16, {3, 4, 1, 1, 1216, 128}, {.lengths = {1216, 3, 700}, .page_size = 16}},
      {"many_decodes", full, bf16, {16, 32, 1, 1, 260, 128}},
      {"float8_for_many_rows", full, bf16, {1, 4, 1, 130, 150, 64}, {.cache = f8_e4m3}},
      {"paged_float8", full, bf16, {2, 2, 1, 290, 320, 128},
       {.causal = true, .lengths = {320, 200}, .query_lengths = {200, 70}, .ragged_queries = true, .page_size = 32,
        .cache = f8_e5m2}},
      {"ragged", full, f16, {3, 2, 2, 400, 500, 96},
       {.causal = true, .lengths = {300, 7, 190}, .query_lengths = {250, 0, 140}, .ragged_queries = true,
        .ragged_keys = true}},
      {"bias", full, bf16, {1, 2, 2, 200, 400, 128}, {.mask = Mask::added}},
      {"far_blocks", full, f16, {2, 2, 1, 70, 2300, 32}, {.mask = Mask::padding, .blocks = Blocks::stripes}},
      {"relative_bias", full, bf16, {1, 2, 2, 150, 220, 128}, {.blocks = Blocks::documents, .score = Score::table}},
      {"widest_many", full, bf16, {1, 1, 1, 140, 250, 256}, {.causal = true}},
      {"latent", full, bf16, {1, 1, 1, 70, 100, 576, 512}, {.causal = true}},
      {"latent_decode", full, bf16, {1, 16, 1, 1, 300, 576, 512}, {.lengths = {290}, .page_size = 5}},
  };
  // clang-format on
}

/// A sequence's rows, all at once and alone, against the same in parts, among other batches and on pages.
void check_batch_invariance(Trial& trial, DType dtype) {
  constexpr std::int64_t length = 288, page_size = 16, heads = 2, depth = 64;
  const Gpu& gpu = trial.gpu();
  const auto random = [&](const Shape& shape, double largest) {
    return tracked_uniform(trial, dtype, shape, largest).array();
  };
  const Array q = random({1, heads, length, depth}, 6), k = random({1, 1, length, depth}, 1), v = random(k.shape(), 1);
  const Array pages = Array::arange(gpu, i32, length / page_size).broadcast_to({3, length / page_size});
  gpu.set_batch_invariant(true);
  const Array whole = sdpa(q, k, v, {.causal = true});
  for (const auto& [first, end] : {std::pair(0, 3), std::pair(101, 200), std::pair(286, 287)}) {
    const auto in_pages = [&](const Array& cache) { return cache.reshape({-1, 1, page_size, depth}); };
    const auto part_of = [&, begin = first, last = end](const Array& rows) {
      return rows.slice({0, 0, begin}, {1, heads, last});
    };
    const Array queries = part_of(q).broadcast_to({3, heads, end - first, depth});
    const Attention options = {.causal = true, .key_lengths = Tensor::from_ints({end, 5, 288}).on(gpu), .pages = pages};
    const Array part = sdpa(queries, in_pages(k), in_pages(v), options).slice({}, {1});
    trial.expect_bits(formatted("the rows from {}", first), part.to_tensor(), part_of(whole).to_tensor());
  }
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
  constexpr int combinations = 6;
  std::vector<attention::Case> cases = attention_cases();
  for (int seed = 0; seed < combinations; ++seed) cases.push_back(attention::draw_case(seed));
  for (const attention::Case& c : cases)
    suite.add(formatted("sdpa/{}/{}", name_of(c.dtype), c.why), c.level,
              [c](Trial& trial) { attention::check(trial, c); });
  for (const DType dtype : {bf16, f32}) {
    suite.add(formatted("sdpa/{}/batch_invariant", name_of(dtype)), Level::full,
              [dtype](Trial& trial) { check_batch_invariance(trial, dtype); });
  }
  suite.add("sdpa/f16/shared_keys", Level::full, check_shared_keys);
  suite.add("sdpa/f32/many_batches", Level::full, check_many_batches);
  for (const SpeedCase& c : speed_cases) {
    const Sizes& n = c.sizes;
    const std::string sizes =
        formatted("{}x{}:{}x{}x{}x{}", n.batches, n.heads, n.key_heads, n.queries, n.keys, n.depth);
    suite.add(formatted("sdpa/{}/{}{}", name_of(c.dtype), sizes, c.causal ? "/causal" : ""), Level::bench,
              [&c](Trial& trial) { time_attention(trial, c); });
  }
}

}  // namespace giz::conformance
