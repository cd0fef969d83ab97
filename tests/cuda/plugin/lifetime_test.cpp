// Contexts and threads, failures at every step, a lost device, fork and exit.
#include <cstdlib>
#include <set>
#include <thread>

#include "tests/cuda/plugin/fixture.hpp"
#include "tests/cuda/tiled_copy.hpp"

namespace giz::test {
namespace {

using Floats = std::vector<float>;

class CudaLifetime : public OnStandIn {
 protected:
  /// Reaches every call of the driver and of cuBLAS that can fail.
  void use_everything() {
    using plugin::Transfers;
    open();
    std::int64_t free = 0, total = 0;
    must(device->memory(free, total));
    const Region region = upload(Floats(256));
    const Call tiled = {load(tiled_copy(public_target())), {region, region}, {4, 8, 8}};
    const Call early = {load_raw(scale_add_ptx(true), "scale_add"), {region}, {1, 1}, 1, 32, true};
    const Call clustered = {load_raw(cluster_ranks_ptx(2), "cluster_ranks"), {region}, {}, 2};
    const plugin::Launch launches[] = {tiled.launch(), early.launch(), clustered.launch()};
    for (const plugin::Launch& launch : launches) {
      must(launch.kernel->slots(32, total));
      must(device->launch(launch));
    }

    Held<plugin::Recording> recording;
    const plugin::VendorProduct product = {.m = 1, .k = 1, .n = 1, .c = region, .a = region, .b = region};
    const std::vector<plugin::Command> commands = {{&launches[0]}, {&launches[1]}, {&launches[2]}, {&product}};
    must(make(recording, extension<plugin::Graphs>(), &plugin::Graphs::record, table(commands)));
    must(recording->replay());
    must(extension<plugin::VendorBlas>().multiply({.m = 1, .n = 1, .c = region}));

    Held<plugin::PinnedMemory> pinned;
    Held<plugin::Buffer> wrapped;
    Held<plugin::CopyQueue> queue;
    Held<plugin::Fence> stamp;
    must(make(pinned, extension<Transfers>(), &Transfers::allocate_pinned, 64));
    must(make(wrapped, extension<plugin::Interop>(), &plugin::Interop::wrap, pinned->address(), 64));
    must(make(queue, extension<Transfers>(), &Transfers::create_queue));
    must(make(stamp, extension<plugin::Timers>(), &plugin::Timers::stamp));
    must(queue->wait_for(*stamp));
    bool reached = false;
    must(stamp->poll(reached));
    must(stamp->wait());
    must(extension<plugin::Timers>().elapsed(*stamp, *stamp, total));
    download(region);
    use_streams(region, *recording);
  }

  /// The plugin's own capture stands for the user's.
  void use_streams(const Region& region, plugin::Recording& recording) {
    auto& streams = extension<plugin::Streams>();
    Held<plugin::Capture> capture;
    Held<plugin::CopyQueue> borrowed;
    Held<plugin::Fence> unused;
    Held<plugin::Recording> captured;
    must(make(capture, streams, &plugin::Streams::begin_capture));
    must(make(borrowed, streams, &plugin::Streams::borrow, capture->stream()));
    bool is_captured = false;
    must(streams.is_captured(*borrowed, is_captured));
    EXPECT_TRUE(is_captured);
    must(make(unused, streams, &plugin::Streams::add_to_capture, std::ref(*borrowed), std::ref(recording)));
    must(make(captured, *capture, &plugin::Capture::finish));
    must(extension<plugin::Peers>().copy({region.buffer, 0, 4}, *device, {region.buffer, 4, 4}));
    sync();
  }
};

TEST_F(CudaLifetime, AFailureOfAnyCallIsReportedAndLeaksNothing) {
  use_everything();
  const std::set<std::string> may_fail_unheard = {"cuCtxEnablePeerAccess", "cuThreadExchangeStreamCaptureMode"};
  const std::set<std::string> for_old_drivers = {"cuModuleLoadDataEx", "cuModuleUnload"};
#define GIZ_EXPECT_USED(name, symbol, ...)                                             \
  EXPECT_TRUE(stand_in::calls_of(#symbol) > 0 || may_fail_unheard.contains(#symbol) || \
              for_old_drivers.contains(#symbol))                                       \
      << #symbol;
  expect_clean_close();
  GIZ_CUDA_DEVICE_CALLS(GIZ_EXPECT_USED)
#undef GIZ_EXPECT_USED

  for (int successes = 0; !HasFailure(); ++successes) {
    SCOPED_TRACE(successes);
    stand_in::reset();
    stand_in::fail_call("", 999, successes);
    std::string failure;
    try {
      use_everything();
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
    if (!stand_in::take_failure()) {
      EXPECT_GT(successes, 60);
      break;
    }
    EXPECT_NE(failure.find(" 999"), failure.npos) << failure;
    expect_clean_close();
  }
}

TEST_F(CudaLifetime, AnyThreadMayUseTheDeviceWithoutEnteringIt) {
  open();
  Region region;
  std::thread([&] { region = upload({1, 2}); }).join();
  std::thread([&] { EXPECT_EQ(download(region), Floats({1, 2})); }).join();
  std::thread([&] { expect_clean_close(); }).join();
}

TEST_F(CudaLifetime, TwoDevicesTakeTurnsAndLeaveTheThreadsContextAlone) {
  must(try_open_on({.cards = {{}, a100}}));
  const Held<plugin::Device> first = std::move(device);
  Held<plugin::Buffer> on_first;
  must(make(on_first, *first, &plugin::Device::allocate, 256));
  open(1);
  const Region on_second = upload({5});
  EXPECT_EQ(stand_in::current_card(), 0);

  must(extension<plugin::Interop>().enter());
  const float seven = 7;
  must(first->write({on_first.get(), 0, 4}, reinterpret_cast<const std::byte*>(&seven)));
  EXPECT_EQ(stand_in::current_card(), 1);
  EXPECT_EQ(download(on_second), Floats({5}));

  Held<plugin::Buffer> wrapped;
  EXPECT_TRUE(fails(make(wrapped, extension<plugin::Interop>(), &plugin::Interop::wrap, on_first->address(), 4),
                    FailureKind::usage, {"on cuda:0", "not on cuda:1"}));
}

TEST_F(CudaLifetime, AStickyErrorIsKeptAndTheDriverIsLeftAlone) {
  for (const int code : {700, 702, 710, 715, 716, 719}) {
    must(try_open_on({}));
    const Call call = {load_raw(scale_add_ptx(), "scale_add"), {allocate(4)}, {1, 1}};
    stand_in::fault_next_kernel(static_cast<cu::Result>(code));
    must(device->launch(call.launch()));
    Held<plugin::Fence> fence;
    must(make(fence, *device, &plugin::Device::signal));
    EXPECT_TRUE(fails(fence->wait(), FailureKind::lost, {std::to_string(code), "new process"}));

    const Status later = device->launch(call.launch());
    ASSERT_TRUE(fails(later, FailureKind::lost, {"cuEventSynchronize"}));
    EXPECT_STREQ(later.failure->call, "cuEventSynchronize");
    EXPECT_EQ(later.failure->code, code);
    EXPECT_EQ(stand_in::calls_of("cuLaunchKernel"), 1);
  }
}

TEST_F(CudaLifetime, AFailedFreeIsOneWarning) {
  open();
  Held<plugin::Buffer> buffer;
  must(make(buffer, *device, &plugin::Device::allocate, 256));
  const cu::Address address = buffer->address();
  stand_in::fail_call("cuMemFree_v2", 999);
  buffer.reset();
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_TRUE(std::exchange(warnings, {})[0].starts_with("cuMemFree_v2 gave error 999"));
  EXPECT_EQ(stand_in::cuMemFree_v2(address), cu::Result::success);
}

TEST_F(CudaLifetime, ClosingAfterTheDriverHasShutDownIsQuiet) {
  open();
  Held<plugin::Buffer> buffer;
  must(make(buffer, *device, &plugin::Device::allocate, 256));
  must(extension<plugin::VendorBlas>().prepare());
  stand_in::shut_down();
  buffer.reset();
  device.reset();
  EXPECT_EQ(warnings, Texts());
  stand_in::reset();
}

TEST_F(CudaLifetime, AForkedChildIsToldSoAndCallsNoDriver) {
  open();
  const Region region = upload({1});
  Held<plugin::Fence> fence;
  must(make(fence, *device, &plugin::Device::signal));
  const auto child = [&] {
    std::int32_t count = 0;
    const bool refused = fails(fence->wait(), FailureKind::usage, {"fork"}) &&
                         fails(cuda.count_devices(settings, count), FailureKind::unavailable, {"fork"});
    fence.reset();
    region.buffer->destroy();
    device.reset();
    std::_Exit(refused && stand_in::calls_after_fork() == 0 ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(download(region), Floats({1}));
}

}  // namespace
}  // namespace giz::test
