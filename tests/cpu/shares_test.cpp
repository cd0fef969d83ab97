// Handing out the pieces of a launch.
#include "plugins/cpu/src/run/shares.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

namespace giz::test {
namespace {

TEST(CpuShares, AThreadTakesItsOwnRunAndThenTheNextOnes) {
  cpu::Shares shares(4);
  for (int launch = 0; launch < 2; ++launch) {
    std::vector<std::int64_t> pieces(7);
    for (int share = 1; std::int64_t& piece : pieces) piece = shares.take(share, 3, std::ssize(pieces));
    EXPECT_EQ(pieces, (std::vector<std::int64_t>{2, 3, 4, 5, 6, 0, 1}));
    shares.clear(3);
  }
}

TEST(CpuShares, ThreadsTakeEveryPieceOnce) {
  constexpr int threads = 5;
  cpu::Shares shares(threads);
  for (const int pieces : {1, 4, 5, 83, 100'003}) {
    std::vector<std::atomic<int>> times(pieces);
    std::atomic<int> calls = 0;
    const auto take_all = [&](int share) {
      while (calls++ < pieces) ++times.at(shares.take(share, threads, pieces));
    };
    std::vector<std::thread> takers(threads);
    // Threads may start in the same run, and leave others to nobody.
    for (int at = 0; std::thread & taker : takers) taker = std::thread(take_all, at++ / 2);
    for (std::thread& taker : takers) taker.join();
    EXPECT_EQ(std::ranges::count(times, 1, [](const auto& each) { return each.load(); }), pieces);
    shares.clear(threads);
  }
}

}  // namespace
}  // namespace giz::test
