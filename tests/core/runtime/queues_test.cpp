// Several queues: what orders them, what does not, and what the check device says of races between them.
#include "tests/core/runtime/fixture.hpp"
#include "tests/support/queue_stress.hpp"

namespace giz::test {
namespace {

class Queues : public OnMock {
 protected:
  Gpu gpu = open_mock();
  Queue side = gpu.new_queue();
};

/// x += addend, by address.
void add_unseen(const Gpu& gpu, const Buffer& x, float addend) {
  std::uint64_t address = x.address();
  float one = 1;
  auto count = static_cast<std::int32_t>(x.count());
  gpu.launch(gpu.compile("affine", [] { return affine_program(); }), 1, group,
             {&address, &address, &one, &addend, &count});
}

TEST_F(Queues, AReadWaitsForTheWriteAndAWriteForTheReads) {
  const Buffer x = gpu.upload({1, 2}), y = gpu.buffer(2);
  affine(gpu, x, x, 10, 0);
  {
    const OnQueue scope(side);
    affine(gpu, y, x, 1, 1);
  }
  affine(gpu, x, x, 0, 7);
  EXPECT_EQ(gpu.download(x), Floats({7, 7}));
  EXPECT_EQ(gpu.download(y), Floats({11, 21}));
}

TEST_F(Queues, WorkThatSharesOnlyInputsDoesNotWait) {
  const Buffer x = gpu.upload({1});
  gpu.sync();
  affine(gpu, gpu.buffer(1), x, 1, 1);
  const Event own = gpu.queue().event();
  const OnQueue scope(side);
  const Buffer y = gpu.buffer(1);
  affine(gpu, y, x, 1, 2);
  gpu.write(y, {5});
  EXPECT_EQ(gpu.download(y), Floats({5}));
  side.sync();
  EXPECT_FALSE(own.ready());
  EXPECT_EQ(mock().calls["wait_for"], 0);
  gpu.sync();
  EXPECT_TRUE(own.ready());
}

TEST_F(Queues, OneQueueNeverWaitsForItself) {
  const OnQueue scope(side);
  Buffer x = gpu.upload({0});
  for (int step = 0; step < 100; ++step) {
    const Buffer next = gpu.buffer(1);
    affine(gpu, next, x, 1, 1);
    x = next;
  }
  EXPECT_EQ(mock().calls["signal"] + mock().calls["wait_for"], 0);
  EXPECT_EQ(gpu.stats().driver_allocations, 1);
  EXPECT_EQ(gpu.download(x), Floats({100}));
}

TEST_F(Queues, ABlockIsNotReusedWhileAnotherQueueMayTouchIt) {
  for (const bool by_address : {false, true}) {
    Buffer x = gpu.upload({1});
    const Buffer y = gpu.buffer(1);
    gpu.sync();
    {
      const OnQueue scope(side);
      by_address ? add_unseen(gpu, x, 1) : affine(gpu, y, x, 1, 1);
    }
    x = {};
    const Buffer next = gpu.upload({50});
    EXPECT_EQ(gpu.download(next), Floats({50}));
    gpu.sync();
    EXPECT_EQ(gpu.download(by_address ? next : y), Floats({by_address ? 50.0F : 2.0F}));
  }
  EXPECT_EQ(gpu.used(), 0);
  gpu.trim();
  EXPECT_EQ(gpu.taken(), 0);
}

TEST_F(Queues, IdleMemoryPassesToAnotherQueue) {
  static_cast<void>(gpu.bytes(100 * mebibyte));
  gpu.sync();
  const OnQueue scope(side);
  const Buffer large = gpu.bytes(100 * mebibyte);
  EXPECT_EQ(gpu.stats().driver_allocations, 1);
}

TEST_F(Queues, WithNoRoomAQueueTakesAnothersGapsAndWaitsForThem) {
  gpu.set_memory_limit(2 * mebibyte);
  const Buffer kept = gpu.buffer(1);
  affine(gpu, kept, gpu.upload({3}), 1, 0);
  const OnQueue scope(side);
  EXPECT_EQ(gpu.download(gpu.upload({9})), Floats({9}));
  EXPECT_EQ(gpu.download(kept), Floats({3}));
}

TEST_F(Queues, EventsOrderRawLaunchesAndTimeWork) {
  const Buffer x = gpu.upload({1});
  affine(gpu, x, x, 10, 0);
  side.wait_for(gpu.queue().event());
  const OnQueue scope(side);
  const Event start = side.timed_event();
  add_unseen(gpu, x, 1);
  idle(gpu, 6);
  const Event end = side.timed_event();
  EXPECT_EQ(end.nanoseconds_since(start), 7000);
  EXPECT_EQ(gpu.download(x), Floats({11}));
}

TEST_F(Queues, MisuseIsRefused) {
  EXPECT_TRUE(throws(Kind::usage, {"OnQueue", "empty"}, [] { const OnQueue scope{Queue()}; }));
  EXPECT_TRUE(throws(Kind::usage, {"wait_for", "empty"}, [&] { side.wait_for({}); }));
  EXPECT_TRUE(throws(Kind::usage, {"timed_event"}, [&] { return side.timed_event().nanoseconds_since(side.event()); }));
  EXPECT_TRUE(throws(Kind::usage, {"another device"}, [&] { side.wait_for(open_device("check").queue().event()); }));
  EXPECT_TRUE(throws(Kind::unavailable, {"borrow_queue"}, [&] { return gpu.borrow_queue(1); }));
  EXPECT_TRUE(throws(Kind::usage, {"recording"}, [&] { return gpu.record([&] { side.sync(); }); }));
  Event inner;
  gpu.record([&] { side.wait_for(inner = gpu.queue().event()); });
  EXPECT_TRUE(throws(Kind::usage, {"inside `record`"}, [&] { inner.wait(); }));
}

TEST_F(Queues, DroppedOnesMakeRoomForNewOnes) {
  const Buffer x = gpu.upload({0});
  for (int round = 0; round < 600; ++round) {
    const OnQueue scope(gpu.new_queue());
    affine(gpu, x, x, 1, 1);
  }
  EXPECT_EQ(gpu.download(x), Floats({600}));
  std::vector<Queue> held;
  EXPECT_TRUE(throws(Kind::usage, {"at most 256"}, [&] {
    while (held.size() < 300) held.push_back(gpu.new_queue());
  }));
}

TEST_F(Queues, AFaultFollowsItsDataToAnotherQueueAndThread) {
  const Kernel failing = gpu.compile("failing", [] {
    Builder k("failing", 1);
    k.output(DType::f32).store(0, 1.0F);
    k.require(k.scalar(DType::i32) > 0, "not positive");
    return k.finish();
  });
  const Buffer x = gpu.buffer(1), y = gpu.buffer(1);
  {
    const OnQueue scope(side);
    gpu.run(failing, 1, 1, {x}, {0});
  }
  std::thread([&] {
    affine(gpu, y, x, 1, 0);
    EXPECT_TRUE(throws(Kind::fault, {"not positive"}, [&] { return gpu.download(y); }));
  }).join();
  EXPECT_TRUE(throws(Kind::fault, {"not positive"}, [&] { gpu.sync(); }));
  {
    const OnQueue scope(side);
    require_positive(gpu, 0);
  }
  EXPECT_TRUE(throws(Kind::fault, {"not positive"}, [&] { return gpu.download(gpu.upload({1})); }));
}

TEST_F(Queues, WhatAnyQueuePrintsArrivesInOrder) {
  std::vector<std::string> lines;
  const auto token = gpu.on_print([&](std::string_view line) { lines.emplace_back(line); });
  const Kernel kernel = gpu.compile("says", [] {
    Builder k("says", 1);
    k.print("{}", {k.scalar(DType::i32)});
    return k.finish();
  });
  const auto say_on_both = [&] {
    gpu.run(kernel, 1, 1, {}, {1});
    const OnQueue scope(side);
    gpu.run(kernel, 1, 1, {}, {2});
  };
  say_on_both();
  gpu.record(say_on_both);
  side.sync();
  EXPECT_EQ(lines, std::vector<std::string>({"1", "2", "1", "2"}));
}

TEST_F(Queues, ARecordingForksAndJoins) {
  const Buffer x = gpu.upload({1}), left = gpu.buffer(1), right = gpu.buffer(1);
  const auto through_temporary = [&](const Buffer& to, float addend) {
    const Buffer between = gpu.buffer(1);
    affine(gpu, between, x, 1, addend);
    affine(gpu, to, between, 2, 0);
  };
  const Recording recording = gpu.record([&] {
    affine(gpu, x, x, 1, 1);
    through_temporary(left, 10);
    {
      const OnQueue scope(side);
      through_temporary(right, 100);
    }
    affine(gpu, x, right, 1, -200);
  });
  EXPECT_EQ(mock().graph_order, std::vector<std::uint32_t>({0, 3, 4, 1, 2, 5}));
  const OnQueue scope(side);
  gpu.replay(recording);
  EXPECT_EQ(gpu.download(left), Floats({30}));
  EXPECT_EQ(gpu.download(x), Floats({10}));
}

TEST_F(Queues, ATrialRunsBesideNoOtherQueueAndItsWritesArePutBack) {
  const Buffer x = gpu.upload({1});
  idle(gpu, 1);
  const Event before = gpu.queue().event();
  const OnQueue scope(side);
  const Queue third = gpu.new_queue();
  const auto work = [&](std::int64_t blocks) {
    const OnQueue inner(third);
    idle(gpu, blocks);
  };
  EXPECT_EQ(gpu.tune("on queues", {9, 2, 5}, work), 2);
  EXPECT_TRUE(before.ready());
  gpu.tune("writes", {1, 2}, [&](std::int64_t) {
    const OnQueue inner(third);
    affine(gpu, x, x, 2, 0);
  });
  EXPECT_EQ(gpu.download(x), Floats({1}));
}

TEST_F(Queues, ACopyAheadThatWasAwaitedIsSeenByEveryQueue) {
  const Buffer x = gpu.upload({1}), y = gpu.buffer(1);
  const Pinned pinned = gpu.pinned(4);
  gpu.read_into(gpu.upload({8}), pinned, 0);
  gpu.copy_ahead(x, pinned, 0);
  gpu.await_copies();
  const OnQueue scope(side);
  affine(gpu, y, x, 1, 1);
  EXPECT_EQ(gpu.download(y), Floats({9}));
}

TEST_F(Queues, EachCallMayFailAndResultsStayRight) {
  for (int successes = 0, failures = 1; failures > 0; ++successes) {
    const Buffer x = gpu.upload({1}), y = gpu.upload({0});
    mock().sabotage = Sabotage{.after = successes};
    const auto retried = [&](const std::function<void()>& step) {
      if (throws(Kind::driver, {"planted"}, step)) step();
    };
    retried([&] {
      const OnQueue scope(gpu.new_queue());
      const Buffer between = gpu.buffer(1);
      affine(gpu, between, x, 1, 1);
      const OnQueue inner(side);
      affine(gpu, y, between, 2, 0);
    });
    retried([&] { gpu.write(x, {7}); });
    failures = std::exchange(mock().sabotage, std::nullopt) ? 0 : 1;
    EXPECT_EQ(gpu.download(gpu.upload({5})), Floats({5}));
    EXPECT_EQ(gpu.download(y), Floats({4})) << successes;
  }
}

using QueuesOnEachMock = OnEachMock;
INSTANTIATE_TEST_SUITE_P(, QueuesOnEachMock, each_outfit, name_of_outfit);

TEST_P(QueuesOnEachMock, BuffersCrossQueuesAndThreads) {
  const Gpu gpu = open_mock();
  QueueStress(gpu, affine, {1, 70, 200}).run(1, 4, 400);
  EXPECT_EQ(gpu.used(), 0);
}

// It would report any order that the core has left out, whichever way the values came out.
TEST(QueuesOnCheck, BuffersCrossQueuesAndThreadsWithNoRace) {
  QueueStress(open_device("check"), affine, {1, 33, 70}).run(2, 4, 400);
}

TEST(QueuesOnCheck, FindsARaceBetweenRawLaunches) {
  const Gpu gpu = open_device("check");
  const Queue side = gpu.new_queue();
  const Buffer x = gpu.upload({1, 2});
  const auto add_on_both = [&](const Buffer& first, const Buffer& second, const std::function<void()>& between) {
    gpu.sync();
    add_unseen(gpu, first, 1);
    between();
    const OnQueue scope(side);
    add_unseen(gpu, second, 1);
    gpu.sync();
  };
  EXPECT_TRUE(
      throws(Kind::fault, {"race between queues", "kernel `affine`", "wait_for"}, [&] { add_on_both(x, x, [] {}); }));
  EXPECT_TRUE(throws(Kind::fault, {"race"},
                     [&] { add_on_both(x, x, [&] { static_cast<void>(gpu.queue().event().ready()); }); }));
  add_on_both(x, x, [&] { side.wait_for(gpu.queue().event()); });
  add_on_both(x, x, [&] { gpu.queue().sync(); });
  add_on_both(x.view(0, 4), x.view(4, 4), [] {});

  {
    const OnQueue scope(side);
    add_unseen(gpu, x, 1);
  }
  EXPECT_TRUE(throws(Kind::fault, {"a download reads"}, [&] { return gpu.download(x); }));
  gpu.sync();
}

}  // namespace
}  // namespace giz::test
