// Lowering for targets that lack some dtypes: a program leaves the same bytes before and after.
#include <giz/kernel.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/lower/lower.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

using enum DType;
using Bytes = std::vector<std::byte>;
using Numbers = std::vector<std::uint64_t>;

constexpr DType stored_dtypes[] = {i8, u8, i32, u32, i64, f16, bf16, f32};
constexpr int subgroup_size = 32;
constexpr std::byte guard{0xA5};

/// Each bit of `lacks` takes one group of dtypes away. The target has every optional operation, and no matrix unit.
ir::TargetInfo target_without(int lacks) {
  ir::TargetInfo target;
  target.ops = target.ops.with(ir::Tier::subgroup).with(ir::Tier::optional);
  target.subgroup_size = subgroup_size;
  constexpr ir::DTypes groups[] = {{i64}, {f16}, {bf16}, {i8, u8, u16, f16, bf16}};
  for (std::size_t bit = 0; bit < std::size(groups); ++bit)
    if ((lacks >> bit & 1) != 0) target.dtypes = target.dtypes.without(groups[bit]);
  return target;
}

Bytes bytes_of(const Numbers& numbers, DType dtype) {
  const auto size = static_cast<std::size_t>(size_of(dtype));
  Bytes bytes(numbers.size() * size);
  for (std::size_t at = 0; at < numbers.size(); ++at) std::memcpy(&bytes[at * size], &numbers[at], size);
  return bytes;
}

Bytes noise(std::int64_t count, DType dtype, unsigned seed = 1) {
  std::mt19937 random(seed);
  Bytes bytes(static_cast<std::size_t>(count * size_of(dtype)));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

/// Gives every NaN the same bits.
void forget_payloads(Bytes& bytes, DType dtype) {
  if (!is_float(dtype)) return;
  const auto size = static_cast<std::size_t>(size_of(dtype));
  const std::uint32_t infinity = dtype == f16 ? 0x7C00 : dtype == bf16 ? 0x7F80 : 0x7F800000;
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &bytes[at], size);
    if ((bits & ~(1U << (8 * size - 1))) > infinity) std::memset(&bytes[at], 0xFF, size);
  }
}

struct Arguments {
  std::vector<Bytes> buffers;
  Numbers scalars = {};
  std::int64_t blocks = 1;
  /// How many elements past a multiple of 16 bytes each buffer starts.
  int offset = 0;
};

/// Runs the program as the core would. Gives the buffers, each with the guard bytes around it.
std::vector<Bytes> run(const ir::Module& source, const ir::Lowered& lowered, const Arguments& arguments) {
  std::vector<Bytes> arenas;
  std::vector<std::span<std::byte>> spans;
  Numbers scalars = arguments.scalars;
  arenas.reserve(arguments.buffers.size());
  for (const ir::Memory& memory : source.memories) {
    if (!memory.is_buffer()) continue;
    const Bytes& data = arguments.buffers[memory.parameter];
    std::size_t first = 16 + arguments.offset * size_of(memory.dtype), end = first + data.size();
    Bytes& arena = arenas.emplace_back(end + 16, guard);
    std::ranges::copy(data, &arena[first]);
    if (std::ranges::count(lowered.word_buffers, memory.parameter) != 0) {
      scalars.push_back(first % 4);
      first -= first % 4;
      end += -end % 4;
    }
    spans.emplace_back(&arena[first], end - first);
  }
  ir::interpret(lowered.module.view(), {subgroup_size, arguments.blocks, spans, scalars});
  for (const ir::Memory& memory : source.memories)
    if (memory.is_buffer()) forget_payloads(arenas[memory.parameter], memory.dtype);
  return arenas;
}

/// Holds the lowered program to the original, for every set of missing dtypes that touches it.
void expect_same_bytes(Builder& k, const Arguments& arguments) {
  const Program program = k.finish();
  const ir::Module& source = ir::module_of(program);
  const std::vector<Bytes> expected = run(source, {source, {}}, arguments);
  std::vector<std::string> tried;
  for (int lacks = 0; lacks < 16; ++lacks) {
    SCOPED_TRACE(testing::Message() << program.name() << ", lacking " << lacks << ", offset " << arguments.offset);
    const ir::TargetInfo target = target_without(lacks);
    const ir::Lowered lowered = ir::lower(source, target);
    ASSERT_TRUE(
        std::ranges::all_of(lowered.module.instructions, [&](auto& row) { return target.dtypes.has(row.type.dtype); }));
    ASSERT_TRUE(std::ranges::all_of(lowered.module.memories, [&](auto& row) { return target.dtypes.has(row.dtype); }));
    std::string identity = ir::fingerprint(lowered.module.view());
    if (std::ranges::count(tried, identity) != 0) continue;
    tried.push_back(std::move(identity));
    const std::vector<Bytes> found = run(source, lowered, arguments);
    for (std::size_t buffer = 0; buffer < found.size(); ++buffer) {
      const auto wrong = std::ranges::mismatch(found[buffer], expected[buffer]).in1;
      ASSERT_TRUE(wrong == found[buffer].end())
          << "buffer " << buffer << ", byte " << wrong - found[buffer].begin() - 16;
    }
  }
}

/// Applies `function` to the inputs, `elements` at a time.
void expect_same_map(const std::string& name, DType dtype, Numbers a, Numbers b, int elements,
                     const std::function<Value(Value, Value)>& function) {
  constexpr int threads = 64;
  a.resize(round_up<std::size_t>(a.size(), threads * elements));
  b.resize(a.size());
  Builder k(name, threads);
  const Value i = k.global_index(), x = k.input(dtype).load_vector(i * elements, elements);
  const Value result = function(x, k.input(dtype).load_vector(i * elements, elements));
  k.output(result.dtype()).store(i * result.elements(), result);
  const Bytes room(a.size() / elements * result.elements() * size_of(result.dtype()));
  expect_same_bytes(k, {{bytes_of(a, dtype), bytes_of(b, dtype), room}, {}, std::ssize(a) / threads / elements});
}

/// Around the powers of two at which words and roundings end, with both signs.
Numbers edge_integers() {
  Numbers numbers;
  for (const int power : {0, 1, 5, 6, 31, 32, 33, 62, 63}) {
    for (const int step : {-1, 0, 1}) {
      numbers.push_back((std::uint64_t{1} << power) + step);
      numbers.push_back(-numbers.back());
    }
  }
  return numbers;
}

/// Of every length, many of them at or beside a tie between two floats.
Numbers random_integers(int count, unsigned seed) {
  std::mt19937_64 random(seed);
  Numbers numbers;
  while (std::ssize(numbers) < count) {
    std::uint64_t number = random() >> random() % 64;
    if (random() % 2 == 0) number = ((random() >> 39 | 1 << 24 | 1) << random() % 39) + random() % 3 - 1;
    numbers.push_back(random() % 2 == 0 ? number : -number);
  }
  return numbers;
}

/// Bit patterns that try the casts from a dtype.
Numbers samples_of(DType dtype) {
  Numbers numbers = edge_integers();
  for (const std::uint64_t number : random_integers(700, 1)) numbers.push_back(number);
  if (!is_float(dtype)) return numbers;
  for (std::size_t at = 0, count = numbers.size(); at < count; ++at) {
    const auto whole = static_cast<double>(static_cast<std::int64_t>(numbers[at]));
    numbers.push_back(convert_float(std::bit_cast<std::uint64_t>(whole * (at % 2 == 0 ? 1 : 0.7)), f64, dtype));
  }
  for (const double special : {HUGE_VAL, -HUGE_VAL, -0.0, -0.5, 0x1p63, -0x1p63, 1e30, -1e30})
    numbers.push_back(convert_float(std::bit_cast<std::uint64_t>(special), f64, dtype));
  return numbers;
}

TEST(MissingTypes, EveryHalfFloatWidens) {
  Numbers all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const DType dtype : {f16, bf16})
    expect_same_map("widen", dtype, all, {}, 16, [](Value x, Value) { return cast(x, f32); });
}

TEST(MissingTypes, RoundingToHalfFloatsAtAndBesideEveryKindOfTie) {
  for (const DType dtype : {f16, bf16}) {
    Numbers singles = {0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF, 0x7F7FFFFF, 0x477FEFFF, 0x477FF000, 0x47800000};
    for (std::uint64_t half = 0; half < 1 << 16; ++half) {
      if ((half + 2) % 128 > 4 && half % 29 != 0) continue;  // Each change of exponent, and some between.
      const std::uint64_t exact = convert_float(half, dtype, f32),
                          next = convert_float((half + 1) & 0xFFFF, dtype, f32);
      const auto real = [](std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); };
      const auto tie = std::bit_cast<std::uint32_t>(real(exact) + (real(next) - real(exact)) / 2);
      singles.insert(singles.end(), {exact, tie - 1, tie, tie + 1});
    }
    expect_same_map("round", f32, singles, {}, 16, [&](Value x, Value) { return cast(x, dtype); });
  }
}

TEST(MissingTypes, EveryCast) {
  for (const DType from : stored_dtypes) {
    const Numbers samples = samples_of(from);
    for (const DType to : stored_dtypes) {
      const std::string name = formatted("cast {} to {}", name_of(from), name_of(to));
      expect_same_map(name, from, samples, {}, 4, [&](Value x, Value) { return cast(x, to); });
    }
    expect_same_map("to boolean", from, samples, {}, 1, [&](Value x, Value) { return cast(x, boolean); });
  }
}

TEST(MissingTypes, CastsOfTheDtypesThatNoTargetHas) {
  for (const auto& [from, to] : {std::pair{u64, f32}, {f32, u64}, {u64, bf16}, {i16, u64}, {f32, i16}})
    expect_same_map("cast", from, samples_of(from), {}, 4, [dtype = to](Value x, Value) { return cast(x, dtype); });
}

TEST(MissingTypes, EveryBitcast) {
  const Numbers samples = random_integers(512, 2);
  for (const DType from : stored_dtypes) {
    for (const DType to : stored_dtypes) {
      const std::string name = formatted("bitcast {} to {}", name_of(from), name_of(to));
      // As few elements as will do, which may be less than a word, and then several words.
      for (const int elements : {static_cast<int>(ceil_div(size_of(to), size_of(from))), 16})
        expect_same_map(name, from, samples, {}, elements, [&](Value x, Value) { return bitcast(x, to); });
    }
  }
}

TEST(MissingTypes, Arithmetic) {
  Numbers a = random_integers(1000, 3), b = random_integers(1000, 4);
  const Numbers edges = edge_integers();
  for (const std::uint64_t x : edges) {
    a.insert(a.end(), edges.size(), x);
    b.insert(b.end(), edges.begin(), edges.end());
  }
  const std::pair<const char*, Value (*)(Operand, Operand)> operations[] = {
      {"+", &operator+ },
       {"-", &operator- },
        {"*", &operator* },
         {"/", &operator/ },
          {"%", &operator% },
           {"&", &operator& },
            {"|", &operator| },
             {"^", &operator^ },
              {"<<", &operator<< },
               {">>", &operator>> },
                {"<", &operator<},
                 {"<=", &operator<= }, {"==", &operator== }, {"!=", &operator!= }, {"min", &min}, {"max", &max}};
  for (const auto& [name, operation] : operations) {
    for (const DType dtype : {i64, i8, u8}) expect_same_map(name, dtype, a, b, 2, operation);
    expect_same_map(name, i64, edges, {edges.rbegin(), edges.rend()}, 1, operation);
  }
  expect_same_map("negate", i64, a, b, 2, [](Value x, Value) { return -x; });
  expect_same_map("abs", i64, a, b, 2, [](Value x, Value) { return abs(x); });
  expect_same_map("invert", i64, a, b, 2, [](Value x, Value) { return ~x; });
  for (const DType dtype : {f16, bf16})
    expect_same_map("fma", dtype, a, b, 2, [](Value x, Value y) { return fma(x, y, 1.5); });
}

TEST(MissingTypes, ValuesMoveThroughVectorsVariablesAndLanes) {
  for (const DType dtype : stored_dtypes) {
    Builder k("move", 32);
    const Value i = k.thread(), given = k.input(dtype).load_vector(i * 4, 4), first = extract(given, 0);
    const Variable held = k.variable(splat(k.scalar(dtype), 4));
    k.when(i % 3 != 0, [&] { held.set(pack({extract(given, 2, 2), k.constant(dtype, 77), first})); });
    const Memory out = k.output(dtype);
    out.store(i * 8, select(i % 5 == 0, given, held));
    out.store(i * 8 + 4, pack({shuffle_xor(first, 3), subgroup_sum(first), subgroup_min(first), subgroup_max(first)}));
    const std::uint64_t slot = dtype == i64 ? 0x8765432112345678 : is_float(dtype) ? 0x3FC00000 : 100;
    expect_same_bytes(k, {{noise(128, dtype), noise(256, dtype, 2)}, {slot}});
  }
}

TEST(MissingTypes, NeighboursStoreToOneWordAtAnyStartAndSize) {
  for (const DType dtype : stored_dtypes) {
    for (const DType index : {i32, u32, i64}) {
      for (int offset = 0; offset < 4; ++offset) {
        Builder k("reverse", 32);
        const Value i = k.global_index(index), count = k.constant(index, 57);
        const Memory in = k.input(dtype), out = k.output(dtype);
        in.prefetch(i + 1000);
        const Value element = in.load(count - 1 - i, i < count && i % 7 != 0, 9);
        k.when(i < count && i % 11 != 0, [&] { out.store(i, element); });
        expect_same_bytes(k, {{noise(57, dtype), noise(57, dtype, 2)}, {}, 2, offset});
      }
    }
  }
}

TEST(MissingTypes, ThreadsThatStoreTheSameElementLeaveItsNeighbours) {
  Builder k("flags", 32);
  k.output(u8).store(k.thread() % 2 * 2, 200);
  expect_same_bytes(k, {{noise(4, u8)}});
}

TEST(MissingTypes, MaskedVectors) {
  for (const DType dtype : stored_dtypes) {
    for (const bool aligned : {false, true}) {
      for (const bool each : {false, true}) {
        Builder k("masked", 8);
        const int elements = aligned ? 4 : 3, count = each ? 21 : 8 * elements;
        const Alignment alignment = aligned ? Alignment::vector : Alignment::element;
        // The first and the last vector hang over the buffer's ends.
        const Value first = k.global_index(i64) * elements - (each && !aligned ? 1 : 0);
        std::vector<Value> places(static_cast<std::size_t>(elements));
        for (int at = 0; Value & place : places) place = first + at++;
        const Value place = each ? pack(places) : first, inside = place >= 0 && place < count;
        const Value vector = k.input(dtype).load_vector(first, elements, inside && place % 5 != 0, 9, alignment);
        k.output(dtype).store_vector(first, vector, inside && place % 7 != 0, alignment);
        expect_same_bytes(k, {{noise(count, dtype), noise(count, dtype, 2)}, {}, 1, aligned ? 0 : 1});
      }
    }
  }
}

TEST(MissingTypes, WorkgroupMemoryAndAsyncCopies) {
  for (const DType dtype : stored_dtypes) {
    Builder k("staged", 13);
    const int chunk = static_cast<int>(16 / size_of(dtype));
    const Memory in = k.input(dtype), out = k.output(dtype);
    const Memory staged = k.shared(dtype, 13 * chunk, Swizzle::bytes32), odd = k.shared(dtype, 13);
    const Value i = k.global_index(i64);
    k.copy_async(staged, i * chunk, in, i * chunk, chunk, i != 5);
    k.commit_copies();
    k.await_copies();
    k.barrier();
    odd.store(i, staged.load((12 - i) * chunk + i % chunk));
    k.barrier();
    out.store(i, odd.load((i + 1) % 13));
    expect_same_bytes(k, {{noise(13 * chunk, dtype), noise(13, dtype, 2)}});
  }
}

TEST(MissingTypes, LoopsCountPastAWord) {
  Builder k("loops", 8);
  const Value i = k.global_index(i64), begin = k.scalar(i64);
  const Variable sum = k.variable(i);
  k.loop(begin + i, begin + 9, 2, [&](Value outer) {
    k.loop(0, 2, 1, [&](Value middle) {
      k.loop(-outer, outer, outer, [&](Value inner) { sum.set(sum * 3 + inner + cast(middle, i64)); });
    });
  });
  k.output(i64).store(i, sum);
  expect_same_bytes(k, {{noise(8, i64)}, {0xFFFFFFFC}});
}

TEST(MissingTypes, AtomicSumsCarryBetweenWords) {
  Builder k("sum", 64);
  const Value i = k.global_index(), term = k.input(i64).load(i);
  k.output(i64).atomic_add(i % 3, term);
  expect_same_bytes(k, {{noise(128, i64), noise(3, i64, 2)}, {}, 2});
}

TEST(MissingTypes, TheOldValueOfAWideAtomicIsRefused) {
  Builder k("ticket", 64);
  const Memory out = k.output(i64);
  const std::string line = formatted("missing_types_test.cpp:{}", __LINE__ + 1);
  const Value ticket = out.atomic_add(0, 1);
  out.store(ticket + 1, 5);
  const Program program = k.finish();
  EXPECT_TRUE(throws(Kind::unavailable, {line, "ticket", "the result of `atomic_add` on i64"},
                     [&] { return ir::lower(ir::module_of(program), target_without(1)); }));
}

TEST(MissingTypes, TiledViewsOfThemAreRefused) {
  ir::TargetInfo target = target_without(1 | 8);
  target.ops = target.ops.with(ir::Tier::async);
  for (const DType dtype : {i64, u8}) {
    Builder k("boxes", 32, ir::to_target(target, "test"));
    static_cast<void>(k.tiled_view(k.input(dtype), {64, 64}, {64}, {16, 16}));
    const Program program = k.finish();
    EXPECT_TRUE(throws(Kind::unavailable, {"missing_types_test.cpp", formatted("has tiles of {}", name_of(dtype))},
                       [&] { return ir::lower(ir::module_of(program), target); }));
  }
}

TEST(MissingTypes, BuffersAreNoLargerThanOneWordCanIndex) {
  EXPECT_EQ(ir::to_target(target_without(1), "test").max_buffer_bytes, std::int64_t{1} << 31);
  EXPECT_EQ(ir::to_target(target_without(14), "test").max_buffer_bytes, INT64_MAX);
}

TEST(MissingTypes, TileProducts) {
  for (const DType dtype : {f16, bf16}) {
    Builder k("product", 32);
    const Memory in = k.input(i8), out = k.output(f32), staged = k.shared(dtype, 256);
    k.loop(k.thread(), 256, 32, [&](Value i) { staged.store(i, cast(in.load(i), dtype)); });
    k.barrier();
    const Tile tile(staged, 0, 16, 16);
    const Accumulator sums = k.accumulator(portable_matrix_unit(dtype), 16, 16);
    sums.multiply(tile, tile.transposed());
    k.await_multiplies();
    out.store(k.thread() * 8, sums.get());
    expect_same_bytes(k, {{noise(256, i8), noise(256, f32)}});
  }
}

}  // namespace
}  // namespace giz::test
