// Failing drivers and lost devices.
#include <thread>

#include "tests/core/runtime/fixture.hpp"
#include "tests/support/failing_driver.hpp"

namespace giz::test {
namespace {

using plugin::FailureKind;

class EachCall : public OnEachMock {
 protected:
  Outcomes fail(FailureKind kind, std::int64_t times = 1) {
    cache = "off";
    mock().l2_bytes = 64;
    const auto call_off = [] {
      const std::optional<Sabotage> left = std::exchange(mock().sabotage, std::nullopt);
      return !left || left->after < 0;
    };
    const auto expect_clean = [](Ending ending) {
      if (ending == Ending::lost) mock().destroyed_in_use.clear();
      EXPECT_EQ(mock().live_objects, 0);
    };
    return fail_each_call({options(), [=](int successes) { mock().sabotage = {"", kind, successes, times}; }, call_off,
                           expect_clean, "a planted failure"});
  }
};
INSTANTIATE_TEST_SUITE_P(Mock, EachCall, each_outfit, name_of_outfit);

TEST_P(EachCall, MayFail) {
  const Outcomes outcomes = fail(FailureKind::driver);
  EXPECT_GT(outcomes.thrown, 60);
  EXPECT_EQ(outcomes.lost, 0);
}

TEST_P(EachCall, MayFindNoMemory) {
  const Outcomes outcomes = fail(FailureKind::memory);
  EXPECT_GT(outcomes.survived, 10);
  EXPECT_EQ(outcomes.lost, 0);
}

TEST_P(EachCall, MayLoseTheDevice) {
  const Outcomes outcomes = fail(FailureKind::lost, INT64_MAX);
  EXPECT_GT(outcomes.lost, 60);
  EXPECT_EQ(outcomes.survived, 0);
}

// The destructors that the error runs then meet a failing driver too.
TEST_P(EachCall, MayBeTheFirstOfManyToFail) { EXPECT_GT(fail(FailureKind::driver, INT64_MAX).thrown, 60); }

class Failures : public OnMock {};

TEST_F(Failures, NoKernelRunsTwiceWhenTheFenceAfterItFindsNoMemory) {
  const Gpu gpu = open_mock();
  const Buffer x = gpu.upload({0});
  mock().sabotage = {.call = "signal", .kind = FailureKind::memory};
  int runs = 0;
  EXPECT_TRUE(throws(Kind::driver, {"is queued", "planted"}, [&] {
    while (++runs < 1000) affine(gpu, x, x, 1, 1);
  }));
  EXPECT_EQ(gpu.download(x), Floats{static_cast<float>(runs)});
}

TEST_F(Failures, AReplayWithoutAGraphEmptiesThePoolForItsThreadsStatusWord) {
  mock().lacks.insert(plugin::Graphs::name);
  const Gpu gpu = open_mock();
  const Recording recording = gpu.record([&] { require_positive(gpu, 1); });
  static_cast<void>(gpu.bytes(gpu.room()));
  std::thread([&] { EXPECT_NO_THROW(gpu.replay(recording)); }).join();
}

TEST_F(Failures, AnotherThreadsFailureDoesNotMakeAChoiceLookFree) {
  const Gpu gpu = open_mock();
  const auto work = [&](std::int64_t blocks) {
    idle(gpu, blocks);
    if (blocks == 1) return;
    mock().sabotage = {.call = "signal"};
    std::thread([&] { EXPECT_TRUE(throws(Kind::driver, {"planted"}, [&] { idle(gpu, 1); })); }).join();
  };
  EXPECT_EQ(gpu.tune("blocks", {9, 1}, work), 1);
}

TEST_F(Failures, ALostDeviceKeepsItsFirstErrorAndOthersGoOn) {
  mock().devices = 2;
  const Gpu other = open_or_cpu(options("mock:1"));
  bool dropped = false;
  {
    const Gpu gpu = open_mock();
    float mine = 0;
    Buffer x = gpu.upload({1});
    const Buffer wrapped = gpu.wrap(reinterpret_cast<std::uintptr_t>(&mine), 4, [&] { dropped = true; });
    const Recording recording = gpu.record([&] { affine(gpu, wrapped, wrapped, 1, 0); });
    gpu.sync();
    mock().sabotage = {.call = "launch", .kind = FailureKind::lost};
    const std::function<void()> calls[] = {[&] { gpu.zero(x, 0, 1); }, [&] { gpu.sync(); },
                                           [&] { gpu.replay(recording); }, [&] { static_cast<void>(gpu.bytes(4)); }};
    for (const auto& call : calls) {
      try {
        call();
        ADD_FAILURE() << "a call worked";
      } catch (const GpuError& error) {
        EXPECT_EQ(std::tuple(error.kind(), error.call(), error.code()), std::tuple(Kind::driver, "launch", 700));
        EXPECT_TRUE(holds(error.what(), "lost"));
      }
    }
    x = {};
    EXPECT_EQ(gpu.used(), 0);
  }
  EXPECT_TRUE(dropped);
  EXPECT_EQ(other.download(other.upload({2})), Floats{2});
}

}  // namespace
}  // namespace giz::test
