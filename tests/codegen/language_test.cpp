// Grids, subscripts, jumps, scans and printing: what they mean, that lowering keeps it, and what is refused.
#include <giz/kernel.hpp>
#include <random>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/ir/print_log.hpp"
#include "codegen/src/lower/lower.hpp"
#include "tests/support/errors.hpp"

namespace giz::test::language {
namespace {

using enum DType;
using Ints = std::vector<std::int32_t>;

#define EXPECT_WRONG(text, ...) EXPECT_TRUE(throws(Kind::usage, {"language_test.cpp", text}, [&] { __VA_ARGS__; }))

ir::TargetInfo target_with(int subgroup_size) {
  ir::TargetInfo target = {.arch = "plain", .subgroup_size = subgroup_size};
  target.ops = target.ops.with(ir::Tier::subgroup);
  return target;
}

Ints interpreted(const ir::Module& module, std::size_t count, ir::HostRun run) {
  Ints words(count);
  const std::span<std::byte> buffers[] = {std::as_writable_bytes(std::span(words))};
  run.buffers = buffers;
  ir::interpret(module.view(), run);
  return words;
}

/// What one workgroup leaves in its one buffer, which must be the same after lowering.
Ints result_of(const Program& program, std::size_t count, int subgroup_size = 4) {
  const ir::Module& module = ir::module_of(program);
  Ints words = interpreted(module, count, {.subgroup_size = subgroup_size});
  EXPECT_EQ(interpreted(ir::lower(module, target_with(subgroup_size)).module, count, {.subgroup_size = subgroup_size}),
            words)
      << program.listing();
  return words;
}

TEST(Grids, LoweringFindsEachWorkgroupsPlace) {
  Builder k("places", 1);
  k.output(i32)[k.block()] = (k.block(2) * 100 + k.block(1)) * 100 + k.block(0) + k.blocks(1) * 1'000'000;
  const Program program = k.finish();
  const ir::Module lowered = ir::lower(ir::module_of(program), target_with(1)).module;
  for (const Dim3 grid : {Dim3{1, 1, 5}, {7, 1, 1}, {8, 3, 2}, {37, 16, 3}}) {
    Ints want;
    for (int z = 0; z < grid.z; ++z)
      for (int y = 0; y < grid.y; ++y)
        for (int x = 0; x < grid.x; ++x) want.push_back((z * 100 + y) * 100 + x + static_cast<int>(grid.y) * 1'000'000);
    const ir::GridScalars numbers = ir::grid_scalars(grid);
    const std::vector<std::uint64_t> scalars(numbers.begin(), numbers.end());
    EXPECT_EQ(interpreted(lowered, want.size(), {.blocks = std::ssize(want), .scalars = scalars}), want);
    EXPECT_EQ(interpreted(ir::module_of(program), want.size(),
                          {.blocks = std::ssize(want), .grid_y = grid.y, .grid_z = grid.z}),
              want);
  }
}

TEST(Grids, TheDivisionHoldsForTheLastWorkgroupsOfAnyRun) {
  for (const std::uint32_t size : {1U, 3U, 641U, 65536U, 65537U, (1U << 30) + 1, 0x7FFFFFFFU}) {
    const ir::GridScalars numbers = ir::grid_scalars({size});
    const std::uint32_t last_row = INT32_MAX / size * size;
    for (const std::uint32_t block : {last_row - 1, last_row, 0x7FFFFFFFU})
      EXPECT_EQ((static_cast<std::uint32_t>(std::uint64_t{block} * numbers[1] >> 32) + block) >> numbers[2],
                block / size);
  }
}

TEST(Grids, RefuseWhatHasNoShape) {
  EXPECT_WRONG("at least 1", Builder("negative", {-2, -2}));
  Builder k("axes", {2, 2});
  EXPECT_WRONG("0, 1 or 2", return k.thread(3));
  EXPECT_WRONG("0, 1 or 2", return k.block(-1));
}

TEST(Subscripts, ReadWhereTheyStandAndStoreWithoutALoad) {
  Builder k("subscripts", 1);
  const Memory a = k.output(i32), flags = k.shared(boolean, 1);
  const Variable seven = k.variable(7);
  a[0] = seven;
  flags[0] = true;
  const auto first = a[0];
  a[0] = 1;
  a[1] = first;
  a[2] = a[1];
  a[2] -= 2;
  a[a[0] + 2] = select(flags[0], a[1] * a[2], 0);
  const Program program = k.finish();
  EXPECT_EQ(result_of(program, 4), Ints({1, 7, 5, 35}));
  EXPECT_EQ(std::ranges::count(ir::module_of(program).instructions, ir::Op::load, &ir::Instruction::op), 7);
}

TEST(Subscripts, AreCheckedLikeLoadsAndStores) {
  Builder k("subscripts", 1);
  EXPECT_WRONG("is an input", k.input(i32)[0] = 1);
  EXPECT_WRONG("Cast it first", k.output(f32)[0] = k.thread());
}

TEST(Jumps, MeanWhatTheyDoInCpp) {
  constexpr int threads = 9;
  Ints want(threads);
  for (int t = 0; t < threads; ++t) {
    for (int i = 0; i < 7 && t != 4; ++i) {
      if (i == t % 3) continue;
      if (i > t) break;
      want[t] = want[t] * 10 + i;
    }
  }
  for (const DType counter : {i32, i64, u8, f32}) {
    Builder k("jumps", threads);
    const Memory out = k.output(i32);
    const Value t = k.thread();
    k.when(t == 4, [&] { k.exit(); });
    k.loop(k.constant(counter, 0), 7, 1, [&](const Value& at) {
      const Value i = cast(at, i32);
      k.when(i == t % 3, [&] { k.continue_loop(); });
      k.when(i > t, [&] { k.break_loop(); });
      out[t] = out[t] * 10 + i;
    });
    EXPECT_EQ(result_of(k.finish(), threads), want) << name_of(counter);
  }
}

/// Branches, loops and jumps in any order, even in a loop's condition. Each step leaves its mark.
struct RandomJumps {
  std::mt19937 random;
  Builder k{"random", 16};
  Memory path = k.output(i32);
  Value t = k.thread();

  Value coin() { return ((path[t] * 0x3779B1 + t * 0x5EBCA6B) >> 13 & 3) == 0; }

  void block(int depth, bool in_loop) {
    for (auto left = random() % 4; left > 0; --left) {
      path[t] = path[t] * 31 + random() % 100;
      statement(depth, in_loop);
    }
  }

  void statement(int depth, bool in_loop) {
    const auto inner = [&] { block(depth + 1, in_loop); };
    const auto jump = [&] {
      !in_loop || random() % 7 == 0 ? k.exit() : random() % 2 == 0 ? k.break_loop() : k.continue_loop();
    };
    switch (random() % (depth < 4 ? 12 : 4)) {
      case 0: return depth > 1 ? jump() : void();
      case 1:
      case 2: return k.when(coin(), jump);
      case 3: return;
      case 4: return k.when(coin(), inner);
      case 5:
      case 6: return k.when(coin(), inner, inner);
      case 7:
      case 8:
      case 9: return k.loop(0, t % 3 + 1, 1, [&](const Value&) { block(depth + 1, true); });
      default: return while_loop(depth);
    }
  }

  void while_loop(int depth) {
    const Variable left = k.variable(4);
    k.loop_while(
        [&] {
          left.set(left - 1);
          k.when(left > 1, [&] { block(depth + 2, true); });
          return left > 0;
        },
        [&] { block(depth + 1, true); });
  }
};

TEST(Jumps, LoweringKeepsTheMeaningOfRandomPrograms) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    RandomJumps author = {std::mt19937(seed)};
    author.block(0, false);
    author.block(0, false);
    static_cast<void>(result_of(author.k.finish(), 16));
    ASSERT_FALSE(testing::Test::HasFailure()) << "seed " << seed;
  }
}

TEST(Jumps, AreRefusedWhereTheyHaveNoMeaning) {
  Builder k("jumps", 1);
  EXPECT_WRONG("in no loop", k.break_loop());
  EXPECT_WRONG("in no loop", k.continue_loop());
  k.when(k.thread() > 0, [&] { k.exit(); });
  EXPECT_WRONG("before any exit", k.await_grid());
}

TEST(Collectives, ScansAndBallotsCountTheLanesOfOneSubgroup) {
  Builder k("lanes", 6);
  const Memory out = k.output(i32);
  const Value t = k.thread();
  out[t] = subgroup_inclusive_sum(t + 1);
  out[t + 6] = subgroup_exclusive_sum(t + 1);
  out[t + 12] = cast(ballot(t != 1), i32);
  EXPECT_EQ(result_of(k.finish(), 18), Ints({1, 3, 6, 10, 5, 11, 0, 1, 3, 6, 0, 5, 13, 13, 13, 13, 3, 3}));
}

TEST(Collectives, ABallotHasRoomForSixtyFourLanes) {
  Builder k("lanes", 64);
  const Memory out = k.output(i32);
  const Value votes = ballot(k.thread() % 20 == 0);
  k.when(k.thread() == 63, [&] {
    out.store(0, bitcast(pack({votes, popcount(votes), leading_zeros(votes), leading_zeros(votes >> 40)}), i32));
  });
  EXPECT_EQ(result_of(k.finish(), 8, 64), Ints({1 | 1 << 20, 1 << 8 | 1 << 28, 4, 0, 3, 0, 43, 0}));
}

TEST(Collectives, AWorkgroupsSumHasTheSameBitsForEverySubgroupSize) {
  for (const int threads : {1, 2, 7, 9, 64, 65, 96, 600, 1024}) {
    Builder k("sums", threads);
    const Memory out = k.output(i32);
    const Value t = k.thread();
    out.store(t * 4, pack({workgroup_sum(t), workgroup_min(5 - t), workgroup_max(t),
                           bitcast(workgroup_sum(1 / cast(t + 3, f32)), i32)}));
    const Program program = k.finish();
    const std::size_t count = 4 * static_cast<std::size_t>(threads);
    const Ints alone = result_of(program, count, 1);
    EXPECT_EQ(Ints(alone.end() - 4, alone.end() - 1), Ints({threads * (threads - 1) / 2, 6 - threads, threads - 1}));
    for (const int subgroup_size : {4, 32, 64}) EXPECT_EQ(result_of(program, count, subgroup_size), alone);
  }
}

TEST(Collectives, TheirWorkgroupMemoryCountsAgainstTheLimit) {
  Builder k("full", 64);
  k.shared(i32, ir::TargetInfo().shared_bytes / 4)[0] = workgroup_sum(k.thread());
  EXPECT_TRUE(throws(Kind::unavailable, {"language_test.cpp", "workgroup memory"},
                     [&] { return ir::lower(ir::module_of(k.finish()), target_with(4)); }));
}

TEST(Printing, RefusesTextThatDoesNotMatchItsValues) {
  Builder k("printer", 1);
  const Value t = k.thread(), many = splat(cast(t, i64), 256);
  EXPECT_WRONG("has 2 {}, but it was given 1", k.print("{} {}", {t}));
  EXPECT_WRONG("has 0 {}", k.print("%d", {t}));
  EXPECT_WRONG("brace alone", k.print("{:x}", {t}));
  EXPECT_WRONG("brace alone", k.print("{"));
  EXPECT_WRONG("zero byte", k.print(std::string_view("a\0b", 3)));
  EXPECT_WRONG("over 1024 bytes", k.print(std::string(1025, 'a')));
  EXPECT_WRONG("over 4096 bytes", k.print("{}{}", {many, many}));
}

TEST(Printing, ADamagedLogEndsInANotice) {
  const std::vector<std::uint32_t> log = {2, '{' | '}' << 8, 1, ir::print_log::type_word({i32, 2}), 4, 5};
  EXPECT_EQ(ir::print_log::read_lines(log), std::vector<std::string>{"[4, 5]"});
  for (std::size_t at = 0; at < 4; ++at) {
    std::vector<std::uint32_t> damaged = log;
    damaged[at] = UINT32_MAX;
    EXPECT_NE(ir::print_log::read_lines(damaged).at(0).find("lines are lost"), std::string::npos) << at;
  }
}

}  // namespace
}  // namespace giz::test::language
