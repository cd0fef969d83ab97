// The plain and subgroup tiers, against values worked out by hand.
#include <bit>
#include <cfenv>
#include <cmath>
#include <functional>
#include <limits>

#include "tests/interpreter/running.hpp"
#include "tests/support/errors.hpp"

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace giz::test {
namespace {

using enum DType;
using Words = std::vector<std::uint32_t>;
using Longs = std::vector<std::int64_t>;

constexpr std::int32_t lowest = INT32_MIN, highest = INT32_MAX;
constexpr float infinity = std::numeric_limits<float>::infinity(), nan = std::numeric_limits<float>::quiet_NaN();

/// `formula(a[i], b[i])`, one thread for each i. The operands come from memory, so nothing is folded.
template <class Result, class T>
std::vector<Result> apply(DType dtype, std::vector<T> a, std::vector<T> b,
                          const std::function<Value(const Value&, const Value&)>& formula) {
  Builder k("formula", static_cast<int>(a.size()));
  const Memory left = k.input(dtype), right = k.input(dtype);
  const Value result = formula(left.load(k.thread()), right.load(k.thread()));
  k.output(result.dtype()).store(k.thread(), result);
  std::vector<Result> results(a.size());
  run(k, 1, {bytes_of(a), bytes_of(b), bytes_of(results)});
  return results;
}

template <class Result, class T>
std::vector<Result> apply(DType dtype, const std::vector<T>& a, const std::function<Value(const Value&)>& formula) {
  return apply<Result>(dtype, a, a, [&](const Value& x, const Value&) { return formula(x); });
}

#define OF_TWO(formula) [](const Value& a, const Value& b) { return formula; }
#define OF_ONE(formula) [](const Value& a) { return formula; }

TEST(Arithmetic, AVariableBesideAHostBooleanMeansItsValue) {
  Builder k("flags", 2);
  const Memory out = k.output(i32);
  const Variable is_second = k.variable(k.thread() == 1);
  const bool yes = true, no = false;
  for (int row = 0; const Value& flag : {is_second && yes, yes && is_second, is_second || no, no || is_second,
                                         is_second && no, yes || is_second})
    out.store(k.thread() + 2 * row++, cast(flag, i32));
  Ints flags(12);
  run(k, 1, {bytes_of(flags)});
  EXPECT_EQ(flags, (Ints{0, 1, 0, 1, 0, 1, 0, 1, 0, 0, 1, 1}));
}

TEST(Arithmetic, SignedIntegersWrapAndNeverTrap) {
  const Ints x = {7, -7, lowest, highest, 5}, y = {2, 2, -1, 1, 0};
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(a + b)), (Ints{9, -5, highest, lowest, 5}));
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(a - b)), (Ints{5, -9, lowest + 1, highest - 1, 5}));
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(a * b)), (Ints{14, -14, lowest, highest, 0}));
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(a / b)), (Ints{3, -3, lowest, highest, 0}));
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(a % b)), (Ints{1, -1, 0, 0, 0}));
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(mul_high(a, b))), (Ints{0, -1, 0, 0, 0}));
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(min(a, b))), (Ints{2, -7, lowest, 1, 0}));
  EXPECT_EQ(apply<int>(i32, x, y, OF_TWO(a >> b)), (Ints{1, -2, -1, highest / 2, 5}));
  EXPECT_EQ(apply<int>(i32, x, OF_ONE(abs(a))), (Ints{7, 7, lowest, highest, 5}));
  EXPECT_EQ(apply<int>(i32, x, OF_ONE(-a)), (Ints{-7, 7, lowest, -highest, -5}));
  EXPECT_EQ(apply<std::int64_t>(i64, Longs{INT64_MIN, 1LL << 40}, Longs{-1, 3}, OF_TWO(a / b)),
            (Longs{INT64_MIN, 366503875925}));
  EXPECT_EQ(apply<std::int64_t>(i64, Longs{1, 3}, Longs{40, 65}, OF_TWO(a << b)), (Longs{1LL << 40, 6}));
}

TEST(Arithmetic, UnsignedIntegersAndBits) {
  const Words x = {0xFFFFFFFF, 0x80000000, 12, 0}, y = {0xFFFFFFFF, 33, 10, 0};
  EXPECT_EQ(apply<unsigned>(u32, x, y, OF_TWO(a / b)), (Words{1, 65075262, 1, 0}));
  EXPECT_EQ(apply<unsigned>(u32, x, y, OF_TWO(mul_high(a, b))), (Words{0xFFFFFFFE, 16, 0, 0}));
  EXPECT_EQ(apply<unsigned>(u32, x, y, OF_TWO(max(a, b))), (Words{0xFFFFFFFF, 0x80000000, 12, 0}));
  EXPECT_EQ(apply<unsigned>(u32, x, y, OF_TWO(a >> b)), (Words{1, 0x40000000, 0, 0}));
  EXPECT_EQ(apply<unsigned>(u32, x, y, OF_TWO((a & b) | (~a ^ b) << 28)),
            (Words{0xFFFFFFFF, 0xE0000000, 0x90000008, 0xF0000000}));
  EXPECT_EQ(apply<unsigned>(u32, x, OF_ONE(leading_zeros(a))), (Words{0, 0, 28, 32}));
  EXPECT_EQ(apply<unsigned>(u32, x, OF_ONE(popcount(a))), (Words{32, 1, 2, 0}));
}

TEST(Arithmetic, Floats) {
  const Floats x = {-0.0F, 0.0F, nan, 1, 3}, y = {0.0F, -0.0F, 1, nan, 2};
  const auto bits_or_one_for_nan = [](const Value& v) { return select(v != v, 1, bitcast(v, u32)); };
  EXPECT_EQ(apply<unsigned>(f32, x, y, [&](const Value& a, const Value& b) { return bits_or_one_for_nan(min(a, b)); }),
            (Words{0x80000000, 0x80000000, 1, 1, 0x40000000}));
  EXPECT_EQ(apply<unsigned>(f32, x, y, [&](const Value& a, const Value& b) { return bits_or_one_for_nan(max(a, b)); }),
            (Words{0, 0, 1, 1, 0x40400000}));
  EXPECT_EQ(apply<int>(f32, x, y, OF_TWO(cast(a == b, i32) + 2 * cast(a >= b, i32) + 4 * cast(!(a > b), i32))),
            (Ints{7, 7, 4, 4, 2}));

  const Floats halves = {0.5F, 1.5F, 2.5F, -1.5F};
  EXPECT_EQ(apply<float>(f32, halves, OF_ONE(round(a))), (Floats{0, 2, 2, -2}));
  EXPECT_EQ(apply<float>(f32, halves, OF_ONE(floor(a))), (Floats{0, 1, 2, -2}));
  EXPECT_EQ(apply<float>(f32, halves, OF_ONE(ceil(a))), (Floats{1, 2, 3, -1}));
  EXPECT_EQ(apply<float>(f32, halves, OF_ONE(trunc(a))), (Floats{0, 1, 2, -1}));
  // (1 + 2^-12)^2 = 1 + 2^-11 + 2^-24, whose last term only the fused form keeps.
  EXPECT_EQ(apply<float>(f32, Floats{1 + 0x1p-12F}, OF_ONE(fma(a, a, -1))), Floats{0x1p-11F + 0x1p-24F});
  EXPECT_EQ(apply<float>(f32, Floats{1 + 0x1p-12F}, OF_ONE(a * a - 1)), Floats{0x1p-11F});
  EXPECT_EQ(
      apply<float>(f32, Floats{4}, OF_ONE(sqrt(a) + fast_rsqrt(a) + fast_reciprocal(a) + fast_exp2(a) * fast_log2(a))),
      Floats{34.75F});
  EXPECT_NEAR(apply<float>(f32, Floats{0.5F}, OF_ONE(fast_tanh(a)))[0], 0.4621172, 1e-6);
}

TEST(Arithmetic, BytesAndPairs) {
  EXPECT_EQ(apply<unsigned>(u32, Words{0x0527, 0xFFFF'8ABC}, OF_ONE(permute_bytes(0x33221100, 0x77665544, a))),
            (Words{0x00552277, 0x00223344}));
  // 255 x -128 + 2 x 3, and then the sum.
  EXPECT_EQ(apply<int>(i32, Ints{0x00FF0002}, OF_ONE(dot_bytes(a, 0x05800503, 40))), Ints{-32594});
  // 17 x 17 is 289, which rounds to 288 in bf16 unless the sum is fused.
  EXPECT_EQ(apply<float>(f32, Floats{17}, OF_ONE(cast(fast_fma(cast(a, bf16), 17, -288), f32))), Floats{1});
}

TEST(Arithmetic, Casts) {
  const Floats x = {-1.9F, 3e9F, -infinity, nan, 1e19F};
  EXPECT_EQ(apply<int>(f32, x, OF_ONE(cast(a, i32))), (Ints{-1, highest, lowest, 0, highest}));
  EXPECT_EQ(apply<unsigned>(f32, x, OF_ONE(cast(a, u32))), (Words{0, 3000000000, 0, 0, 0xFFFFFFFF}));
  EXPECT_EQ(apply<std::int64_t>(f32, x, OF_ONE(cast(a, i64))), (Longs{-1, 3000000000, INT64_MIN, 0, INT64_MAX}));
  EXPECT_EQ(apply<float>(i32, Ints{16777217, 16777219}, OF_ONE(cast(a, f32))), (Floats{16777216.0F, 16777220.0F}));
  EXPECT_EQ(apply<int>(i32, Ints{200, -1}, OF_ONE(cast(cast(a, i8), i32) + 1000 * cast(cast(a, u8), i32))),
            (Ints{199944, 254999}));
  EXPECT_EQ(apply<float>(f32, Floats{3.14F, 1.00390625F, 1.01171875F}, OF_ONE(cast(cast(a, bf16), f32))),
            (Floats{3.140625F, 1, 1.015625F}));
  EXPECT_EQ(apply<std::uint16_t>(f32, Floats{1, 65520, 0x1p-24F, 0x1p-25F}, OF_ONE(cast(a, f16))),
            (std::vector<std::uint16_t>{0x3C00, 0x7C00, 1, 0}));
}

TEST(Arithmetic, IgnoresAndKeepsTheCallersFloatMode) {
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(FE_UPWARD);
#if defined(__SSE__)
  _mm_setcsr(_mm_getcsr() | 0x8040);  // Flushes subnormal inputs and results.
#endif
  const Words sums =
      apply<unsigned>(f32, Floats{1, 0x1p-149F}, Floats{0x1p-30F, 0x1p-149F}, OF_TWO(bitcast(a + b, u32)));
  const int rounding = std::fegetround();
  std::fesetenv(&saved);
  EXPECT_EQ(sums, (Words{0x3F800000, 2}));
  EXPECT_EQ(rounding, FE_UPWARD);
}

TEST(Values, KnowTheirThreadAndScalars) {
  Builder k("identity", 40);
  const Memory out = k.output(i64);
  const Value place = k.blocks() * 10000 + k.block() * 1000 + k.subgroup() * 100 + k.lane();
  out.store(k.global_index(), k.scalar(i64) + cast(place, i64));
  Longs results(80);
  run(k, 2, {bytes_of(results)}, {1ULL << 40});
  EXPECT_EQ(results[31], (1LL << 40) + 20031);
  EXPECT_EQ(results[79], (1LL << 40) + 21107);
}

TEST(Values, VectorsAreRearrangedAndMaskedByElement) {
  Builder k("vectors", 2);
  const Memory in = k.input(i32), out = k.output(i32);
  const Value steps = pack({k.constant(i32, 0), k.constant(i32, 1), k.constant(i32, 2), k.constant(i32, 3)});
  const Value first = k.thread() * 4;
  const Value four = in.load_vector(first, 4, first + steps < 6, -1);
  const Value high_half = cast(extract(bitcast(extract(four, 0), u16), 1), i32);
  out.store_vector(first, pack({extract(four, 2, 2), extract(four, 1), high_half}), steps != 2 || k.thread() == 0);
  Ints input = {0x70001, 2, 3, 4, 0x90005, 6}, results(8, 99);
  run(k, 1, {bytes_of(input), bytes_of(results)});
  EXPECT_EQ(results, (Ints{3, 4, 2, 7, -1, -1, 99, 9}));
}

TEST(Control, EachThreadTakesItsOwnPath) {
  Builder k("collatz", 7);
  const Memory steps = k.output(i32), sums = k.output(i32);
  const Variable n = k.variable(k.thread() + 1), count = k.variable(0), sum = k.variable(0);
  k.loop_while([&] { return n != 1; },
               [&] {
                 k.when(n % 2 == 0, [&] { n.set(n / 2); }, [&] { n.set(3 * n + 1); });
                 count.set(count + 1);
               });
  const Value weight = k.thread() * 0 + 10;  // Made outside both loops and needed on every trip.
  k.loop(1, k.thread(), 2,
         [&](const Value& i) { k.loop(0, i, 1, [&](const Value& j) { sum.set(sum + weight + j); }); });
  steps.store(k.thread(), count);
  sums.store(k.thread(), sum);
  Ints counts(7), totals(7);
  run(k, 1, {bytes_of(counts), bytes_of(totals)});
  EXPECT_EQ(counts, (Ints{0, 1, 7, 2, 5, 8, 16}));
  EXPECT_EQ(totals, (Ints{0, 0, 10, 10, 43, 43, 103}));
}

TEST(Control, BarriersOrderWorkgroupMemory) {
  Builder k("tree", 64);
  const Memory out = k.output(i32), partial = k.shared(i32, 64);
  const Value t = k.thread();
  partial.store(t, k.global_index());
  k.loop(0, 6, 1, [&](const Value& level) {
    k.barrier();
    k.when(t < (32 >> level), [&] { partial.store(t, partial.load(t) + partial.load(t + (32 >> level))); });
  });
  k.when(t == 0, [&] { out.store(k.block(), partial.load(0)); });
  Ints sums(2);
  run(k, 2, {bytes_of(sums)});
  EXPECT_EQ(sums, (Ints{2016, 6112}));
}

TEST(Control, AThreadThatSpinsLetsTheHolderOfItsLockGoOn) {
  Builder k("lock", 8);
  const Memory state = k.output(i32);
  k.loop_while([&] { return state.compare_exchange(0, 0, 1) != 0; }, [] {});
  state.store(1, state.load(1) + k.thread());
  state.atomic_exchange(0, 0);
  Ints words(2);
  run(k, 1, {bytes_of(words)});
  EXPECT_EQ(words, (Ints{0, 28}));
}

TEST(Atomics, GiveTheOldValue) {
  Builder k("atomics", 3);
  const Memory words = k.output(i32), old = k.output(i32), real = k.output(f32);
  old.store(k.thread(), words.atomic_add(0, 10));
  words.atomic_min(1, k.thread() - 1);
  words.atomic_max(2, k.thread() - 1);
  words.compare_exchange(3, 0, k.thread() + 5);
  real.atomic_add(0, 0.5);
  Ints state(4), olds(3);
  Floats total = {1};
  run(k, 1, {bytes_of(state), bytes_of(olds), bytes_of(total)});
  EXPECT_EQ(state, (Ints{30, -1, 1, 5}));
  EXPECT_EQ(olds, (Ints{0, 10, 20}));
  EXPECT_EQ(total, Floats{2.5F});
}

TEST(Subgroups, ExchangeAndReduceEvenWhenCutShort) {
  Builder k("subgroups", 37);
  const Memory out = k.output(i32);
  const Value t = k.thread();
  out.store_vector(t * 8, pack({subgroup_sum(t), subgroup_min(t), subgroup_max(t), shuffle(t, 34)}));
  out.store(t * 8 + 4, shuffle_xor(t, 1));
  Ints results(37 * 8);
  run(k, 1, {bytes_of(results)});
  const auto of_thread = [&](int thread) { return Ints(&results[thread * 8], &results[thread * 8 + 5]); };
  EXPECT_EQ(of_thread(9), (Ints{496, 0, 31, 2, 8}));
  EXPECT_EQ(of_thread(34), (Ints{170, 32, 36, 34, 35}));
}

TEST(Subgroups, AddAsATree) {
  // Lanes 1 and 17 meet first; added in lane order, each 1 would be lost beside 2^24.
  Floats x(32);
  x[0] = 0x1p24F;
  x[1] = x[17] = 1;
  EXPECT_EQ(apply<float>(f32, x, OF_ONE(subgroup_sum(a))), Floats(32, 0x1p24F + 2));
}

TEST(Faults, AnAccessOutsideMemoryTouchesNothing) {
  for (const std::int64_t index : {std::int64_t{-1}, std::int64_t{3}, INT64_MAX, INT64_MIN}) {
    Builder k("overrun", 1);
    const Memory out = k.output(i32);
    out.store_vector(k.scalar(i64), splat(k.constant(i32, 7), 2), Alignment::element);
    Ints memory(6);
    const std::span<std::byte> middle = bytes_of(memory).subspan(4, 16);
    EXPECT_TRUE(throws(Kind::fault, {"overrun", "store of 2 elements", "which has 4"},
                       [&] { run(k, 1, {middle}, {static_cast<std::uint64_t>(index)}); }));
    EXPECT_EQ(memory, Ints(6));
  }
}

TEST(Faults, AFailedRequirementLetsTheKernelFinish) {
  Builder k("picky", 4);
  const Memory out = k.output(i32);
  k.require(k.global_index() < 6, "too far");
  out.store(k.global_index(), 1);
  Ints results(12);
  EXPECT_TRUE(throws(Kind::fault, {"workgroup 1, thread 2: too far"}, [&] { run(k, 3, {bytes_of(results)}); }));
  EXPECT_EQ(results, Ints(12, 1));
}

TEST(Faults, WrongArgumentsAreRefused) {
  Builder k("needy", 1);
  k.output(i32).store(0, 1);
  EXPECT_TRUE(throws(Kind::usage, {"0 buffers", "takes 1"}, [&] { run(k, 1, {}); }));
}

}  // namespace
}  // namespace giz::test
