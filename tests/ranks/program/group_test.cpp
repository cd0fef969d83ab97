// What each rank runs. GIZLANG_DEVICE names its device, and the launcher the size of the group.
#include <csignal>
#include <thread>

#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;

Gpu device_of_rank() {
  const char* const named = std::getenv("GIZLANG_DEVICE");
  return open_device(named != nullptr ? named : "cpu");
}

class Ranks : public testing::Test {
 protected:
  static const Group& shared_group() {
    static const Group joined = Group::join(device_of_rank(), {.timeout_seconds = 60});
    return joined;
  }

  /// Element i of rank r is `value(r, i)`.
  template <class F>
  static Floats values(int of_rank, std::int64_t count, F value) {
    Floats all;
    for (int at = 0; at < count; ++at) all.push_back(static_cast<float>(value(of_rank, at)));
    return all;
  }
  /// 100 * rank + i.
  [[nodiscard]] Array numbered(const Shape& shape) const { return counting(shape).on(gpu) + 100 * rank; }

  Gpu gpu = device_of_rank();
  const Group& group = shared_group();
  int rank = group.rank(), size = group.size();
};

TEST_F(Ranks, TheGroupHasTheLaunchersSize) {
  const char* const expected = std::getenv("EXPECTED_RANKS");
  EXPECT_EQ(size, expected != nullptr ? std::atoi(expected) : 1);
  EXPECT_EQ(floats(group.all_gather(Array::full(gpu, f32, {}, rank))), counting({size}).floats());
}

TEST_F(Ranks, EveryDtypeIsReduced) {
  for (const DType dtype : {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f8_e4m3, f16, bf16, f32}) {
    const int low = is_float(dtype) || is_signed_integer(dtype) ? -1 : 0;
    const auto own = [&](int of) { return std::vector<std::int32_t>{1, of + low, of == 0 ? 1 : 0}; };
    const auto expect = [&](Reduce reduce, const std::vector<std::int32_t>& expected) {
      const Array result = group.all_reduce(Tensor::from_ints(own(rank)).cast(dtype).on(gpu), reduce);
      EXPECT_EQ(result.dtype(), dtype);
      EXPECT_EQ(result.to_tensor().cast(f32).floats(), Tensor::from_ints(expected).cast(dtype).cast(f32).floats())
          << name_of(dtype) << ", " << static_cast<int>(reduce);
    };
    expect(Reduce::sum, {size, size * (size - 1) / 2 + size * low, 1});
    expect(Reduce::max, {1, size - 1 + low, 1});
    expect(Reduce::min, {1, low, size == 1 ? 1 : 0});
  }
}

TEST_F(Ranks, PartsGoToTheirRanks) {
  const Array x = numbered({size, 3});
  const int all_ranks = 100 * size * (size - 1) / 2;
  EXPECT_EQ(group.reduce_scatter(x).shape(), Shape({1, 3}));
  gpu.sync();
  EXPECT_EQ(floats(group.reduce_scatter(x)),
            values(rank, 3, [&](int r, int i) { return all_ranks + size * (3 * r + i); }));
  EXPECT_EQ(floats(group.all_to_all(x)),
            values(rank, 3 * size, [](int r, int i) { return i / 3 * 100 + 3 * r + i % 3; }));
  EXPECT_EQ(floats(group.broadcast(x, size - 1)), values(size - 1, 3 * size, [](int r, int i) { return 100 * r + i; }));
  const Array gathered = group.all_gather(numbered({2, 2}).transpose().cast(i16));
  EXPECT_EQ(gathered.shape(), Shape({2 * size, 2}));
  EXPECT_EQ(floats(gathered.cast(f32)),
            values(0, 4 * size, [](int, int i) { return i / 4 * 100 + i % 2 * 2 + i % 4 / 2; }));
  EXPECT_EQ(group.all_reduce(numbered({0, 3})).shape(), Shape({0, 3}));
}

TEST_F(Ranks, AllRanksGetTheSameBitsOfASum) {
  const Array sum = group.all_reduce(Array::full(gpu, f32, {1}, rank == 0 ? 0x1p24 : 1));
  EXPECT_EQ(floats(group.all_gather(sum)), Floats(static_cast<std::size_t>(size), floats(sum)[0]));
}

TEST_F(Ranks, ArraysGoRoundTheRing) {
  if (size == 1) GTEST_SKIP() << "needs two ranks";
  const int before = (rank + size - 1) % size;
  for (const int count : {5, 100'000}) {
    if (rank == 0) group.send(numbered({count}), 1);
    gpu.sync();
    const Array received = group.receive(f32, {count}, before);
    EXPECT_EQ(floats(received), values(before, count, [](int r, int i) { return 100 * r + i; }));
    if (rank != 0) group.send(numbered({count}), (rank + 1) % size);
    gpu.sync();
  }
  group.barrier();
}

// Through MPI, arrays of over 2 KiB take another path, and so do reductions of over 512 KiB.
TEST_F(Ranks, LargePartsGoToTheirRanks) {
  constexpr int part = 65'537;
  const Floats own = values(rank, size * part, [](int r, int i) { return 100 * r + i; });
  const Array x = Tensor::from(own).on(gpu);
  const auto summed = [&](int i) { return 100 * size * (size - 1) / 2 + size * i; };
  EXPECT_EQ(floats(group.all_reduce(x)), values(0, size * part, [&](int, int i) { return summed(i); }));
  EXPECT_EQ(floats(group.reduce_scatter(x)), values(rank, part, [&](int r, int i) { return summed(r * part + i); }));
  EXPECT_EQ(floats(group.all_to_all(x)),
            values(rank, size * part, [](int r, int i) { return i / part * 100 + r * part + i % part; }));
  EXPECT_EQ(floats(group.all_gather(x.slice({0}, {part}))),
            values(0, size * part, [](int, int i) { return i / part * 100 + i % part; }));
  EXPECT_EQ(floats(group.broadcast(x, size - 1)),
            values(size - 1, size * part, [](int r, int i) { return 100 * r + i; }));
}

TEST_F(Ranks, ARecordingOfASplitLayerGivesOneRanksResult) {
  // Small integers, so that no order of additions rounds. The hidden size does not divide by the ranks.
  constexpr std::int64_t width = 4, hidden = 7;
  const Array up = counting({hidden, width}).on(gpu).remainder(3) - 1,
              down = counting({width, hidden}).on(gpu).remainder(2);
  const Array x = Array::full(gpu, f32, {1, width}, 1);
  const auto layer = [&](std::int64_t first, std::int64_t end) {
    return linear(linear(x, up.slice({first}, {end})).relu(), down.slice({0, first}, {width, end}));
  };
  const Queue side = gpu.new_queue();
  Array y;
  const Recording step = gpu.record([&] {
    const Array part = layer(hidden * rank / size, hidden * (rank + 1) / size);
    const OnQueue scope(side);
    y = group.all_reduce(part) + 1;
    group.barrier();
  });
  for (int round = 0; round < 3; ++round) {
    x.assign(counting({1, width}).on(gpu) * (round - 1) + 2);
    gpu.replay(step);
    EXPECT_EQ(floats(y), floats(layer(0, hidden) + 1));
  }
}

TEST_F(Ranks, RanksThatDisagreeAreToldAndGoOn) {
  if (size == 1) GTEST_SKIP() << "needs two ranks";
  const bool is_last = rank == size - 1;
  EXPECT_USAGE(("disagree", "f32 [5]", "f32 [6]"), group.all_reduce(numbered({is_last ? 6 : 5})));
  EXPECT_USAGE(("disagree", "i32 [5]"), group.all_gather(numbered({5}).cast(is_last ? i32 : f32)));
  EXPECT_USAGE(("disagree", "from rank 1"), group.broadcast(numbered({5}), is_last ? 1 : 0));
  if (rank == 0) {
    EXPECT_USAGE(("disagree", "receive of f32 [3]"), group.send(numbered({2}), 1));
  } else if (rank == 1) {
    EXPECT_USAGE(("disagree", "send of f32 [2]"), group.receive(f32, {3}, 0));
  }
  EXPECT_EQ(floats(group.all_reduce(Array::full(gpu, f32, {1}, 1))), Floats({static_cast<float>(size)}));
}

TEST_F(Ranks, ThroughMpiAFaultStopsTheNextCollectiveOnEveryRank) {
  if (size == 1 || gpu.kind() == "cuda" || gpu.kind() == "hip") GTEST_SKIP() << "needs two ranks that talk through MPI";
  const Array table = Array::full(gpu, f32, {2, 1}, 1), ids = Array::full(gpu, i32, {1}, 0);
  Array sum;
  const auto work = [&] { sum = group.all_reduce(embedding(table, ids)); };
  const Recording recording = gpu.record(work);
  ids.assign(Array::full(gpu, i32, {1}, rank == 1 ? 2 : 0));
  const char* const words = rank == 1 ? "`ids`" : "failed on rank 1";
  EXPECT_ERROR(fault, (words), gpu.replay(recording));
  EXPECT_ERROR(fault, (words), work());
  ids.assign(Array::full(gpu, i32, {1}, 1));
  work();
  EXPECT_EQ(floats(sum), Floats({static_cast<float>(size)}));
}

TEST_F(Ranks, ThroughAVendorsLibraryAFaultFollowsTheDataToOtherRanks) {
  if (size == 1 || (gpu.kind() != "cuda" && gpu.kind() != "hip")) GTEST_SKIP() << "needs two ranks with NCCL or RCCL";
  const Array table = Array::full(gpu, f32, {2, 1}, 1), ids = Array::full(gpu, i32, {1}, 0);
  Array result;
  const std::function<void()> sum = [&] { result = group.all_reduce(embedding(table, ids)); };
  const std::function<void()> relay = [&] {
    result = rank == 0 ? embedding(table, ids) : group.receive(f32, {1, 1}, rank - 1) + 1;
    if (rank + 1 < size) group.send(result, rank + 1);
  };
  for (const auto& [work, right] : {std::pair(sum, size), std::pair(relay, rank + 1)}) {
    const Recording recording = gpu.record(work);
    const std::function<void()> replay = [&] { gpu.replay(recording); };
    for (const std::function<void()>& run : {replay, work}) {
      ids.assign(Array::full(gpu, i32, {1}, rank == 0 ? 2 : 0));
      run();
      EXPECT_ERROR(fault, (rank == 0 ? "`ids`" : "failed on a rank"), floats(result));
      ids.assign(Array::full(gpu, i32, {1}, 1));
      run();
      EXPECT_EQ(floats(result), Floats({static_cast<float>(right)}));
    }
  }
}

TEST_F(Ranks, AFaultThatItsRankHasCaughtStopsNoLaterCollective) {
  const Array table = Array::full(gpu, f32, {2, 1}, 1), cache = Array::full(gpu, f32, {2, 1}, 1);
  cache.slice({0}, {1}).assign(embedding(table, Array::full(gpu, i32, {1}, rank == 0 ? 2 : 0)));
  if (rank == 0) {
    EXPECT_ERROR(fault, ("`ids`"), floats(cache));
  }
  EXPECT_EQ(floats(group.all_reduce(cache.slice({1}, {2}))), Floats({static_cast<float>(size)}));
}

TEST_F(Ranks, ThroughMpiRepeatedAndReplayedCallsAreComparedToo) {
  if (size == 1 || gpu.kind() == "cuda" || gpu.kind() == "hip") GTEST_SKIP() << "needs two ranks that talk through MPI";
  const bool is_last = rank == size - 1;
  const auto ones = [&](const Shape& shape) { return Array::full(gpu, f32, shape, 1); };
  const Array usual = ones({2, 3}), turned = ones({3, 2}), large = ones({20'000});
  const auto expect_agreement = [&](const Array& x) {
    EXPECT_EQ(floats(group.all_reduce(x)), floats(x * size)) << x.shape().to_string();
  };
  for (const Array& other : {turned, large, ones({0})}) {
    for (const Array& x : {usual, other, usual, usual}) expect_agreement(x);
    EXPECT_USAGE(("disagree", "f32 [2, 3]"), group.all_reduce(is_last ? other : usual));
  }
  EXPECT_USAGE(("disagree", "i32 [2, 3]"), group.all_reduce(usual.cast(is_last ? i32 : f32)));

  const auto recorded = [&](const Array& x) { return gpu.record([&] { static_cast<void>(group.all_reduce(x)); }); };
  const Recording first = recorded(usual), second = recorded(turned);
  EXPECT_USAGE(("disagree", "f32 [3, 2]"), gpu.replay(is_last ? second : first));
  EXPECT_USAGE(("disagree", "`record` on all_reduce"),
               is_last ? static_cast<void>(recorded(usual)) : static_cast<void>(group.all_reduce(usual)));
  expect_agreement(usual);
}

TEST_F(Ranks, ThroughMpiTwoGroupsWorkSideBySide) {
  if (size == 1 || gpu.kind() == "cuda" || gpu.kind() == "hip") GTEST_SKIP() << "needs two ranks that talk through MPI";
  const auto sum_often = [&](const Group& own, int count) {
    const Array x = Array::full(gpu, f32, {count}, count);
    for (int round = 0; round < 20; ++round)
      EXPECT_EQ(floats(own.all_reduce(x)), values(0, count, [&](int, int) { return size * count; }));
  };
  const std::jthread other(sum_often, Group::join(gpu), 2);
  sum_often(group, 3);
}

TEST_F(Ranks, BadArgumentsAreRefused) {
  const Array x = numbered({size + 1});
  EXPECT_USAGE(("empty"), Group().rank());
  EXPECT_USAGE(("root"), group.broadcast(x, size));
  EXPECT_USAGE(("another rank"), group.send(x, rank));
  EXPECT_USAGE(("`from` is -1"), group.receive(f32, {1}, -1));
  EXPECT_USAGE(("timeout_seconds"), Group::join(gpu, {.timeout_seconds = 0}));
  if (size == 1) return;
  EXPECT_USAGE(("do not divide"), group.all_to_all(x));
  if (std::getenv("GIZLANG_TUNE") != nullptr) return;
  EXPECT_USAGE(("tune"), gpu.tune("collective", {1, 2}, [&](std::int64_t) { static_cast<void>(group.all_reduce(x)); }));
}

// The script asks for each of these by name, since no group works after it.

TEST(DISABLED_Failing, TheLastRankIsKilled) {
  const Gpu gpu = device_of_rank();
  const Group group = Group::join(gpu, {.timeout_seconds = std::atof(std::getenv("TIMEOUT"))});
  const Array x = Array::full(gpu, f32, {8}, 1);
  for (int round = 0; round < 3; ++round) EXPECT_EQ(floats(group.all_reduce(x))[0], group.size());
  const Recording recording = gpu.record([&] { static_cast<void>(group.all_reduce(x)); });
  group.barrier();
  if (group.rank() == group.size() - 1) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // The others get past the barrier.
    std::raise(SIGKILL);
  }
  EXPECT_ERROR(driver, ("device is lost"), (gpu.replay(recording), gpu.sync()));
  EXPECT_ERROR(driver, ("device is lost"), group.barrier());
}

TEST(DISABLED_Failing, TheLastRankFallsSilent) {
  const Gpu gpu = device_of_rank();
  const Group group = Group::join(gpu, {.timeout_seconds = std::atof(std::getenv("TIMEOUT"))});
  if (group.rank() == group.size() - 1) std::this_thread::sleep_for(std::chrono::minutes(1));
  EXPECT_ERROR(driver, ("have not answered within"), group.barrier());
  std::exit(HasFailure() ? 1 : 3);
}

TEST(DISABLED_Failing, TheLastRankGivesUp) {
  Group group = Group::join(device_of_rank());
  group.barrier();
  if (group.rank() == group.size() - 1) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // The others' next call has reached it.
    group = {};
    std::puts("has left its group");
    std::exit(4);
  }
  group.barrier();
}

TEST(DISABLED_Failing, RepeatedCallsComeInAnotherOrder) {
  const Gpu gpu = device_of_rank();
  const Group group = Group::join(gpu, {.timeout_seconds = 20});
  const Array wide = Array::full(gpu, f32, {2, 3}, 1), tall = Array::full(gpu, f32, {3, 2}, 1);
  for (const Array& x : {wide, wide, tall, wide}) EXPECT_EQ(floats(group.all_reduce(x)).size(), 6U);
  EXPECT_ERROR(fault, ("disagreed on a repeated call"), floats(group.all_reduce(group.rank() == 0 ? wide : tall)));
  EXPECT_ERROR(driver, ("disagreed on an earlier call"), group.barrier());
}

TEST(DISABLED_Failing, ReplaysComeInAnotherOrder) {
  const Gpu gpu = device_of_rank();
  const Group group = Group::join(gpu, {.timeout_seconds = 20});
  const Array wide = Array::full(gpu, f32, {2, 3}, 1), tall = Array::full(gpu, f32, {3, 2}, 1);
  Array results[2];
  const Recording recordings[] = {gpu.record([&] { results[0] = group.all_reduce(wide); }),
                                  gpu.record([&] { results[1] = group.all_reduce(tall); })};
  for (const int replayed : {group.rank(), 0}) {
    gpu.replay(recordings[replayed]);
    EXPECT_ERROR(fault, ("disagreed on a repeated call or a replay"), floats(results[replayed]));
  }
}

TEST(DISABLED_Failing, JoiningFails) {
  try {
    static_cast<void>(Group::join(device_of_rank(), {.timeout_seconds = std::atof(std::getenv("TIMEOUT"))}));
    ADD_FAILURE() << "it joined";
  } catch (const GpuError& error) {
    std::printf("%s\n", error.what());
  }
}

}  // namespace
}  // namespace giz::test
