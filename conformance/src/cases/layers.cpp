// rope, geglu, mean_pool and random numbers, against float64.
#include <cmath>
#include <numbers>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/activations.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

/// `angle(batch, step, pair)` is how far a pair turns.
template <class F>
void expect_rotated(Trial& trial, const TrackedView& x, const Rope& options, double slack, F angle) {
  const std::int64_t heads = x.shape()[1], length = x.shape()[2], pairs = x.shape()[3] / 2;
  std::vector<double> want = x.elements().numbers();
  for (std::int64_t at = 0; at < std::ssize(want) / 2; ++at) {
    const std::int64_t row = at / pairs, pair = at % pairs, first = options.interleaved ? 2 * at : at + row * pairs;
    double &a = want[first], &b = want[first + (options.interleaved ? 1 : pairs)];
    const double turn = angle(row / length / heads, row % length, pair), was = a;
    a = was * std::cos(turn) - b * std::sin(turn);
    b = was * std::sin(turn) + b * std::cos(turn);
  }
  trial.expect_close("the result", rope(x.array(), options).to_tensor(), want,
                     Tolerance{.absolute = slack} + Tolerance::ulps(x.array().dtype(), 1));
}

void rope_from_base(Trial& trial, const TrackedView& x, bool interleaved) {
  const auto depth = static_cast<double>(x.shape()[3]);
  expect_rotated(trial, x, {.base = 500, .interleaved = interleaved}, 1e-5,
                 [&](std::int64_t, std::int64_t step, std::int64_t pair) {
                   return static_cast<double>(step) * std::pow(500, -2 * static_cast<double>(pair) / depth);
                 });
}

void rope_from_arrays(Trial& trial) {
  const TrackedView x = tracked_uniform(trial, f32, {2, 3, 5, 32});
  const TrackedView frequencies = tracked_uniform(trial, f32, {16, 2}).slice({0, 1}, {16, 2}).reshape({16});
  const TrackedView stored = tracked_integers(trial, i32, {5, 2}, -1000, 200000);
  for (const TrackedView& positions : {stored.transpose({1, 0}), stored.slice({0, 1}, {5, 2}).reshape({5})}) {
    const Data steps = positions.broadcast_to({2, 5}).elements(), rates = frequencies.elements();
    expect_rotated(
        trial, x, {.positions = positions.array(), .frequencies = frequencies.array(), .interleaved = true}, 1e-6,
        [&](std::int64_t batch, std::int64_t step, std::int64_t pair) {
          return static_cast<double>(static_cast<float>(steps.number(batch * 5 + step) * rates.number(pair)));
        });
  }
}

/// Against rope and assign_at. The second batch's positions run backwards, and the caches lie in two ways.
void rope_with_cache(Trial& trial, DType dtype, std::int64_t length, std::int64_t depth, bool interleaved) {
  const Gpu& gpu = trial.gpu();
  const std::int64_t capacity = length + 3;
  const Array qkv = tracked_uniform(trial, dtype, {2, length, 7, depth}).array().transpose({0, 2, 1, 3});
  const Array steps = Array::arange(gpu, i32, length).reshape({1, length});
  const Rope options = {.positions = concat({steps + 2, length - steps}, 0), .interleaved = interleaved};
  const Array keys = Array::full(gpu, dtype, {2, 2, capacity, depth}, 7);
  const Array values = Array::full(gpu, dtype, {2, capacity, 2, depth}, 7).transpose({0, 2, 1, 3});
  const auto expect_same = [&](std::string_view what, const Array& got, const Array& want) {
    const std::vector<float> numbers = want.to_tensor().floats();
    trial.expect_close(what, got.to_tensor(), std::vector<double>(numbers.begin(), numbers.end()), {});
  };
  const auto cached = [&](const Array& heads) {
    Array cache = Array::full(gpu, dtype, keys.shape(), 7);
    for (const std::int64_t batch : {0, 1}) {
      const auto of_batch = [&](const Array& array) { return array.slice({batch}, {batch + 1}); };
      of_batch(cache).assign_at(2, of_batch(*options.positions).reshape({length}), of_batch(heads));
    }
    return cache;
  };
  expect_same("q", rope_into_cache(qkv, keys, values, options), rope(qkv.slice({0, 0}, {2, 3}), options));
  expect_same("the keys", keys, cached(rope(qkv.slice({0, 3}, {2, 5}), options)));
  expect_same("the values", values, cached(qkv.slice({0, 5}, {2, 7})));
}

/// Against rope of the part alone.
void rope_of_part(Trial& trial, const Shape& shape, bool interleaved) {
  constexpr std::int64_t turned = 16;
  const Array x = tracked_uniform(trial, f16, shape).array();
  const Array part = rope(x.slice({}, {shape[0], shape[1], shape[2], turned}), {.interleaved = interleaved});
  trial.expect_bits("the result", rope(x, {.interleaved = interleaved, .dimensions = turned}).to_tensor(),
                    concat({part, x.slice({0, 0, 0, turned}, {})}, 3).to_tensor());
}

/// Two batches of 3 steps and of 1 write to pages of 2 keys. The steps that are padding have bad positions.
void rope_into_pages(Trial& trial, DType cache, bool is_ragged) {
  const Gpu& gpu = trial.gpu();
  trial.need(!is_float8(cache) || trial.target().max_buffers >= 10, "more buffers in a kernel");
  const auto ints = [&](List<std::int32_t> numbers) { return Tensor::from_ints(numbers).on(gpu); };
  const Array steps = tracked_uniform(trial, bf16, {1, 3, 6, 16}).array(), positions = ints({1, 2, 3, 0, -1, 99});
  const Array keys = Array::full(gpu, cache, {4, 1, 2, 16}, 7), values = Array::full(gpu, cache, keys.shape(), 7);
  Rope options = {.positions = positions, .pages = ints({3, 0, 2, -1}).reshape({2, 2})};
  if (is_float8(cache)) options.key_scales = options.value_scales = Array::full(gpu, f32, {}, 0.25);
  if (is_ragged) {
    options.query_offsets = ints({0, 3, 4});
  } else {
    options.positions = positions.reshape({2, 3});
    options.query_lengths = ints({3, 1});
  }
  const Array qkv = is_ragged ? steps : steps.reshape({3, 2, 3, 16}).transpose({1, 0, 2, 3});
  rope_into_cache(qkv, keys, values, options).dispose();
  const auto expect_cached = [&](std::string_view what, const Array& got, const Array& heads, std::int64_t head) {
    const Array want = Array::full(gpu, cache, {8, 16}, 7),
                own = heads.slice({0, head}, {1, head + 1, 4}).reshape({4, 16});
    want.assign_at(0, ints({7, 0, 1, 4}), (is_float8(cache) ? own * 4 : own).cast(cache));
    trial.expect_bits(what, got.to_tensor(), want.to_tensor());
  };
  expect_cached("the keys", keys, rope(steps, {.positions = positions}), 1);
  expect_cached("the values", values, steps, 2);
}

void geglu_of_view(Trial& trial, DType dtype) {
  constexpr std::int64_t half = 19;
  const TrackedView x = tracked_uniform(trial, dtype, {5, 2 * half + 1}, 4).slice({0, 1}, {5, 2 * half + 1});
  const Data given = x.elements();
  std::vector<double> want(5 * half);
  for (std::int64_t at = 0; at < std::ssize(want); ++at) {
    const double gate = given.number(at + at / half * half), value = given.number(at + at / half * half + half);
    want[at] = reference_gelu(gate) * value;
  }
  trial.expect_close("the result", geglu(x.array()).to_tensor(), want, Tolerance::ulps(dtype, dtype == f32 ? 17 : 1));
}

/// The first batch has no row, and the rows that are left out hold NaN.
void mean_of_marked_rows(Trial& trial) {
  constexpr std::int64_t batches = 3, length = 37, depth = 11;
  Data x = trial.random().uniform(f16, batches * length * depth), mask = trial.random().bits(boolean, batches * length);
  std::vector<double> want(batches * depth), counts(batches);
  for (std::int64_t row = 0; row < mask.size(); ++row) {
    if (row < length) mask.set_number(row, 0);
    counts[row / length] += mask.number(row);
  }
  for (std::int64_t at = 0; at < x.size(); ++at) {
    const std::int64_t batch = at / depth / length;
    if (mask.bits(at / depth) == 0)
      x.set_number(at, NAN);
    else
      want[batch * depth + at % depth] += x.number(at) / counts[batch];
  }
  const Gpu& gpu = trial.gpu();
  const Array got = mean_pool(to_array(gpu, x, {batches, length, depth}), to_array(gpu, mask, {batches, length}));
  trial.expect(got.dtype() == f32 && got.shape() == Shape{batches, depth}, "the result is f32 [B, D]");
  trial.expect_close("the result", got.to_tensor(), want, {.absolute = 1e-6});
}

using Words = std::array<std::uint32_t, 4>;

constexpr Words philox(Words words, std::uint64_t seed) {
  auto low_key = static_cast<std::uint32_t>(seed), high_key = static_cast<std::uint32_t>(seed >> 32);
  for (int round = 0; round < 10; ++round, low_key += 0x9E3779B9, high_key += 0xBB67AE85) {
    const std::uint64_t a = std::uint64_t{0xD2511F53} * words[0], b = std::uint64_t{0xCD9E8D57} * words[2];
    words = {static_cast<std::uint32_t>(b >> 32) ^ words[1] ^ low_key, static_cast<std::uint32_t>(b),
             static_cast<std::uint32_t>(a >> 32) ^ words[3] ^ high_key, static_cast<std::uint32_t>(a)};
  }
  return words;
}
// Known answers that the generator's authors publish.
static_assert(philox({0, 0, 0, 0}, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
static_assert(philox({~0U, ~0U, ~0U, ~0U}, ~0ULL) == Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});

constexpr std::uint64_t seed = 0xFEDCBA9876543210;
constexpr std::uint32_t random_count = 1031;

void uniform_numbers(Trial& trial) {
  const Array counter = Tensor::from_ints({0, -7}).on(trial.gpu()).slice({1}, {2});
  std::vector<double> want(random_count);
  for (std::uint32_t at = 0; at < random_count; ++at)
    want[at] = (philox({at / 4, 0, static_cast<std::uint32_t>(-7), 0}, seed)[at % 4] >> 8) * 0x1p-24;
  trial.expect_close("the numbers", Array::uniform(counter, {random_count}, seed).to_tensor(), want, {});
}

void normal_doubles(Trial& trial) {
  std::vector<double> want(random_count);
  for (std::uint32_t at = 0; at < random_count; ++at) {
    const Words upper = philox({at / 4, 0, 0, 1}, seed), lower = philox({at / 4, 0, 1, 1}, seed);
    const auto share = [&](std::uint32_t word) { return (upper[word] + (lower[word] + 0.5) * 0x1p-32) * 0x1p-32; };
    const double radius = std::sqrt(-2 * std::log(share(at & 2))), angle = 2 * std::numbers::pi * share((at & 2) + 1);
    want[at] = radius * (at % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }
  trial.expect_close("the numbers", Array::normal(trial.gpu(), f64, {random_count}, seed).to_tensor(), want,
                     Tolerance::ulps(f64, 8));
}

void normal_numbers(Trial& trial, DType dtype) {
  std::vector<double> want(random_count);
  for (std::uint32_t at = 0; at < random_count; ++at) {
    const Words words = philox({at / 4, 0, 0, 1}, seed);
    const double radius = std::sqrt(-2 * std::log((words[at & 2] + 0.5) * 0x1p-32));
    const double angle = 2 * std::numbers::pi * (words[(at & 2) + 1] >> 8) * 0x1p-24;
    want[at] = radius * (at % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }
  trial.expect_close("the numbers", Array::normal(trial.gpu(), dtype, {random_count}, seed).to_tensor(), want,
                     Tolerance{.absolute = 1e-5} + Tolerance::ulps(dtype, 1));
}

}  // namespace

void add_layer_cases(Suite& suite) {
  suite.add("rope/halves", Level::quick, [](Trial& trial) {
    rope_from_base(trial, tracked_uniform(trial, bf16, {2, 7, 5, 16}).transpose({0, 2, 1, 3}), false);
  });
  suite.add("rope/many_heads", Level::full,
            [](Trial& trial) { rope_from_base(trial, tracked_uniform(trial, bf16, {9, 31, 5, 64}), false); });
  suite.add("rope/strided", Level::full, [](Trial& trial) {
    for (const bool interleaved : {false, true})
      rope_from_base(trial, tracked_uniform(trial, f16, {1, 2, 6, 13}).transpose({0, 1, 3, 2}), interleaved);
  });
  suite.add("rope/positions_and_frequencies", Level::full, rope_from_arrays);
  suite.add("rope/into_cache/step", Level::quick, [](Trial& trial) { rope_with_cache(trial, bf16, 1, 16, false); });
  suite.add("rope/part", Level::quick, [](Trial& trial) { rope_of_part(trial, {1, 2, 3, 22}, false); });
  suite.add("rope/part_in_vectors", Level::full, [](Trial& trial) {
    for (const bool interleaved : {false, true}) rope_of_part(trial, {3, 9, 40, 64}, interleaved);
  });
  suite.add("rope/into_cache/pages", Level::quick, [](Trial& trial) { rope_into_pages(trial, bf16, false); });
  suite.add("rope/into_cache/ragged_float8", Level::full, [](Trial& trial) { rope_into_pages(trial, f8_e4m3, true); });
  suite.add("rope/into_cache/prompt", Level::full, [](Trial& trial) {
    rope_with_cache(trial, f16, 100, 64, false);
    rope_with_cache(trial, f32, 100, 64, true);
  });
  suite.add("random/normal/f64", Level::quick, in_dtype(f64, normal_doubles));
  suite.add("mean_pool/f16", Level::quick, mean_of_marked_rows);
  suite.add("random/uniform", Level::quick, uniform_numbers);
  for (const DType dtype : {f32, bf16}) {
    const Level level = dtype == f32 ? Level::quick : Level::full;
    suite.add(formatted("geglu/{}", name_of(dtype)), level, [=](Trial& trial) { geglu_of_view(trial, dtype); });
    suite.add(formatted("random/normal/{}", name_of(dtype)), level,
              [=](Trial& trial) { normal_numbers(trial, dtype); });
  }
}

}  // namespace giz::conformance
