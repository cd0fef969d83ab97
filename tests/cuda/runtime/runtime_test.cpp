// The whole runtime on the stand-in driver, as a user's program reaches it.
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <thread>

#include "core/src/library.hpp"
#include "tests/cuda/raw_kernels.hpp"
#include "tests/cuda/stand_in/control.hpp"
#include "tests/cuda/tiled_copy.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/failing_driver.hpp"
#include "tests/support/native_file.hpp"

namespace giz::test {
namespace {

using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

class CudaRuntime : public testing::Test {
 protected:
  CudaRuntime() {
    setenv("GIZLANG_PROOF", "off", 1);  // No kernel really runs.
    stand_in::reset();
  }
  void TearDown() override {
    EXPECT_EQ(stand_in::violations(), Texts());
    EXPECT_EQ(stand_in::leaks(), Texts());
  }

  static Options on(const std::string& device) {
    return {.device = device,
            .cache = "off",
            .plugin = {{"cuda.library", stand_in::driver_path()}, {"cuda.blas_library", stand_in::blas_path()}}};
  }
  static Gpu open_cuda() { return open_or_cpu(on("cuda")); }

  static Kernel scale_add(const Gpu& gpu) {
    return gpu.kernel("scale_add", "scale_add", [] { return scale_add_ptx(true); }, {.after = true});
  }
  static void launch(const Gpu& gpu, const Buffer& buffer, std::uint32_t term) {
    std::uint64_t address = buffer.address();
    gpu.launch(scale_add(gpu), 1, 1, {&address, &term, &term});
  }

  /// An empty `symbol` is any call that does not only tidy up.
  static FailingDriver failing(const std::string& symbol, int status) {
    const auto plant = [=](int successes) {
      stand_in::reset();
      stand_in::fail_call(symbol, status, successes);
    };
    const auto expect_clean = [](Ending) {
      EXPECT_EQ(stand_in::violations(), Texts());
      EXPECT_EQ(stand_in::leaks(), Texts());
    };
    return {on("cuda"),
            plant,
            stand_in::take_failure,
            expect_clean,
            "error " + std::to_string(status),
            Workload::Kernels::are_noted};
  }

  /// Runs `child` in a new process, which must end with status 0 and print nothing.
  template <class F>
  static void expect_quiet_exit(const char* death_test_style, F child) {
    GTEST_FLAG_SET(death_test_style, death_test_style);
    EXPECT_EXIT(std::exit(child() ? 0 : 1), testing::ExitedWithCode(0), "^$");
  }
};

TEST_F(CudaRuntime, AutomaticChoiceTakesTheGpu) {
  const Gpu gpu = open_or_cpu(on("auto"));
  EXPECT_EQ(gpu.kind(), "cuda");
  EXPECT_EQ(gpu.arch(), "sm_90");
  EXPECT_EQ(gpu.name(), "Stand-in H100");
}

TEST_F(CudaRuntime, ARawKernelIsLaunchedOnAGridOfThreeAxes) {
  const Gpu gpu = open_cuda();
  const Buffer buffer = gpu.upload({0});
  std::uint64_t address = buffer.address();
  std::uint32_t term = 1;
  const auto launch_on = [&](Dim3 grid) { gpu.launch(scale_add(gpu), grid, 1, {&address, &term, &term}); };
  launch_on({2, 3, 5});
  gpu.sync();
  const stand_in::RanKernel ran = stand_in::ran_kernels().back();
  EXPECT_EQ(std::tuple(ran.blocks, ran.blocks_y, ran.blocks_z), std::tuple(2U, 3U, 5U));
  EXPECT_TRUE(throws(Kind::usage, {"1 x 65536 x 1", "at most 65535"}, [&] { launch_on({1, 65536}); }));
}

TEST_F(CudaRuntime, WithoutAWorkingDriverAutoGivesNothingAndDemandingItSaysWhy) {
  const auto expect_none = [](Options options, std::initializer_list<std::string_view> reason, int init_status = 0) {
    if (init_status != 0) stand_in::fail_call("cuInit", init_status);
    EXPECT_TRUE(throws(Kind::unavailable, reason, [&] { return open(options); }));
    if (init_status != 0) stand_in::fail_call("cuInit", init_status);
    options.device = "auto";
    const std::optional<Gpu> other = open(options);
    EXPECT_TRUE(!other || other->kind() != "cuda");
  };
  Options missing = on("cuda");
  missing.plugin["cuda.library"] = "/no/such/libcuda.so.1";
  expect_none(missing, {"/no/such/libcuda.so.1"});
  expect_none(on("cuda"), {"803", "mismatched"}, 803);
  expect_none(on("cuda"), {"804", "mismatched"}, 804);
  stand_in::reset({.is_stub = true});
  expect_none(on("cuda"), {"34", "stub"});
  stand_in::reset({.driver_version = 10020});
  expect_none(on("cuda"), {"10.2", "11.4"});
}

TEST_F(CudaRuntime, AutoWarnsOfAGpuThatItCannotUse) {
  stand_in::reset({.cards = {{"Stand-in V100", 70}}});
  testing::internal::CaptureStderr();
  const std::optional<Gpu> other = open(on("auto"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "cuda: Stand-in V100 is sm_70", testing::internal::GetCapturedStderr());
  EXPECT_TRUE(!other || other->kind() != "cuda");
}

TEST_F(CudaRuntime, TheDriverIsFoundAsLibcudaSo1Alone) {
  // The loader reads its path when a process starts, so the child is a new one, and finds the variable set.
  const TemporaryFolder folder;
  std::filesystem::create_symlink(stand_in::driver_path(), folder.path() / "libcuda.so.1");
  const char* const old = std::getenv("LD_LIBRARY_PATH");
  const std::string old_path = old != nullptr ? old : "";
  setenv("LD_LIBRARY_PATH", (folder.path().string() + (old_path.empty() ? "" : ":" + old_path)).c_str(), 1);
  expect_quiet_exit("threadsafe", [&] {
    std::filesystem::remove_all(folder.path());  // The child's own, which it does not use.
    return open_or_cpu({.device = "cuda", .cache = "off"}).name() == "Stand-in H100";
  });
  setenv("LD_LIBRARY_PATH", old_path.c_str(), 1);
}

TEST_F(CudaRuntime, TheArchSettingChoosesTheCode) {
  Options options = on("cuda");
  options.plugin["cuda.arch"] = "SM_75";
  const Gpu gpu = open_or_cpu(options);
  const Buffer buffer = gpu.buffer(64);
  gpu.zero(buffer, 0, 64);
  gpu.sync();
  EXPECT_EQ(gpu.arch(), "sm_75");
  EXPECT_EQ(gpu.target().compute_units, 132);
  EXPECT_EQ(stand_in::ran_kernels().size(), 1U);
}

TEST_F(CudaRuntime, TwoDevicesTakeTurnsOnOneThreadAndOnAnother) {
  stand_in::reset({.cards = {{}, {.name = "Second"}}});
  const Gpu first = open_cuda(), second = first.others().at(0);
  EXPECT_TRUE(second.same(open_or_cpu(on("cuda:1"))));
  const auto take_turns = [&] {
    const Buffer a = first.upload({1}), b = second.upload({2});
    launch(second, b, 0);
    launch(first, a, 0);
    EXPECT_EQ(second.download(b), Floats({2}));
    EXPECT_EQ(stand_in::ran_kernels().back().card, 1);
    EXPECT_EQ(first.download(a), Floats({1}));
    EXPECT_EQ(stand_in::ran_kernels().back().card, 0);
  };
  take_turns();
  std::thread(take_turns).join();
}

TEST_F(CudaRuntime, ThreadsCopyAndLaunchAtOnce) {
  const Gpu gpu = open_cuda();
  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads[thread] = std::jthread([&gpu, thread] {
      for (int round = 0; round < 50; ++round) {
        const Floats values(100 + round, static_cast<float>(thread * 100 + round));
        const Buffer buffer = gpu.upload(values);
        launch(gpu, buffer, 0);
        EXPECT_EQ(gpu.download(buffer), values);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(stand_in::ran_kernels().size(), 200U);
}

TEST_F(CudaRuntime, FilesAndPinnedMemoryArriveThoughTheDriverIsLazy) {
  const Gpu gpu = open_cuda();
  Floats values(5 << 20);
  std::iota(values.begin(), values.end(), 0.0F);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  ASSERT_EQ(std::fwrite(values.data(), 4, values.size(), file.get()), values.size());
  ASSERT_EQ(std::fflush(file.get()), 0);
  const Buffer loaded = gpu.upload_file(native_file(file.get()), 0, std::ssize(values) * 4);

  const Buffer ahead = gpu.buffer(2);
  {
    const Pinned pinned = gpu.pinned(8);
    gpu.read_into(loaded.view(12, 8), pinned, 0);
    gpu.copy_ahead(ahead, pinned, 0);
  }
  std::ranges::fill(gpu.pinned(8).data(), std::byte{0xFF});
  EXPECT_EQ(stand_in::pageable_copies(), 0);
  EXPECT_EQ(gpu.download(ahead), Floats({3, 4}));
  EXPECT_EQ(std::memcmp(gpu.download(loaded).data(), values.data(), values.size() * 4), 0);
}

TEST_F(CudaRuntime, ARecordingIsOneGraphThatKeepsItsArgumentsAndMemory) {
  const Gpu gpu = open_cuda();
  gpu.use_vendor_blas(true);
  const Buffer c = gpu.buffer(1);
  const Recording recording = gpu.record([&] {
    const Buffer a = gpu.upload({2, 3}), b = gpu.upload({10, 100});
    gpu.vendor_matmul(c, a, b, DType::f32, DType::f32, 1, 2, 1, false, false);
    gpu.run(gpu.compile("tiled", [&] { return tiled_copy(gpu.target()); }), 1, 32, {gpu.buffer(32), gpu.buffer(64)},
            {8, 8, 8});
    launch(gpu, c, 41);
  });
  gpu.write(c, {0});
  gpu.trim();
  gpu.replay(recording);
  EXPECT_EQ(gpu.download(c), Floats({320}));
  const stand_in::RanKernel last = stand_in::ran_kernels().back();
  EXPECT_TRUE(last.in_graph && last.started_early);
  EXPECT_EQ(last.argument<std::uint32_t>(2), 41U);
  EXPECT_EQ(stand_in::calls_of("cuGraphInstantiateWithFlags"), 1);
}

/// A stream of the user's, on the current card.
struct UsersStream {
  UsersStream() { stand_in::cuStreamCreate(&stream, stand_in::cu::stream_non_blocking); }
  ~UsersStream() { stand_in::cuStreamDestroy_v2(stream); }
  [[nodiscard]] std::uint64_t handle() const { return reinterpret_cast<std::uintptr_t>(stream); }

  stand_in::cu::Stream stream = nullptr;
};

/// Sets every byte, as another library would.
void fill_bytes(const Gpu& gpu, const Buffer& buffer, unsigned char value) {
  gpu.run_foreign({buffer}, {}, [&](std::uint64_t stream) {
    stand_in::cuMemsetD8Async(buffer.address(), value, buffer.bytes(), reinterpret_cast<stand_in::cu::Stream>(stream));
  });
}

void square(const Gpu& gpu, const Buffer& to, const Buffer& from) {
  gpu.vendor_matmul(to, from, from, DType::f32, DType::f32, 1, 1, 1, false, false);
}

TEST_F(CudaRuntime, ABorrowedStreamIsOrderedWithOursAndLeftAlive) {
  stand_in::reset({.cards = {{}, {}}});
  const Gpu gpu = open_cuda();
  gpu.use_vendor_blas(true);
  gpu.enter();
  const UsersStream users;
  const Buffer x = gpu.upload({3}), y = gpu.buffer(1);
  for (int round = 0; round < 300; ++round) {
    const OnQueue scope(gpu.borrow_queue(users.handle()));
    EXPECT_EQ(gpu.stream(), users.handle());
    square(gpu, y, x);
  }
  fill_bytes(gpu, x, 0);
  EXPECT_EQ(gpu.download(x), Floats({0}));
  EXPECT_EQ(gpu.download(y), Floats({9}));
  EXPECT_EQ(gpu.borrow_queue(0).stream(), 1U);
  EXPECT_EQ(gpu.borrow_queue(gpu.stream()).stream(), gpu.stream());
  EXPECT_TRUE(throws(Kind::usage, {"per-thread"}, [&] { return gpu.borrow_queue(2); }));
  EXPECT_TRUE(throws(Kind::usage, {"cuda:1"}, [&] { return gpu.others().at(0).borrow_queue(users.handle()); }));
}

TEST_F(CudaRuntime, ARecordingHoldsAnotherLibrarysCallsAcrossQueues) {
  const Gpu gpu = open_cuda();
  gpu.use_vendor_blas(true);
  const Buffer x = gpu.upload({3}), y = gpu.buffer(1);
  const Queue side = gpu.new_queue();
  const Recording recording = gpu.record([&] {
    square(gpu, y, x);
    const OnQueue scope(side);
    fill_bytes(gpu, x, 0);
  });
  EXPECT_EQ(gpu.download(y), Floats({9}));
  for (const float value : {4.0F, 5.0F}) {
    gpu.write(x, {value});
    gpu.replay(recording);
    EXPECT_EQ(gpu.download(y), Floats({value * value}));
    EXPECT_EQ(gpu.download(x), Floats({0}));
    gpu.start_profile();  // The next replay goes command by command.
  }
  gpu.profile();
  EXPECT_EQ(stand_in::calls_of("cuMemsetD8Async"), 1);
  const auto failing_call = [&] {
    gpu.run_foreign({}, {}, [](std::uint64_t) { throw GpuError(Kind::usage, "theirs"); });
  };
  EXPECT_TRUE(throws(Kind::usage, {"theirs"}, [&] { return gpu.record(failing_call); }));
}

TEST_F(CudaRuntime, AReplayInTheUsersCaptureKeepsItsMemoryAsLongAsTheirGraph) {
  using namespace stand_in;
  const Gpu gpu = open_cuda();
  gpu.use_vendor_blas(true);
  gpu.enter();
  const UsersStream users;
  const Buffer x = gpu.upload({1}), y = gpu.buffer(1);
  Recording recording = gpu.record([&] {
    const Buffer between = gpu.buffer(1);
    square(gpu, between, x);
    square(gpu, y, between);
  });
  gpu.write(x, {2});

  cuStreamBeginCapture_v2(users.stream, cu::CaptureMode::global);
  {
    const OnQueue scope(gpu.borrow_queue(users.handle()));
    gpu.replay(recording);
    EXPECT_TRUE(throws(Kind::usage, {"captured", "replay"}, [&] { square(gpu, y, x); }));
  }
  cuMemsetD8Async(x.address(), 0, 4, users.stream);
  cu::Graph graph = nullptr;
  cu::GraphExec executable = nullptr;
  cuStreamEndCapture(users.stream, &graph);
  cuGraphInstantiateWithFlags(&executable, graph, 0);
  cuGraphDestroy(graph);
  recording = {};
  gpu.trim();
  EXPECT_EQ(gpu.used(), 12);

  cuGraphLaunch(executable, users.stream);
  cuGraphExecDestroy(executable);
  cuStreamSynchronize(users.stream);
  EXPECT_EQ(gpu.download(y), Floats({16}));
  EXPECT_EQ(gpu.used(), 8);
}

TEST_F(CudaRuntime, ACopyBetweenCardsWaitsForNeitherAndIsDirectWhereTheyAreLinked) {
  for (const bool linked : {true, false}) {
    stand_in::reset({.cards = {{}, {}}, .has_peer_links = linked});
    const Gpu first = open_cuda(), second = first.others().at(0);
    const Buffer copy = library::copy_from_peer(second, first.upload({1, 2}));
    EXPECT_EQ(stand_in::calls_of("cuEventSynchronize") + stand_in::calls_of("cuStreamSynchronize"), 0);
    EXPECT_EQ(first.download(first.upload({8, 9})), Floats({8, 9}));  // In the memory that was copied.
    EXPECT_EQ(second.download(copy), Floats({1, 2}));
    EXPECT_EQ(stand_in::direct_copies(), linked ? 1 : 0);
    EXPECT_EQ(stand_in::violations(), Texts());
  }
}

TEST_F(CudaRuntime, EachRankOfAHostOpensItsOwnCard) {
  stand_in::reset({.cards = {{.name = "First"}, {.name = "Second"}}});
  expect_quiet_exit("threadsafe", [] {
    for (const auto& [name, value] : {std::pair("RANK", "7"), {"WORLD_SIZE", "8"}, {"LOCAL_RANK", "3"}})
      setenv(name, value, 1);
    return open_cuda().name() == "Second" && open_or_cpu(on("auto")).name() == "Second" &&
           open_or_cpu(on("cuda:0")).name() == "First";
  });
}

TEST_F(CudaRuntime, EachCallMayFailFindNoMemoryOrLoseTheDevice) {
  EXPECT_GT(fail_each_call(failing("", 999)).thrown, 100);
  EXPECT_GT(fail_each_call(failing("", 2)).survived, 10);
  EXPECT_GT(fail_each_call(failing("", 700)).lost, 100);
}

TEST_F(CudaRuntime, ARecordingInTheUsersCaptureAllocatesAndRunsOnlyWithTheirGraph) {
  using namespace stand_in;
  const Gpu gpu = open_cuda();
  gpu.use_vendor_blas(true);
  gpu.enter();
  const UsersStream users;
  const Queue queue = gpu.borrow_queue(users.handle());
  const Buffer x = gpu.upload({2});
  EXPECT_FALSE(queue.is_captured());

  cuStreamBeginCapture_v2(users.stream, cu::CaptureMode::global);
  EXPECT_TRUE(queue.is_captured());
  const std::int64_t allocations = gpu.stats().driver_allocations;
  {
    const OnQueue scope(queue);
    gpu.record([&] {
      const Buffer between = gpu.bytes(64 << 20);
      square(gpu, between, x);
      square(gpu, x, between);
    });
  }
  EXPECT_GT(gpu.stats().driver_allocations, allocations);
  cu::Graph graph = nullptr;
  cu::GraphExec executable = nullptr;
  cuStreamEndCapture(users.stream, &graph);
  cuGraphInstantiateWithFlags(&executable, graph, 0);
  cuGraphDestroy(graph);
  EXPECT_EQ(gpu.download(x), Floats({2}));

  cuGraphLaunch(executable, users.stream);
  cuGraphExecDestroy(executable);
  cuStreamSynchronize(users.stream);
  EXPECT_EQ(gpu.download(x), Floats({16}));
}

TEST_F(CudaRuntime, EachCallThatTidiesUpMayFailAtTheCostOfItsObject) {
  for (const char* symbol :
       {"cuMemFree_v2", "cuMemFreeHost", "cuEventDestroy_v2", "cuStreamDestroy_v2", "cuLibraryUnload", "cuGraphDestroy",
        "cuGraphExecDestroy", "cuDevicePrimaryCtxRelease_v2", "cuCtxGetCurrent"}) {
    FailingDriver driver = failing(symbol, 999);
    driver.expect_clean = [](Ending) { EXPECT_LE(stand_in::leaks().size(), 1U); };
    testing::internal::CaptureStderr();
    EXPECT_GT(fail_each_call(driver).survived, 0) << symbol;
    testing::internal::GetCapturedStderr();
  }
}

TEST_F(CudaRuntime, ALostDeviceKeepsItsFirstErrorAndTheOtherGoesOn) {
  stand_in::reset({.cards = {{}, {}}});
  const Gpu gpu = open_cuda(), other = gpu.others().at(0);
  const Buffer buffer = gpu.upload({1});
  stand_in::fault_next_kernel(stand_in::cu::Result::illegal_address);
  launch(gpu, buffer, 0);
  EXPECT_TRUE(throws(Kind::driver, {"700", "bad address"}, [&] { gpu.sync(); }));
  EXPECT_TRUE(throws(Kind::driver, {"700"}, [&] { return gpu.download(buffer); }));
  EXPECT_TRUE(throws(Kind::driver, {"700"}, [&] { launch(gpu, buffer, 0); }));
  EXPECT_EQ(other.download(other.upload({2})), Floats({2}));
}

TEST_F(CudaRuntime, AChildOfAParentThatUsedOrOnlyProbedTheGpuIsToldOfTheFork) {
  ASSERT_EQ(unavailable_reason(on("cuda")), std::nullopt);
  expect_quiet_exit("fast",
                    [] { return throws(Kind::unavailable, {"fork"}, open_cuda) && stand_in::calls_after_fork() == 0; });

  const Gpu gpu = open_cuda();
  Buffer buffer = gpu.upload({1});
  expect_quiet_exit("fast", [&] {
    const bool refused = throws(Kind::usage, {"fork"}, [&] { return gpu.download(buffer); });
    buffer = {};
    return refused && stand_in::calls_after_fork() == 0;
  });
  EXPECT_EQ(gpu.download(buffer), Floats({1}));
}

TEST_F(CudaRuntime, GlobalsMayOutliveTheDriver) {
  expect_quiet_exit("threadsafe", [] {
    static Gpu gpu;
    static Buffer buffer, wrapped;
    static Pinned pinned;
    static Recording recording;
    gpu = open_cuda();
    buffer = gpu.upload({1});
    wrapped = gpu.wrap(buffer.address(), 4);
    pinned = gpu.pinned(64);
    recording = gpu.record([] { launch(gpu, buffer, 0); });
    // The handler is the newest, so the driver stops before anything else is torn down.
    return std::atexit(stand_in::shut_down) == 0;
  });
}

}  // namespace
}  // namespace giz::test
