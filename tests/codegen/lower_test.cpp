// Lowering keeps a program's meaning, and refuses what a target cannot do.
#include "codegen/src/lower/lower.hpp"

#include <algorithm>
#include <giz/kernel.hpp>
#include <numeric>

#include "codegen/src/interpret/interpreter.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

using Words = std::vector<std::int32_t>;

ir::TargetInfo plain_target(int subgroup_size = 1) {
  ir::TargetInfo target = {.arch = "plain", .subgroup_size = subgroup_size};
  if (subgroup_size > 1) target.ops = target.ops.with(ir::Tier::subgroup);
  return target;
}

/// Runs one workgroup of a program whose one buffer is `words`.
Words run_lowered(const Program& program, int subgroup_size, Words words) {
  const ir::Module module = ir::lower(ir::module_of(program), plain_target(subgroup_size)).module;
  const std::span<std::byte> buffers[] = {std::as_writable_bytes(std::span(words))};
  ir::interpret(module.view(), {.subgroup_size = subgroup_size, .buffers = buffers});
  return words;
}

TEST(Lowering, SumsSubgroupsThatAreCutShort) {
  for (const int threads : {1, 5, 8, 13}) {
    Builder k("sums", threads);
    const Memory words = k.output(DType::i32);
    words.store(k.thread(), subgroup_sum(k.thread() + 1));
    Words want(static_cast<std::size_t>(threads));
    for (int thread = 0; thread < threads; ++thread)
      for (int lane = thread / 8 * 8; lane < std::min(thread / 8 * 8 + 8, threads); ++lane) want[thread] += lane + 1;
    EXPECT_EQ(run_lowered(k.finish(), 8, Words(want.size())), want) << threads << " threads";
  }
}

TEST(Lowering, MultipliesPortableTilesAndCopiesPlainly) {
  Builder k("tiles", 32);
  const Memory words = k.output(DType::i32), staged = k.shared(DType::i32, 256), halves = k.shared(DType::f16, 256);
  k.loop(k.thread() * 4, 256, 128, [&](Value i) { k.copy_async(staged, i, words, i, 4, i != 8); });
  k.commit_copies();
  k.await_copies();
  k.barrier();
  k.loop(k.thread(), 256, 32, [&](Value i) { halves.store(i, cast(staged.load(i) % 7, DType::f16)); });
  k.barrier();
  const Tile tile(halves, 0, 16, 16);
  const Accumulator sums = k.accumulator(portable_matrix_unit(DType::f16), 16, 16);
  sums.multiply(tile, tile.transposed());
  k.await_multiplies();
  for (int at = 0; at < sums.elements(); ++at)
    words.store(sums.row(at) * 16 + sums.column(at), cast(extract(sums.get(), at), DType::i32));

  Words input(256), want(256);
  std::iota(input.begin(), input.end(), 0);
  const auto element = [](int at) { return at / 4 == 2 ? 0 : at % 7; };
  for (int at = 0; at < 256 * 16; ++at) want[at / 16] += element(at / 256 * 16 + at % 16) * element(at % 256);
  EXPECT_EQ(run_lowered(k.finish(), 1, input), want);
}

TEST(Lowering, RequirementsKeepTheFirstFailure) {
  Builder k("demands", 4);
  k.require(k.thread() < 4, "holds");
  k.require(k.thread() < 3, "fails first");
  k.barrier();
  k.require(false, "fails later");
  const ir::Lowered lowered = ir::lower(ir::module_of(k.finish()), plain_target(4));
  std::uint32_t status = 0;
  const std::span<std::byte> buffers[] = {std::as_writable_bytes(std::span(&status, 1))};
  const std::uint64_t first_code[] = {10};
  ir::interpret(lowered.module.view(), {.subgroup_size = 4, .buffers = buffers, .scalars = first_code});
  ASSERT_EQ(status, 11U);
  EXPECT_TRUE(lowered.requirements[1].starts_with("fails first (kernel `demands`, "));
}

TEST(Lowering, MergesValuesOnlyWhereTheyAreVisible) {
  Builder k("merge", 2);
  const Memory words = k.output(DType::i32);
  const Value i = k.thread();
  k.when(i == 0, [&] { words.store(i, i * 5 + 1); }, [&] { words.store(i, i * 5 + 2); });
  const Value before = words.load(i);
  words.store(i, i * 5);
  words.store(i + 2, before + words.load(i) + i * 5);
  const Program program = k.finish();
  EXPECT_EQ(run_lowered(program, 1, Words(4)), (Words{0, 5, 1, 17}));
  const ir::Module lowered = ir::lower(ir::module_of(program), plain_target()).module;
  EXPECT_EQ(std::ranges::count(lowered.instructions, ir::Op::mul, &ir::Instruction::op), 3);
}

TEST(Lowering, LoopsCountInFloatsToo) {
  Builder k("floats", 1);
  const Variable total = k.variable(0.0);
  k.loop(0, 1, 0.25, [&](Value x) { total.set(total + x); });
  k.output(DType::i32).store(0, cast(total * 100, DType::i32));
  EXPECT_EQ(run_lowered(k.finish(), 1, Words(1)), Words{150});
}

TEST(Lowering, RefusesWhatTheTargetLacks) {
  const auto refuses = [](Builder& k, std::initializer_list<std::string_view> parts) {
    return throws(Kind::unavailable, parts, [&] { return ir::lower(ir::module_of(k.finish()), plain_target()); });
  };
  Builder threads("threads", 2048);
  EXPECT_TRUE(refuses(threads, {"2048 threads", "takes 1024"}));

  Builder memory("memory", 1);
  memory.shared(DType::f32, 8192).store(0, 0);
  const std::string line = "lower_test.cpp:" + std::to_string(__LINE__ + 1);
  memory.shared(DType::f32, 8192).store(0, 0);
  EXPECT_TRUE(refuses(memory, {line, "65536 bytes of workgroup memory"}));

  MatrixUnit unit = portable_matrix_unit(DType::f16);
  unit.chains = true;
  const Target rich = {
      .subgroup_size = 32, .max_threads = 64, .shared_bytes = 4096, .has_roles = true, .matrix_units = {unit}};
  Builder roles("roles", 64, rich);
  roles.barrier_among(32);
  EXPECT_TRUE(refuses(roles, {"lower_test.cpp", "barrier_among"}));

  Builder ordered("ordered", 1, {.max_threads = 1, .has_ordered_atomics = true});
  ordered.output(DType::u32).atomic_add(0, 1, MemoryOrder::acquire);
  EXPECT_TRUE(refuses(ordered, {"lower_test.cpp", "memory order"}));

  Builder tiles("tiles", 32, rich);
  const Tile tile(tiles.shared(DType::f16, 256), 0, 16, 16);
  tiles.accumulator(unit, 16, 16).multiply(tile, tile);
  EXPECT_TRUE(refuses(tiles, {"lower_test.cpp", "matrix unit"}));
}

}  // namespace
}  // namespace giz::test
