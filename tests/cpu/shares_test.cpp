// Handing out the pieces of a launch.
#include "plugins/cpu/src/run/shares.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

namespace giz::test {
namespace {

TEST(CpuShares, AThreadTakesItsOwnRunAndThenTheNextOnes) {
  cpu::Shares shares(4);
  for (const std::uint64_t number : {0, 1, 9}) {
    const cpu::Shares::Launch launch = {number, 3, 7};
    std::vector<int> pieces;
    for (int run = 1; shares.has_left(launch);) pieces.push_back(shares.take(launch, run).value_or(-1));
    EXPECT_EQ(pieces, (std::vector{2, 3, 4, 5, 6, 0, 1}));
  }
}

TEST(CpuShares, AThreadThatComesLateTakesNothingOfALaterLaunch) {
  cpu::Shares shares(2);
  const cpu::Shares::Launch first = {0, 2, 2}, second = {1, 1, 3};
  int run = 0;
  EXPECT_EQ(shares.take(first, run), 0);
  EXPECT_EQ(shares.take(first, run), 1);
  run = 0;
  EXPECT_EQ(shares.take(second, run), 0);
  EXPECT_EQ(shares.take(first, run), std::nullopt);
  EXPECT_EQ(shares.take(second, run), 1);
}

TEST(CpuShares, ThreadsTakeEveryPieceOnce) {
  constexpr int threads = 5;
  cpu::Shares shares(threads);
  for (std::uint64_t number = 0; const int pieces : {1, 4, 5, 83, threads * cpu::Shares::longest_run}) {
    const cpu::Shares::Launch launch = {number++, threads, pieces};
    std::vector<std::atomic<int>> times(pieces);
    const auto take_all = [&](int run) {
      while (const std::optional<int> piece = shares.take(launch, run)) ++times.at(*piece);
    };
    std::vector<std::thread> takers(threads);
    // Threads may start in the same run, and leave others to nobody.
    for (int at = 0; std::thread & taker : takers) taker = std::thread(take_all, at++ / 2);
    for (std::thread& taker : takers) taker.join();
    EXPECT_EQ(std::ranges::count(times, 1, [](const auto& each) { return each.load(); }), pieces);
  }
}

}  // namespace
}  // namespace giz::test
