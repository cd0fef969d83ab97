// Memory, copies, fences and timers.
#include <algorithm>

#include "tests/cuda/plugin/fixture.hpp"

namespace giz::test {
namespace {

using plugin::CopyQueue;
using plugin::Fence;
using plugin::Transfers;
using Floats = std::vector<float>;

class CudaQueues : public OnStandIn {
 protected:
  void SetUp() override { open(); }

  Held<plugin::PinnedMemory> pinned(const Floats& values) {
    Held<plugin::PinnedMemory> memory;
    must(make(memory, extension<Transfers>(), &Transfers::allocate_pinned, std::ssize(values) * 4));
    std::ranges::copy(values, floats_of(memory));
    return memory;
  }
  static float* floats_of(const Held<plugin::PinnedMemory>& memory) { return reinterpret_cast<float*>(memory->data()); }

  Status wrap(std::uint64_t address, std::int64_t bytes) {
    return make(wrapped, extension<plugin::Interop>(), &plugin::Interop::wrap, address, bytes);
  }
  Held<plugin::Buffer> wrapped;
};

TEST_F(CudaQueues, WritesAndReadsPartsOfAnAllocation) {
  const Region all = upload({1, 2, 3, 4});
  const float nine = 9;
  must(device->write({all.buffer, 8, 4}, reinterpret_cast<const std::byte*>(&nine)));
  EXPECT_EQ(download({all.buffer, 4, 12}), Floats({2, 9, 4}));
  EXPECT_EQ(all.buffer->address() % 256, 0U);
}

TEST_F(CudaQueues, WriteHasTakenEvenPageLockedBytesWhenItReturns) {
  const Region region = allocate(4);
  const auto source = pinned({5});
  must(device->write(region, source->data()));
  *floats_of(source) = 6;
  EXPECT_EQ(download(region), Floats({5}));
}

TEST_F(CudaQueues, RunningOutOfMemoryLeavesTheDeviceWorking) {
  std::int64_t free = 0, total = 0;
  Held<plugin::Buffer> buffer;
  EXPECT_TRUE(fails(make(buffer, *device, &plugin::Device::allocate, std::int64_t{5} << 30), FailureKind::memory,
                    {"cuMemAlloc"}));
  allocate(1024);
  must(device->memory(free, total));
  EXPECT_EQ(total, std::int64_t{4} << 30);
  EXPECT_EQ(free, total - 1024);
}

TEST_F(CudaQueues, AQueueWaitsForAnothersFenceAndTheHostDoesNot) {
  CopyQueue& main = extension<Transfers>().main_queue();
  Held<CopyQueue> side;
  must(make(side, extension<Transfers>(), &Transfers::create_queue));
  const Region region = allocate(8);
  const auto source = pinned({3, 4}), result = pinned({0, 0});
  EXPECT_EQ(source->address(), reinterpret_cast<std::uintptr_t>(source->data()));

  Held<Fence> fence;
  must(side->upload(region, source->data()));
  must(make(fence, *side, &CopyQueue::signal));
  must(main.wait_for(*fence));
  must(main.download(region, result->data()));
  // Its event is used again at once, which must not disturb the wait.
  fence.reset();
  must(make(fence, main, &CopyQueue::signal));

  bool reached = true;
  must(fence->poll(reached));
  EXPECT_FALSE(reached);
  EXPECT_EQ(floats_of(result)[1], 0);
  must(fence->wait());
  must(fence->poll(reached));
  EXPECT_TRUE(reached);
  EXPECT_EQ(floats_of(result)[1], 4);
  EXPECT_EQ(stand_in::pageable_copies(), 0);
}

TEST_F(CudaQueues, EventsAreReusedAndOnlySoManyAreKept) {
  for (int round = 0; round < 10; ++round) sync();
  EXPECT_EQ(stand_in::calls_of("cuEventCreate"), 1);

  std::vector<Held<Fence>> fences(300);
  for (Held<Fence>& fence : fences) must(make(fence, *device, &plugin::Device::signal));
  fences.clear();
  EXPECT_EQ(stand_in::calls_of("cuEventDestroy_v2"), 300 - 256);
}

TEST_F(CudaQueues, StampsMeasureTheWorkBetweenThem) {
  auto& timers = extension<plugin::Timers>();
  const Call step = {load_raw(scale_add_ptx(), "scale_add"), {allocate(4)}, {1, 1}};
  sync();  // Leaves an idle event that keeps no time.
  Held<Fence> start, end;
  must(make(start, timers, &plugin::Timers::stamp));
  for (int round = 0; round < 3; ++round) must(device->launch(step.launch()));
  must(make(end, timers, &plugin::Timers::stamp));
  must(end->wait());
  std::int64_t nanoseconds = 0;
  must(timers.elapsed(*start, *end, nanoseconds));
  EXPECT_EQ(nanoseconds, 3000);
}

TEST_F(CudaQueues, TheUsersOwnCallsShareTheStreamAndKeepTheirMemory) {
  auto& interop = extension<plugin::Interop>();
  ASSERT_EQ(stand_in::cuCtxSetCurrent(nullptr), cu::Result::success);
  must(interop.enter());
  cu::Address own = 0;
  ASSERT_EQ(stand_in::cuMemAlloc_v2(&own, 64), cu::Result::success);
  ASSERT_EQ(stand_in::cuMemsetD8Async(own, 0x40, 64, reinterpret_cast<cu::Stream>(interop.stream())),
            cu::Result::success);

  must(wrap(own + 3, 61));
  EXPECT_EQ(download({wrapped.get(), 0, 4}), Floats({0x1.808080p+1F}));
  wrapped.reset();
  EXPECT_EQ(stand_in::cuMemFree_v2(own), cu::Result::success);
}

TEST_F(CudaQueues, WrapRefusesMemoryThatKernelsCouldNotReach) {
  const std::uint64_t own = allocate(256).buffer->address();
  EXPECT_TRUE(fails(wrap(reinterpret_cast<std::uintptr_t>(this), 4), FailureKind::usage, {"wrap", "first byte"}));
  EXPECT_TRUE(fails(wrap(own, 257), FailureKind::usage, {"wrap", "last byte"}));
  EXPECT_TRUE(succeeds(wrap(pinned({1})->address(), 4)));
  EXPECT_TRUE(succeeds(wrap(0, 0)));
  wrapped.reset();
}

}  // namespace
}  // namespace giz::test
