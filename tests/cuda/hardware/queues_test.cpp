// Queues on a real GPU, beside the user's own driver calls.
#include <thread>

#include "plugins/cuda/src/driver/driver.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

class GpuCudaQueues : public OnRealGpu {
 protected:
  void SetUp() override {
    OnRealGpu::SetUp();
    if (IsSkipped()) return;
    if (gpu.kind() != "cuda") GTEST_SKIP() << "the GPU is not NVIDIA's";
    driver = cuda::Driver::start("");
    gpu.enter();
  }

  /// x = 2 * x + 1, through a temporary.
  void step(const Buffer& x) const {
    const Kernel kernel = gpu.compile("queues step", [] {
      Builder k("step", 1);
      const Memory to = k.output(DType::f32), from = k.input(DType::f32);
      const Value factor = k.scalar(DType::f32), term = k.scalar(DType::f32);
      k.await_grid();
      to.store(0, from.load(0) * factor + term);
      return k.finish();
    });
    const Buffer between = gpu.buffer(1);
    gpu.run(kernel, 1, 1, {between, x}, {2.0F, 0.0F});
    gpu.run(kernel, 1, 1, {x, between}, {1.0F, 1.0F});
  }

  cuda::Driver driver;
};

TEST_F(GpuCudaQueues, KernelsOfTwoQueuesRunAtOnce) {
  // It counts itself in, and notes whether the other does so too while it runs.
  const Kernel meet = gpu.compile("meet", [] {
    Builder k("meet", 1);
    const Memory count = k.output(DType::u32), saw = k.output(DType::f32);
    const Variable seen = k.variable(count.atomic_add(0, 1) + 1);
    k.loop(0, 200'000, 1, [&](const Value&) { k.when(seen < 2, [&] { seen.set(count.atomic_add(0, 0)); }); });
    saw.store(0, cast(seen, DType::f32));
    return k.finish();
  });
  const Buffer count = gpu.buffer(1), first = gpu.buffer(1), second = gpu.buffer(1);
  const Queue side = gpu.new_queue();
  // Two handles of one memory are not ordered with each other.
  const Buffer alias = gpu.wrap(count.address(), 4);
  gpu.zero(count, 0, 1);
  gpu.sync();
  gpu.run(meet, 1, 1, {count, first});
  const OnQueue scope(side);
  gpu.run(meet, 1, 1, {alias, second});
  EXPECT_EQ(gpu.download(first), std::vector({2.0F}));
}

TEST_F(GpuCudaQueues, ARecordingSpansQueuesAndHoldsTheUsersCalls) {
  const Buffer x = gpu.upload({1}), y = gpu.upload({1}), cleared = gpu.upload({5});
  const Queue side = gpu.new_queue();
  gpu.replay(gpu.record([&] {
    step(x);
    const OnQueue scope(side);
    gpu.run_foreign({cleared}, {}, [&](std::uint64_t stream) {
      driver.check(driver.memory_set, cleared.address(), 0, 4, reinterpret_cast<cuda::cu::Stream>(stream));
    });
    step(y);
    step(cleared);
    step(x);
  }));
  EXPECT_EQ(gpu.download(x), std::vector({31.0F}));
  EXPECT_EQ(gpu.download(y), std::vector({7.0F}));
  EXPECT_EQ(gpu.download(cleared), std::vector({1.0F}));
}

TEST_F(GpuCudaQueues, AReplayBecomesPartOfTheUsersGraph) {
  using namespace cuda;
  const Buffer x = gpu.upload({0});
  const std::int64_t used = gpu.used();
  Recording recording = gpu.record([&] { step(x); });
  cu::Stream stream = nullptr;
  driver.check(driver.stream_create, &stream, cu::stream_non_blocking);
  driver.check(driver.stream_begin_capture, stream, cu::CaptureMode::global);
  {
    const OnQueue scope(gpu.borrow_queue(reinterpret_cast<std::uintptr_t>(stream)));
    gpu.replay(recording);
    gpu.replay(recording);
  }
  cu::Graph graph = nullptr;
  cu::GraphExec executable = nullptr;
  driver.check(driver.stream_end_capture, stream, &graph);
  driver.check(driver.graph_instantiate, &executable, graph, 0);
  driver.check(driver.graph_destroy, graph);
  recording = {};
  gpu.trim();
  EXPECT_GT(gpu.used(), used);
  for (int launch = 0; launch < 2; ++launch) driver.check(driver.graph_launch, executable, stream);
  driver.check(driver.stream_synchronize, stream);
  EXPECT_EQ(gpu.download(x), std::vector({31.0F}));

  driver.check(driver.graph_exec_destroy, executable);
  driver.check(driver.stream_destroy, stream);
  // The driver lets go on a thread of its own.
  for (int tries = 0; tries < 1000 && gpu.used() > used; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    gpu.sync();
  }
  EXPECT_EQ(gpu.used(), used);
}

TEST_F(GpuCudaQueues, AFaultInTheUsersGraphIsThrownOnceEvenIfTheGraphHasGone) {
  using namespace cuda;
  const Buffer x = gpu.upload({2});
  const Kernel refuse = gpu.compile("queues refuse", [] {
    Builder k("refuse", 1);
    k.require(k.input(DType::f32).load(0) < 0, "x must be negative");
    return k.finish();
  });
  cu::Stream stream = nullptr;
  driver.check(driver.stream_create, &stream, cu::stream_non_blocking);
  driver.check(driver.stream_begin_capture, stream, cu::CaptureMode::global);
  {
    const OnQueue scope(gpu.borrow_queue(reinterpret_cast<std::uintptr_t>(stream)));
    gpu.record([&] { gpu.run(refuse, 1, 1, {x}); });
  }
  cu::Graph graph = nullptr;
  cu::GraphExec executable = nullptr;
  driver.check(driver.stream_end_capture, stream, &graph);
  driver.check(driver.graph_instantiate, &executable, graph, 0);
  driver.check(driver.graph_destroy, graph);
  for (const bool is_last : {false, true}) {
    gpu.sync();
    driver.check(driver.graph_launch, executable, stream);
    driver.check(driver.stream_synchronize, stream);
    if (is_last) {
      driver.check(driver.graph_exec_destroy, executable);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      gpu.trim();
    }
    EXPECT_TRUE(throws(Kind::fault, {"x must be negative"}, [&] { return gpu.download(x); }));
  }
  EXPECT_EQ(gpu.download(x), std::vector({2.0F}));
  driver.check(driver.stream_destroy, stream);
}

}  // namespace
}  // namespace giz::test
