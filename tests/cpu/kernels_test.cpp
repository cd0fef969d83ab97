// Compiled kernels against the interpreter, with every libLLVM that is installed and every architecture that runs here.
#include <bit>
#include <cmath>

#include "conformance/src/harness/random_program.hpp"
#include "plugins/cpu/src/architecture.hpp"
#include "tests/cpu/rig.hpp"

namespace giz::test {
namespace {

using enum DType;
using conformance::random_input_words;

// Each library on this processor, the best library on each lesser processor, and no library.
std::vector<Opening> openings() {
  std::vector<Opening> all = {{{{"library", "off"}}}};
  for (const std::string& library : installed_libraries()) all.push_back({{{"library", library}}});
  for (const char* const arch : {"avx2", "sse2"}) {
    const cpu::Architecture& architecture = cpu::find_architecture(arch);
    if (!installed_libraries().empty() && cpu::host_can_run(architecture) &&
        &architecture != &cpu::find_architecture(""))
      all.push_back({{}, arch});
  }
  return all;
}

std::string opening_name(const testing::TestParamInfo<Opening>& opening) {
  if (!opening.param.arch.empty()) return opening.param.arch;
  const std::string& library = opening.param.settings.at("library");
  return library == "off" ? "interpreter" : "llvm" + std::to_string(std::stoi(cpu::LlvmLibrary(library).version()));
}

class Kernels : public testing::TestWithParam<Opening> {
 protected:
  Rig rig{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Cpu, Kernels, testing::ValuesIn(openings()), opening_name);

Words small_floats(std::size_t count) {
  Words words = noise(count, 7);
  for (std::uint32_t& word : words) word = std::bit_cast<std::uint32_t>(static_cast<float>(word % 20001) / 777 - 12);
  return words;
}

TEST_P(Kernels, SaxpyStopsAtItsEnd) {
  EXPECT_TRUE(
      rig.agrees(saxpy(), 4, {small_floats(1024), small_floats(1001)}, {std::bit_cast<std::uint32_t>(1.7F), 1001}));
}

TEST_P(Kernels, RandomControlFlow) {
  constexpr int sizes[] = {64, 1, 23, 16, 5, 48};
  // Each opening takes other seeds, and --gtest_repeat goes on to new ones.
  static std::uint32_t seed = 0;
  for (int round = 0; round < 12; ++round) {
    const int threads = sizes[round % std::size(sizes)];
    const Program program = random_program(++seed, threads);
    ASSERT_TRUE(rig.agrees(program, 3, {noise(3 * threads), noise(random_input_words, 2)}, {seed % 7}))
        << program.listing();
  }
}

TEST_P(Kernels, TiledProductKeepsItsSumsAcrossBarriers) {
  constexpr int size = 48, tile = 16;
  Builder k("tiled", tile * tile);
  const Memory c = k.output(f32), a = k.input(f32), b = k.input(f32);
  const Memory left = k.shared(f32, tile * tile), right = k.shared(f32, tile * tile);
  const Value n = k.scalar(i32), x = k.thread() % tile, y = k.thread() / tile;
  const Value row = k.block() / (n / tile) * tile + y, column = k.block() % (n / tile) * tile + x;
  const Variable sum = k.variable(0.0F);
  k.loop(0, n, tile, [&](Value start) {
    left.store(k.thread(), a.load(row * n + start + x));
    right.store(k.thread(), b.load((start + y) * n + column));
    k.barrier();
    k.loop(0, tile, 1, [&](Value i) { sum.set(fma(left.load(y * tile + i), right.load(i * tile + x), sum)); });
    k.barrier();
  });
  c.store(row * n + column, sum);
  const Program program = k.finish();
  EXPECT_TRUE(
      rig.agrees(program, 9, {Words(size * size), small_floats(size * size), small_floats(size * size)}, {size}));
  EXPECT_EQ(rig.source_of(program).find("gather"), std::string::npos);
}

TEST_P(Kernels, BarriersUnderConditionsThatOnlyLookDivergent) {
  Builder k("looks_divergent", 1000);
  const Memory out = k.output(i32), rounds = k.input(i32), board = k.shared(i32, 1000);
  const Value count = rounds.load(k.thread()), is_odd = (k.thread() & 1) == 1;
  const Variable vector = k.variable(pack({k.thread(), count, k.block()}));
  k.when(is_odd, [&] { k.when(count < 0, [&] { k.barrier(); }); });
  k.loop(0, count, 1, [&](Value round) {
    k.when(count + round != 4, [&] {
      board.store(k.thread(), extract(vector, 0) + extract(vector, 2));
      k.barrier();
      vector.set(vector + select(is_odd, board.load(999 - k.thread()), round));
      k.barrier();
    });
  });
  out.store_vector(k.global_index() * 3, vector, Alignment::element);
  EXPECT_TRUE(rig.agrees(k.finish(), 2, {Words(6000), Words(1000, 3)}));
}

TEST_P(Kernels, RaggedSubgroupsSumInTheSameOrder) {
  for (const int threads : {1, 7, 16, 43}) {
    Builder k("sums", threads);
    const Memory data = k.output(f32);
    const Value x = data.load(k.global_index());
    data.store(k.global_index(), subgroup_sum(x) + subgroup_min(x) * subgroup_sum(k.constant(f32, 0.1)));
    EXPECT_TRUE(rig.agrees(k.finish(), 2, {small_floats(2 * threads)}));
  }
}

TEST_P(Kernels, ConstantBoundsKeepNanAndTheOrderOfZeros) {
  const std::vector<float> edges = {0.0F, -0.0F, 1.5F, -1.5F, INFINITY, -INFINITY, NAN};
  Builder k("bounds", static_cast<int>(edges.size()));
  const Memory out = k.output(f32);
  const Value x = k.input(f32).load(k.thread());
  Words inputs;
  for (const float bound : edges) {
    const Value both = pack({min(x, bound), max(x, bound)});
    // A NaN becomes a number, since its payload may differ.
    out.store((k.thread() * edges.size() + inputs.size()) * 2, select(both <= INFINITY, both, 7));
    inputs.push_back(std::bit_cast<std::uint32_t>(bound));
  }
  EXPECT_TRUE(rig.agrees(k.finish(), 1, {Words(2 * edges.size() * edges.size()), inputs}));
}

TEST_P(Kernels, EveryRunningLaneDoesItsAtomic) {
  for (const int threads : {1, 37}) {
    Builder k("atomics", threads);
    const Memory totals = k.output(i32), data = k.input(i32), tickets = k.shared(i32, 1);
    const Value x = data.load(k.global_index());
    k.when(k.thread() == 0, [&] { tickets.store(0, 0); });
    k.barrier();
    k.when((x & 3) != 0, [&] {
      totals.atomic_add(0, 1);
      totals.atomic_add(1, tickets.atomic_add(0, 2));
      totals.atomic_max(2 + (x >> 8 & 3), x);
      const Variable seen = k.variable(0), done = k.variable(0);
      k.loop_while([&] { return done == 0; },
                   [&] {
                     const Value old = totals.compare_exchange(6, seen, seen + x);
                     done.set(select(old == seen, 1, 0));
                     seen.set(old);
                   });
    });
    EXPECT_TRUE(rig.agrees(k.finish(), 200, {Words(7), noise(200 * threads)}));
  }
}

// Copies vectors that lie `stride` elements apart, and rotates each. A stride of 0 is a parameter.
Program rotate_vectors(DType dtype, int elements, int threads, int stride, bool masks_elements) {
  Builder k("rotate_" + std::string(name_of(dtype)) + "x" + std::to_string(elements), threads);
  const Memory to = k.output(dtype), from = k.input(dtype);
  const Value given_stride = k.scalar(i32), thread = k.global_index();
  const Value at = stride == 0 ? thread * given_stride : thread * stride;
  std::vector<Value> conditions(masks_elements ? elements : 1);
  for (int element = 0; element < std::ssize(conditions); ++element) conditions[element] = (thread + element) % 19 != 3;
  const Value when = pack(conditions);
  const Value vector = from.load_vector(at, elements, when, 1, Alignment::element);
  const Value rotated = elements == 1 ? vector : pack({extract(vector, 1, elements - 1), extract(vector, 0)});
  to.store_vector(at, rotated, thread != 5 && when, Alignment::element);
  return k.finish();
}

TEST_P(Kernels, VectorsInEveryLayout) {
  struct Case {
    DType dtype;
    int elements, threads, stride, given_stride;
    bool masks_elements;
  };
  const Case cases[] = {
      {u8, 1, 40, 1, 0, false}, {u8, 1, 32, 0, 1, false}, {u8, 1, 32, 0, 3, false},     {bf16, 8, 32, 8, 0, false},
      {f16, 2, 20, 2, 0, true}, {f32, 4, 32, 0, 4, true}, {f32, 4, 32, 0, 5, false},    {i64, 3, 16, 3, 0, false},
      {i8, 6, 16, 7, 0, false}, {u8, 37, 1, 40, 0, true}, {f32, 256, 1, 256, 0, false}, {u8, 256, 3, 256, 0, false},
  };
  for (const Case& c : cases) {
    const std::size_t words = 8 * c.threads * std::max(c.stride, c.given_stride) * size_of(c.dtype) / 4 + 1;
    const Program program = rotate_vectors(c.dtype, c.elements, c.threads, c.stride, c.masks_elements);
    EXPECT_TRUE(rig.agrees(program, 8, {noise(words), noise(words, 2)}, {static_cast<std::uint64_t>(c.given_stride)}));
  }
}

TEST_P(Kernels, BitcastsKeepTheLowestBitsFirst) {
  for (const int threads : {1, 16}) {
    Builder k("bitcasts", threads);
    const Memory data = k.output(u32);
    const Value bytes = bitcast(data.load_vector(k.global_index() * 4, 4), u8);
    const Value wide = bitcast(pack({extract(bytes, 5, 11), extract(bytes, 0, 5)}), i64);
    data.store_vector(k.global_index() * 4, bitcast(wide * 3, u32));
    EXPECT_TRUE(rig.agrees(k.finish(), 2, {noise(8 * threads)}));
  }
}

// Each of these is uniform or evenly spaced only if its run is aligned, is not negative, or does not wrap.
TEST_P(Kernels, RunsThatAreNegativeUnalignedOrWrap) {
  constexpr int threads = 64, runs = 6, results = 8;
  Builder k("runs", threads);
  const Memory out = k.output(i32);
  const Value t = k.thread();
  int stored = 0;
  for (const Value& run : {t, t - 32, t + 8, t + 0x7FFFFFE0, t + 0x7FFFFFE8, t * 3 + 0x7FFFFFC0}) {
    const Value high = cast(cast(run, i64) >> 31, i32), unsigned_high = cast(cast(cast(run, u32), i64) >> 31, i32);
    for (const Value& result :
         {run / 16, run % 32, run / 24, run >> 4, run & 47, select(run < 16, 1, 2), high, unsigned_high})
      out.store(t + threads * stored++, result);
  }
  EXPECT_TRUE(rig.agrees(k.finish(), 1, {Words(threads * runs * results)}));
}

TEST_P(Kernels, AnIndexMayWrapInLanesThatAreOff) {
  for (const DType dtype : {u32, i32, i64}) {
    Builder k("neighbour", 32);
    const Memory to = k.output(i32), from = k.input(i32);
    const Value before = cast(k.thread(), dtype) - k.scalar(dtype);
    k.when(k.thread() >= 3, [&] { to.store(before, from.load(before) + from.load(cast(before, i64))); });
    EXPECT_TRUE(rig.agrees(k.finish(), 1, {Words(29), noise(29)}, {3}));
  }
}

TEST_P(Kernels, OneLaneReachesOnePlace) {
  Builder k("one_place", 40);
  const Memory to = k.output(i32), from = k.input(i32);
  const Value chosen = k.thread() == 21 + k.block();
  const Value far_away = from.load(1 << 30, k.thread() < 0, k.thread());
  to.store_vector(k.block() * 2, pack({far_away, from.load(k.block(), chosen, 5)}), chosen);
  EXPECT_TRUE(rig.agrees(k.finish(), 3, {Words(6), noise(3)}));
}

}  // namespace
}  // namespace giz::test
