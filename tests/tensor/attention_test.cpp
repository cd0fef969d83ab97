// Attention, rope, gathers and random numbers: known answers, cost, and what is refused. See also conformance/.
#include <cmath>
#include <cstdlib>

#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;
using Attending = OnCheckDevice;
using Layers = OnCheckDevice;
using GpuAttending = OnRealGpu;

constexpr std::int64_t past_31_bits = (std::int64_t{1} << 31) + 64;

Array zeros(const Gpu& gpu, const Shape& shape, DType dtype = f32) { return Array::full(gpu, dtype, shape, 0); }
Array ints(const Gpu& gpu, List<std::int32_t> numbers) { return Tensor::from_ints(numbers).on(gpu); }

/// With equal scores and the values 1 to 5, a query gives the mean of those that it sees.
Array means(const Gpu& gpu, DType dtype, const Attention& options) {
  const Array values = counting({1, 1, 5, 1}, dtype).on(gpu) + 1;
  return sdpa(zeros(gpu, {1, 1, 2, 1}, dtype), values, values, options);
}

TEST_F(Attending, GivesTheMeanOfWhatAQuerySees) {
  const Array first_sees_nothing = ints(gpu, {0, 1}).cast(boolean).reshape({2, 1});
  for (const DType dtype : {f32, bf16}) {
    EXPECT_EQ(floats(means(gpu, dtype, {.causal = true})), Floats({2.5, 3}));
    EXPECT_EQ(floats(means(gpu, dtype, {.mask = first_sees_nothing})), Floats({0, 3}));
    EXPECT_EQ(floats(means(gpu, dtype, {.causal = true, .key_lengths = ints(gpu, {3})})), Floats({1.5, 2}));
    // Models write "hidden" as the lowest number, which must not overflow to minus infinity.
    EXPECT_EQ(floats(means(gpu, dtype, {.mask = Array::full(gpu, dtype, {}, -3.38e38)})), Floats({3, 3}));
  }
}

TEST_F(Attending, ABadLengthGivesZerosAndAFault) {
  for (const std::int32_t length : {6, -1}) {
    const Array result = means(gpu, f16, {.key_lengths = ints(gpu, {length})});
    EXPECT_ERROR(fault, ("sdpa", "`key_lengths`"), gpu.sync());
    EXPECT_EQ(floats(result), Floats({0, 0}));
  }
}

TEST_F(Attending, WindowsSinksAndScoresChangeTheMean) {
  const Fused odd_keys = fuse([](Array score, Array /*batch*/, Array /*head*/, Array /*query*/, Array key) {
    return where(key.remainder(2).equal(1), score, -INFINITY);
  });
  for (const DType dtype : {f32, f16}) {
    EXPECT_EQ(floats(means(gpu, dtype, {.window = 2})), Floats({3.5, 4.5}));
    EXPECT_EQ(floats(means(gpu, dtype, {.causal = true, .query_lengths = ints(gpu, {1})})), Floats({3, 0}));
    EXPECT_EQ(floats(means(gpu, dtype, {.window = 1, .sinks = zeros(gpu, {1})})), Floats({2, 2.5}));
    EXPECT_EQ(floats(means(gpu, dtype, {.key_lengths = ints(gpu, {3}), .score = odd_keys})), Floats({2, 2}));
  }
}

TEST_F(Attending, BadPagesLengthsAndOffsetsAreFaults) {
  const auto expect_fault = [&](const char* name, const Attention& options) {
    const Array result = means(gpu, f16, options);
    EXPECT_ERROR(fault, ("sdpa", name), gpu.sync());
  };
  for (const std::int32_t page : {1, -1}) expect_fault("`pages`", {.pages = ints(gpu, {0, page}).reshape({1, 2})});
  expect_fault("`query_lengths`", {.query_lengths = ints(gpu, {3})});
  for (const std::int32_t first : {1, -1}) expect_fault("`query_offsets`", {.query_offsets = ints(gpu, {first, 2})});
  expect_fault("`key_offsets`", {.key_offsets = ints(gpu, {0, 6})});
  expect_fault("`query_offsets`", {.query_offsets = ints(gpu, {0, 2, 1, 2}), .key_offsets = ints(gpu, {0, 1, 2, 3})});
}

/// The check device reports a read of what nothing wrote.
TEST(AttentionBlocks, ThatAreHiddenAreNeverRead) {
  for (const char* device : {"check:sm_90", "check:sm_80"}) {
    const Gpu gpu = open_device(device);
    const Array seen = Array::arange(gpu, i32, 384).floor_divide(128).equal(1);
    for (const auto& [dtype, queries] : {std::pair(f16, 40), std::pair(f32, 1), std::pair(f32, 17)}) {
      const Array cache = Array::empty(gpu, dtype, {1, 1, 384, 8}), q = zeros(gpu, {1, 1, queries, 8}, dtype);
      cache.slice({0, 0, 128}, {1, 1, 256}).assign(Array::full(gpu, dtype, {}, 2));
      for (const Array& mask : {seen, where(seen, 0, -INFINITY).cast(dtype)})
        EXPECT_EQ(floats(sdpa(q, cache, cache, {.mask = mask})), Floats(queries * 8, 2));
    }
  }
}

TEST_F(Attending, AReplayFollowsItsPagesAndMasks) {
  const Array values = counting({2, 1, 2, 1}).on(gpu), q = zeros(gpu, {1, 1, 1, 1});
  const Array page = ints(gpu, {0}).reshape({1, 1}), wanted = ints(gpu, {0});
  const Fused is_wanted =
      fuse([](Array /*batch*/, Array /*head*/, Array /*query*/, Array key, Array which) { return key.equal(which); });
  Array result;
  const Recording recording = gpu.record([&] {
    result =
        sdpa(q, values, values, {.pages = page, .blocks = BlockMask::from(gpu, {1, 1, 1, 2}, is_wanted, {wanted})});
  });
  EXPECT_EQ(floats(result), Floats({0}));
  for (const Array& number : {page, wanted}) number.assign(number + 1);
  gpu.replay(recording);
  EXPECT_EQ(floats(result), Floats({3}));
}

TEST_F(Attending, RefusesBadVariants) {
  const Array q = zeros(gpu, {2, 4, 3, 8}), k = zeros(gpu, {2, 2, 5, 8}), two = ints(gpu, {0, 1}),
              row = zeros(gpu, {4});
  const Array small = k.cast(f8_e4m3), deep = zeros(gpu, {2, 2, 5, 513});
  EXPECT_USAGE(("sdpa: `v`", "513", "512"), sdpa(q, k, deep));
  EXPECT_USAGE(("sdpa: `window`", "at least 1"), sdpa(q, k, k, {.window = 0}));
  EXPECT_USAGE(("sdpa: `soft_cap`", "positive"), sdpa(q, k, k, {.soft_cap = 0.0F}));
  EXPECT_USAGE(("sdpa: `sinks`", "[4]"), sdpa(q, k, k, {.sinks = zeros(gpu, {2})}));
  EXPECT_USAGE(("sdpa: `pages`", "[2, 2]"), sdpa(q, k, k, {.pages = two.reshape({1, 2})}));
  EXPECT_USAGE(("sdpa: `q`", "[1, H, total, D]"), sdpa(q, k, k, {.query_offsets = two}));
  EXPECT_USAGE(("`key_offsets`", "`key_lengths`"), sdpa(q, k, k, {.key_lengths = two, .key_offsets = two}));
  EXPECT_USAGE(("sdpa: `key_scales`", "8-bit"), sdpa(q, k, k, {.key_scales = zeros(gpu, {})}));
  EXPECT_USAGE(("sdpa: `value_scales`", "[2]"), sdpa(q, small, small, {.value_scales = row}));
  EXPECT_USAGE(("sdpa: `blocks`", "[2, 4, 3, 5]"), sdpa(q, k, k, {.blocks = BlockMask::from(row.cast(boolean))}));

  const Fused whole = fuse([](Array score, Array, Array, Array, Array, Array table) { return score + table; });
  const Fused by_head = fuse([](Array, Array, Array head, Array, Array, Array table) { return lookup(table, {head}); });
  const Fused computed =
      fuse([](Array, Array, Array head, Array, Array, Array table) { return lookup(lookup(table, {head}), {head}); });
  EXPECT_USAGE(("`score_with[0]`", "lookup"), sdpa(q, k, k, {.score = whole, .score_with = {row}}));
  EXPECT_USAGE(("`score_with[0]`", "each axis"), sdpa(q, k, k, {.score = by_head, .score_with = {k}}));
  EXPECT_USAGE(("`table`", "`score_with`"), sdpa(q, k, k, {.score = computed, .score_with = {row}}));
  EXPECT_USAGE(("`score`", "float"), sdpa(q, k, k, {.score = by_head, .score_with = {two}}));
  EXPECT_USAGE(("`score_with`", "no `score`"), sdpa(q, k, k, {.score_with = {row}}));
  EXPECT_USAGE(("lookup: `table`", "take_along"), lookup(row, {two}));
  EXPECT_USAGE(("lookup", "attention"), by_head(two, two, two, two, two, two));
  EXPECT_USAGE(("`sees`", "boolean"), BlockMask::from(gpu, {1, 1, 1, 1}, by_head, {two, two}));
  EXPECT_USAGE(("rope: `dimensions`", "even"), rope(q, {.dimensions = 3}));
  EXPECT_USAGE(("rope", "rope_into_cache"), rope(q, {.pages = two}));
}

TEST_F(Attending, ReadsACacheInPlaceAndNothingPastItsLength) {
  const Array cache = Array::empty(gpu, bf16, {1, 2, 100, 64}), q = zeros(gpu, {1, 4, 1, 64}, bf16);
  const Array lengths = ints(gpu, {9});
  cache.assign_at(2, Array::arange(gpu, i32, 9), Array::full(gpu, bf16, {}, 2));
  const std::int64_t launches = gpu.stats().launches;
  const Array filled = cache.slice({}, {1, 2, 9});
  const Array sliced = sdpa(q, filled, filled), bounded = sdpa(q, cache, cache, {.key_lengths = lengths});
  EXPECT_EQ(gpu.stats().launches, launches + 2);
  EXPECT_EQ(floats(sliced), Floats(256, 2));
  EXPECT_EQ(floats(bounded), Floats(256, 2));
}

TEST_F(Attending, AGrowingCacheCompilesNothing) {
  const Array cache = zeros(gpu, {1, 1, 300, 32}, f16), q = zeros(gpu, {1, 2, 1, 32}, f16);
  sdpa(q, cache, cache).dispose();
  const GpuStats before = gpu.stats();
  for (std::int64_t length = 1; length < 300; length += 37) {
    const Array filled = cache.slice({}, {1, 1, length});
    sdpa(q, filled, filled, {.scale = static_cast<float>(length), .causal = length % 2 == 0}).dispose();
  }
  EXPECT_EQ(gpu.stats().compiles + gpu.stats().cache_hits, before.compiles + before.cache_hits);
}

TEST(AttentionBits, DoNotDependOnTheSizeOfTheDevice) {
  const auto attend = [](const char* units) {
    const Gpu gpu = open_or_cpu({.device = "check:sm_86", .plugin = {{"check.compute_units", units}}});
    const Array keys = Array::normal(gpu, f32, {1, 1, 700, 8}, 1);
    return floats(sdpa(keys.slice({}, {1, 1, 2}), keys, keys));
  };
  EXPECT_EQ(attend("1"), attend("100"));
}

TEST_F(Attending, EmptyShapesGiveEmptyResults) {
  for (const Shape& shape : {Shape{0, 2, 3, 4}, Shape{1, 0, 3, 4}, Shape{1, 2, 0, 4}, Shape{1, 2, 3, 0}}) {
    const Array x = zeros(gpu, shape);
    EXPECT_EQ(sdpa(x, x, x).to_tensor().shape(), shape);
    EXPECT_EQ(rope(x).to_tensor().shape(), shape);
  }
}

TEST_F(Attending, RefusesBadArguments) {
  const Array q = zeros(gpu, {2, 4, 3, 8}), k = zeros(gpu, {2, 2, 5, 8}), three = zeros(gpu, {2, 3, 5, 8});
  const Array wide = zeros(gpu, {1, 1, 1, 577}), endless = zeros(gpu, {}).broadcast_to({2, 2, past_31_bits, 8});
  EXPECT_USAGE(("sdpa: `q`", "i32", "float"), sdpa(q.cast(i32), k, k));
  EXPECT_USAGE(("sdpa: `v`", "f16", "cast"), sdpa(q, k, k.cast(f16)));
  EXPECT_USAGE(("sdpa: `k`", "another device"), sdpa(q, k.on(open_device("check")), k));
  EXPECT_USAGE(("sdpa: `k`", "empty Array"), sdpa(q, Array(), k));
  EXPECT_USAGE(("sdpa: `q`", "rank 4"), sdpa(q.reshape({8, 3, 8}), k, k));
  EXPECT_USAGE(("sdpa: `k`", "[1, 2, 5, 8]", "B and D"), sdpa(q, k.slice({}, {1}), k.slice({}, {1})));
  EXPECT_USAGE(("sdpa: `v`", "[2, 3, 5, 8]", "the same"), sdpa(q, k, three));
  EXPECT_USAGE(("sdpa: `k`", "3 heads", "divide the 4"), sdpa(q, three, three));
  EXPECT_USAGE(("sdpa: `q`", "577", "576"), sdpa(wide, wide, wide));
  EXPECT_USAGE(("sdpa: `k`", "2^30"), sdpa(q, endless, endless));
  EXPECT_USAGE(("sdpa: `q`", "2^30"), sdpa(endless, k, k));
  EXPECT_USAGE(("sdpa: `scale`", "finite"), sdpa(q, k, k, {.scale = NAN}));
  EXPECT_USAGE(("sdpa: `mask`", "i32", "boolean"), sdpa(q, k, k, {.mask = zeros(gpu, {5}, i32)}));
  EXPECT_USAGE(("sdpa: `mask`", "[2, 5]", "[2, 4, 3, 5]"), sdpa(q, k, k, {.mask = zeros(gpu, {2, 5})}));
  EXPECT_USAGE(("sdpa: `key_lengths`", "i64", "i32"), sdpa(q, k, k, {.key_lengths = zeros(gpu, {2}, i64)}));
  EXPECT_USAGE(("sdpa: `key_lengths`", "[1]", "[2]"), sdpa(q, k, k, {.key_lengths = ints(gpu, {1})}));
}

/// Rows that lie 2^30 elements apart, in memory of which little is touched.
void expect_reach_past_31_bits(const Gpu& gpu) {
  constexpr std::int64_t pitch = std::int64_t{1} << 30;
  if (!gpu.fits(6 * pitch)) GTEST_SKIP() << "the device has no room for 6 GiB";
  const Array table = Array::empty(gpu, f16, {3, pitch}).slice({0, pitch - 64}, {3, pitch});
  const Array heads = table.reshape({1, 1, 3, 64});
  table.assign_at(0, ints(gpu, {0, 1, 2}), ints(gpu, {1, 2, 6}).cast(f16).reshape({3, 1}));
  EXPECT_EQ(floats(embedding(table, ints(gpu, {2}))), Floats(64, 6));
  EXPECT_EQ(floats(rope(heads, {.positions = ints(gpu, {0, 0, 0})}).slice({0, 0, 2}, {})), Floats(64, 6));
  for (const std::int64_t queries : {1, 40})
    EXPECT_EQ(floats(sdpa(zeros(gpu, {1, 1, queries, 64}, f16), heads, heads)), Floats(queries * 64, 3));
}

TEST(CpuAttending, ReachesPast31Bits) { expect_reach_past_31_bits(open_device("cpu")); }
TEST_F(GpuAttending, ReachesPast31Bits) { expect_reach_past_31_bits(gpu); }

TEST_F(GpuAttending, TakesABatchOf65536) {
  const Array v = Array::normal(gpu, f16, {65536, 1, 1, 64}, 1);
  EXPECT_TRUE(floats(sdpa(v, v, v)) == floats(v));
}

/// In float64, over the first `count` keys.
std::vector<double> attend_on_host(const float* query, const Floats& keys, const Floats& values, std::size_t count,
                                   std::size_t depth) {
  std::vector<double> sums(depth);
  double total = 0;
  for (std::size_t key = 0; key < count; ++key) {
    const double weight =
        std::exp(std::inner_product(query, query + depth, &keys[key * depth], 0.0) / std::sqrt(depth));
    total += weight;
    for (std::size_t at = 0; at < depth; ++at) sums[at] += weight * static_cast<double>(values[key * depth + at]);
  }
  for (double& sum : sums) sum /= total;
  return sums;
}

void expect_long_attention(const Gpu& gpu, std::int64_t length, bool causal) {
  constexpr std::int64_t depth = 128;
  const Shape shape = {1, 1, length, depth};
  // Scores that spread widely leave a few keys with most of the weight, so the results are far from zero.
  const Array q = Array::normal(gpu, f16, shape, 1) * 4, k = Array::normal(gpu, f16, shape, 2);
  const Array v = Array::normal(gpu, f16, shape, 3).tanh();
  gpu.sync();
  gpu.reset_peak();
  const std::int64_t operand = shape.elements() * size_of(f16), others = gpu.used() - 3 * operand;
  const Array result = sdpa(q, k, v, {.causal = causal});
  gpu.sync();
  EXPECT_LE(gpu.peak() - others, 2 * (4 * operand));

  const Floats queries = floats(q), keys = floats(k), values = floats(v), got = floats(result);
  for (const std::int64_t row : {std::int64_t{0}, std::int64_t{127}, length / 3, length / 2, length - 1}) {
    const std::vector<double> want =
        attend_on_host(&queries[row * depth], keys, values, causal ? row + 1 : length, depth);
    for (std::int64_t at = 0; at < depth; ++at) ASSERT_NEAR(got[row * depth + at], want[at], 1e-3) << "row " << row;
  }
}

TEST(CpuAttending, LongSequencesNeedNoArrayOfScores) { expect_long_attention(open_device("cpu"), 1024, true); }
TEST_F(GpuAttending, LongSequencesNeedNoArrayOfScores) {
  for (const bool causal : {false, true}) expect_long_attention(gpu, 32768, causal);
}

TEST_F(Layers, RopeIsRightAtAFarPosition) {
  const Array pair = Tensor::from({1, 0}).reshape({1, 1, 1, 2}).on(gpu);
  const Floats turned = floats(rope(pair, {.positions = ints(gpu, {131071})}));
  EXPECT_NEAR(turned[0], -0.817983, 1e-5);
  EXPECT_NEAR(turned[1], -0.575242, 1e-5);
}

TEST_F(Layers, RopeIntoCacheWritesNothingOutsideTheCache) {
  const Array qkv = counting({1, 3, 3, 2}).on(gpu), keys = zeros(gpu, {1, 1, 3, 2}), values = zeros(gpu, {1, 1, 3, 2});
  const Array q = rope_into_cache(qkv, keys, values, {.positions = ints(gpu, {3, 0, -1})});
  EXPECT_ERROR(fault, ("rope_into_cache", "`positions`"), gpu.sync());
  EXPECT_EQ(floats(keys), Floats({8, 9, 0, 0, 0, 0}));
  EXPECT_EQ(floats(values), Floats({14, 15, 0, 0, 0, 0}));
}

TEST_F(Layers, RopeIntoCacheWritesNothingOnABadPage) {
  const Array qkv = counting({1, 3, 2, 2}).on(gpu), keys = zeros(gpu, {2, 1, 1, 2}), values = zeros(gpu, {2, 1, 1, 2});
  const Array q = rope_into_cache(qkv, keys, values, {.pages = ints(gpu, {1, 2}).reshape({1, 2})});
  EXPECT_ERROR(fault, ("rope_into_cache", "`pages`"), gpu.sync());
  EXPECT_EQ(floats(keys), Floats({0, 0, 4, 5}));
  EXPECT_EQ(floats(values), Floats({0, 0, 8, 9}));
}

TEST_F(Layers, RopeIntoCacheRefusesCachesThatDoNotSuit) {
  const Array qkv = zeros(gpu, {1, 4, 3, 2}), keys = zeros(gpu, {1, 1, 3, 2}), values = zeros(gpu, {1, 1, 3, 2});
  const auto with_caches = [&](const Shape& shape) {
    return rope_into_cache(qkv, zeros(gpu, shape), zeros(gpu, shape));
  };
  EXPECT_USAGE(("`keys`", "B and D"), with_caches({1, 1, 3, 4}));
  EXPECT_USAGE(("`qkv`", "4 heads"), with_caches({1, 2, 3, 2}));
  EXPECT_USAGE(("`qkv`", "3 steps"), with_caches({1, 1, 2, 2}));
  EXPECT_USAGE(("`values`", "[1, 1, 3, 2]"), rope_into_cache(qkv, keys, zeros(gpu, {1, 1, 4, 2})));
  EXPECT_USAGE(("`values`", "shares memory"), rope_into_cache(qkv, keys, keys));
  EXPECT_USAGE(("`keys`", "shares memory"), rope_into_cache(qkv, qkv.slice({0, 0}, {1, 1}), values));
}

TEST_F(Layers, EveryIndexOfAnEmptyTableIsBad) {
  const Array result = embedding(zeros(gpu, {0, 2}), ints(gpu, {0}));
  EXPECT_ERROR(fault, ("embedding", "`ids`"), gpu.sync());
  EXPECT_EQ(floats(result), Floats({0, 0}));
}

TEST_F(Layers, AssignAtMayOverwriteItsOwnIndices) {
  const Array x = ints(gpu, {2, 0, 1});
  x.assign_at(0, x, ints(gpu, {7, 8, 9}));
  EXPECT_EQ(floats(x), Floats({8, 9, 7}));
}

TEST_F(Layers, AssignAtKeepsTheLastSliceOfAnIndex) {
  const Array x = ints(gpu, {0, 0, 0});
  x.assign_at(0, ints(gpu, {1, 2, 1, 1}), ints(gpu, {6, 7, 8, 9}));
  EXPECT_EQ(floats(x), Floats({0, 9, 7}));
}

TEST_F(Layers, AReplayDrawsNewNumbers) {
  const Array counter = ints(gpu, {0});
  Array numbers;
  const Recording recording = gpu.record([&] {
    numbers = Array::uniform(counter, {5}, 9);
    counter.assign(counter + 1);
  });
  const Floats first = floats(numbers);
  gpu.replay(recording);
  EXPECT_NE(floats(numbers), first);
  EXPECT_EQ(floats(numbers), floats(Array::uniform(ints(gpu, {1}), {5}, 9)));
}

void expect_normal_like_check(const Gpu& gpu) {
  const auto draw = [](const Gpu& on) { return floats(Array::normal(on, f32, {20000}, 5)); };
  const Floats numbers = draw(gpu);
  EXPECT_TRUE(numbers == draw(open_device("check")));
  EXPECT_NEAR(std::accumulate(numbers.begin(), numbers.end(), 0.0) / 20000, 0, 0.03);
  EXPECT_NEAR(std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0) / 20000, 1, 0.04);
}

TEST(CpuAttending, NormalNumbersAreThoseOfEveryDevice) { expect_normal_like_check(open_device("cpu")); }
TEST_F(GpuAttending, NormalNumbersAreThoseOfEveryDevice) { expect_normal_like_check(gpu); }

void use_layers() {
  static const Gpu& gpu = *new Gpu(open_device("check"));
  const Array x = Array::full(gpu, f32, {1, 2, 2}, 16);
  if (floats(mean_pool(geglu(x), Array::full(gpu, boolean, {1, 2}, true))) != Floats{256}) std::_Exit(1);
}

TEST(LayersDeathTest, StillWorkInTheDestructorsOfGlobals) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto use_before_and_after_main = [] {
    std::atexit(use_layers);
    use_layers();
    std::exit(0);
  };
  EXPECT_EXIT(use_before_and_after_main(), testing::ExitedWithCode(0), "");
}

TEST_F(Layers, RefuseBadArguments) {
  const Array x = zeros(gpu, {2, 1, 3, 4}), rows = x.reshape({2, 3, 4}), table = x.reshape({6, 4});
  const Array two = ints(gpu, {0, 1});
  EXPECT_USAGE(("rope: `x`", "3 elements", "pairs"), rope(x.transpose({0, 1, 3, 2})));
  EXPECT_USAGE(("rope: `x`", "rank 4"), rope(rows));
  EXPECT_USAGE(("rope: `base`", "positive"), rope(x, {.base = 0}));
  EXPECT_USAGE(("rope: `positions`", "[3] or [2, 3]"), rope(x, {.positions = two}));
  EXPECT_USAGE(("rope: `frequencies`", "f32"), rope(x, {.frequencies = two}));
  EXPECT_USAGE(("embedding: `table`", "rank 2"), embedding(rows, two));
  EXPECT_USAGE(("embedding: `ids`", "f32", "integer"), embedding(table, two.cast(f32)));
  EXPECT_USAGE(("embedding: `ids`", "rank 8"), embedding(table, two.reshape({1, 1, 1, 1, 1, 1, 1, 2})));
  EXPECT_USAGE(("gather_rows: `indices`", "[1, 2]", "[2, 2]"), gather_rows(rows, two.reshape({1, 2})));
  EXPECT_USAGE(("take_along: `x`", "no axis 2"), table.take_along(two, 2));
  EXPECT_USAGE(("take_along: `indices`", "[2, 1]", "[6, 4]"), table.take_along(two.reshape({2, 1}), 1));
  EXPECT_USAGE(("assign_at: `source`", "[6, 4]", "[2, 4]"), table.assign_at(0, two, table));
  EXPECT_USAGE(("assign_at: `indices`", "rank 1"), table.assign_at(0, two.reshape({1, 2}), table));
  EXPECT_USAGE(("assign_at: `target`", "broadcast"), two.broadcast_to({3, 2}).assign_at(0, two, two));
  EXPECT_USAGE(("geglu: `x`", "halves"), geglu(table.slice({}, {6, 3})));
  EXPECT_USAGE(("mean_pool: `mask`", "boolean"), mean_pool(rows, zeros(gpu, {2, 3})));
  EXPECT_USAGE(("mean_pool: `mask`", "[2, 3]"), mean_pool(rows, two.cast(boolean)));
  EXPECT_USAGE(("normal: `dtype`", "i32"), Array::normal(gpu, i32, {2}, 0));
  EXPECT_USAGE(("uniform: `counter`", "one element"), Array::uniform(two, {2}, 0));
}

}  // namespace
}  // namespace giz::test
