// The shipped plugin on the stand-in runtime and the real comgr, or on Windows its stand-in, as a user's program
// reaches it.
#include <thread>

#include "codegen/src/support/system.hpp"
#include "core/src/library.hpp"
#include "core/src/plugins/loaded_plugin.hpp"
#include "plugins/hip/src/compiler/comgr.hpp"
#include "plugins/hip/src/kernel_abi.hpp"
#include "plugins/hip/src/plugin.hpp"
#include "tests/hip/stand_in/control.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/effort.hpp"
#include "tests/support/failing_driver.hpp"
#include "tests/support/queue_stress.hpp"

namespace giz::hip {
namespace {

using abi::Result;
using test::Kind;
using test::throws;
using Floats = std::vector<float>;

constexpr const char* comgr_path = GIZGPU_COMGR;
constexpr int hip_5 = 50221153, hip_6_1 = 60140093, hip_6 = 60342134, hip_7 = 70125424;

/// y = y * factor + term. The parameters' sizes leave a gap between them.
constexpr auto scale_program = [] {
  Builder k("scale", 64);
  const Memory y = k.output(DType::f32);
  const Value factor = k.scalar(DType::f32), count = k.scalar(DType::i64), term = k.scalar(DType::f32);
  const Value at = k.global_index(DType::i64);
  k.when(at < count, [&] { y.store(at, y.load(at) * factor + term); });
  return k.finish();
};

class HipRuntime : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(comgr_path)) {
      ASSERT_EQ(std::getenv("CI"), nullptr) << "there is no " << comgr_path;
      GTEST_SKIP() << "needs conda-forge's comgr; ./dev setup installs it";
    }
    setenv("GIZLANG_HIP_COMPILER_LIBRARY", comgr_path, 1);
    setenv("GIZLANG_PROOF", "off", 1);
    setenv("GIZLANG_GPU_SOURCES", (test::private_home.path() / "sources").c_str(), 1);
    stand_in::reset();
  }
  void TearDown() override { restart(); }

  /// All that went before must have been without misuse or leak.
  static void restart(const stand_in::Machine& machine = {}) {
    EXPECT_EQ(stand_in::violations(), std::vector<std::string>());
    EXPECT_EQ(stand_in::live_objects(), 0U);
    stand_in::reset(machine);
  }

  static Options on(const std::string& device = "hip", std::map<std::string, std::string> settings = {}) {
    settings.emplace("hip.library", stand_in::library_path());
    return {.device = device, .plugin = std::move(settings)};
  }

  static void scale(const Gpu& gpu, const Buffer& y, float factor, float term) {
    gpu.run(gpu.compile("scale", scale_program), 1, 64, {y}, {factor, y.count(), term});
  }

  static std::string scale_object(const std::string& target) {
    return Comgr(comgr_path).compile(emit(scale_program(), "hip:" + target.substr(0, target.find(':'))), target);
  }
};

TEST_F(HipRuntime, CompilesForAChipThatIsAbsent) {
  struct Named final : plugin::Settings {
    [[nodiscard]] const char* get(const char* key) const noexcept override {
      return std::string_view(key) == "compiler_library" ? comgr_path : nullptr;
    }
  } settings;
  HipPlugin hip({});
  ir::TargetInfo target;
  ASSERT_TRUE(hip.describe("gfx1100", target).ok());
  const std::string source = emit(scale_program(), "hip:gfx1100");
  core::TextSink image;
  ASSERT_TRUE(plugin::query<plugin::CrossCompiler>(hip)
                  ->compile(settings, target, {source.c_str(), source.size()}, image)
                  .ok());
  EXPECT_EQ(image.take(), scale_object("gfx1100"));
}

TEST_F(HipRuntime, EachReleaseIsChosenByItselfAndReplaysInItsOwnWay) {
  for (const auto& [version, replay, graphs] :
       {std::tuple(hip_5, "", 0), {hip_6, "", 1}, {hip_6, "Launches", 0}, {hip_7, "graph", 1}}) {
    restart({version, {{"gfx90a:sramecc+:xnack-", "Instinct"}}});
    const Gpu gpu = open_or_cpu(on("auto", {{"hip.replay", replay}}));
    EXPECT_EQ(std::tuple(gpu.kind(), gpu.name(), gpu.arch()), std::tuple("hip", "Instinct", "gfx90a"));
    EXPECT_EQ(gpu.target().compute_units, 4);
    const Buffer y = gpu.upload({1, 2});
    gpu.replay(gpu.record([&] {
      scale(gpu, y, 2, 0);
      scale(gpu, y, 1, 1);
    }));
    gpu.replay(gpu.record([] {}));
    EXPECT_EQ(gpu.download(y), Floats({7, 11})) << version;
    EXPECT_EQ(stand_in::calls_of("hipGraphInstantiateWithFlags"), graphs) << version;
    EXPECT_EQ(gpu.slots(gpu.compile("scale", scale_program), 64), 4 * 32);
  }
}

TEST_F(HipRuntime, BuffersCrossQueuesAndThreads) {
  const auto affine = [](const Gpu& gpu, const Buffer& to, const Buffer& from, float factor, float term) {
    if (!library::overlap(to, from)) gpu.copy_rows(DType::f32, to, from, 1, to.count(), 0, 0, 0, 0);
    scale(gpu, to, factor, term);
  };
  test::QueueStress(open_or_cpu(on()), affine, {4, 8, 64}).run(3, 2, 100);
}

TEST_F(HipRuntime, AnotherLibrarysCallsAreRecordedAndCardsCopyToEachOther) {
  restart({.cards = {{}, {}}});
  const Gpu gpu = open_or_cpu(on()), other = gpu.others().at(0);
  const Buffer x = gpu.upload({1}), y = gpu.buffer(1);
  const Recording recording = gpu.record([&] {
    scale(gpu, x, 2, 0);
    gpu.run_foreign({y}, {x}, [&](std::uint64_t stream) {
      const auto at = [](const Buffer& buffer) { return reinterpret_cast<abi::Address>(buffer.address()); };
      stand_in::hipMemcpyPeerAsync(at(y), 0, at(x), 0, 4, reinterpret_cast<abi::Stream>(stream));
    });
  });
  gpu.replay(recording);
  EXPECT_EQ(other.download(library::copy_from_peer(other, y)), Floats({4}));
}

TEST_F(HipRuntime, EachReasonForHavingNoDeviceIsItsOwn) {
  const auto refused = [](const stand_in::Machine& machine, const Options& options,
                          std::initializer_list<std::string_view> reason) {
    restart(machine);
    return throws(Kind::unavailable, reason, [&] { return open(options); });
  };
  EXPECT_TRUE(refused({}, on("hip", {{"hip.library", "/no/such.so"}}), {"hip.library", "/no/such.so"}));
  EXPECT_TRUE(refused({}, on("hip", {{"hip.library", comgr_path}}), {"not a whole HIP runtime"}));
  EXPECT_TRUE(refused({hip_6, {}}, on(),
                      {"100", "hipErrorNoDevice", "sees no AMD GPU", on_windows ? "graphics driver" : "/dev/kfd"}));
  EXPECT_TRUE(refused({hip_5, {}}, on(), {"101", "sees no AMD GPU"}));
  EXPECT_TRUE(refused({80000000}, on(), {"HIP 8.0", "5 to 7"}));
  EXPECT_TRUE(refused({}, on("hip:1"), {"hip:1", "has 1"}));
  EXPECT_TRUE(refused({}, on("hip:gfx1100"), {"is gfx942", "check:gfx1100"}));
  EXPECT_TRUE(refused({hip_6, {{"gfx803"}}}, on(), {"gfx803", "gfx9 to gfx12"}));
  EXPECT_TRUE(refused({hip_6, {{.target = "gfx1100", .wave_size = 64}}}, on(), {"waves of 64", "waves of 32"}));
  EXPECT_TRUE(refused({hip_6, {{"gfx950:sramecc+:xnack-"}}}, on(),
                      {on_windows ? "comgr 3.0" : "comgr 2.8", "does not know", "gfx950"}));
  EXPECT_TRUE(refused({}, on("hip", {{"hip.compiler_library", "/no/comgr.so"}}), {"compiler_library", "/no/comgr.so"}));
  EXPECT_TRUE(refused({}, on("hip", {{"hip.compiler_library", stand_in::library_path()}}), {"not a whole comgr"}));
  EXPECT_TRUE(refused({hip_5}, on("hip", {{"hip.replay", "graph"}}), {"hip.replay", "HIP 5.2"}));
  EXPECT_TRUE(refused({}, on("hip", {{"hip.replay", "yes"}}), {"\"yes\"", "graph or launches"}));
}

TEST_F(HipRuntime, TwoKindsOfCardTakeTurnsOnAnyThreadAndLeaveTheCurrentOneAlone) {
  restart({hip_6, {{}, {"gfx1030", ""}}});
  const Gpu first = open_or_cpu(on()), second = first.others().at(0);
  EXPECT_EQ(second.name(), "AMD gfx1030");
  const auto current = [] {
    int index = -1;
    stand_in::hipGetDevice(&index);
    return index;
  };
  const auto take_turns = [&] {
    const Buffer a = first.upload({1}), b = second.upload({2});
    scale(second, b, 10, 0);
    EXPECT_EQ(current(), 0);
    second.enter();
    scale(first, a, 5, 0);
    EXPECT_EQ(first.download(a), Floats({5}));
    EXPECT_EQ(second.download(b), Floats({20}));
    EXPECT_EQ(current(), 1);
    EXPECT_TRUE(throws(Kind::usage, {"on hip:0", "not on hip:1"}, [&] { return second.wrap(a.address(), 4); }));
  };
  const std::jthread other(take_turns);
  take_turns();
}

TEST_F(HipRuntime, OnlyMemoryThatTheRuntimeKnowsIsWrapped) {
  for (const int version : {hip_5, hip_6}) {
    restart({version});
    const Gpu gpu = open_or_cpu(on());
    const Pinned pinned = gpu.pinned(4);
    std::ranges::fill(pinned.data(), std::byte{0});
    const Buffer wrapped = gpu.wrap(pinned.address(), 4);
    scale(gpu, wrapped, 1, 3);
    EXPECT_EQ(gpu.download(wrapped), Floats({3}));

    const auto on_stack = reinterpret_cast<std::uintptr_t>(&version);
    EXPECT_TRUE(throws(Kind::usage, {"first byte", "page-locked"}, [&] { return gpu.wrap(on_stack, 4); }));
    EXPECT_EQ(stand_in::hipGetLastError(), Result::success) << "the user's own code would see our error";
  }
}

TEST_F(HipRuntime, APollLeavesNoLastErrorAndTakesNoneOfTheUsers) {
  const auto last_error_after_a_poll = [](int version, bool users_call_fails) {
    restart({version});
    const Gpu gpu = open_or_cpu(on());
    const auto pending = library::start_download(gpu, gpu.upload({1}));
    stand_in::hipGetLastError();
    if (abi::Address address = nullptr; users_call_fails) stand_in::hipMalloc(&address, std::size_t{1} << 40);
    EXPECT_FALSE(pending->ready());
    return stand_in::hipGetLastError();
  };
  for (const int version : {hip_5, hip_6_1, hip_6, hip_7})
    EXPECT_EQ(last_error_after_a_poll(version, false), Result::success) << version;
  EXPECT_EQ(last_error_after_a_poll(hip_7, true), Result::out_of_memory);
}

TEST_F(HipRuntime, AnApuMayUseMoreThanItReportsUntilTheRuntimeRefuses) {
  constexpr std::int64_t mebibyte = 1 << 20;
  for (const auto& [version, target] :
       {std::pair(hip_6, "gfx1151"), {hip_6, "gfx942"}, {hip_6_1, "gfx1103"}, {hip_5, "gfx90c:xnack-"}}) {
    SCOPED_TRACE(target);
    restart(
        {version,
         {{.target = target, .integrated = true, .memory_bytes = 512 * mebibyte, .reported_bytes = 64 * mebibyte}}});
    const Gpu gpu = open_or_cpu(on());
    EXPECT_LE(gpu.memory().free, gpu.memory().total);
    EXPECT_GE(gpu.memory().total, 512 * mebibyte);
    const Buffer large = gpu.bytes(300 * mebibyte);
    EXPECT_TRUE(throws(Kind::memory, {}, [&] { return gpu.bytes(300 * mebibyte); }));
    EXPECT_EQ(gpu.download(gpu.upload({1})), Floats({1}));
  }
}

TEST_F(HipRuntime, AGridTooLongForOneAxisRunsEachWorkgroupOnce) {
  const Gpu gpu = open_or_cpu(on());
  const Kernel count = gpu.compile("count", [] {
    Builder k("count", 1);
    const Memory out = k.output(DType::f32);
    out.atomic_add(0, 1);
    k.when(k.block() == k.blocks() - 1, [&] { out.atomic_add(1, cast(k.block(), DType::f32)); });
    return k.finish();
  });
  const Buffer out = gpu.upload({0, 0});
  gpu.run(count, blocks_in_row + 3, 1, {out});
  EXPECT_EQ(gpu.download(out), Floats({blocks_in_row + 3, blocks_in_row + 2}));
}

// Printed with vectors of booleans, this ends the process inside comgr.
TEST_F(HipRuntime, AMaskThatJoinsUniformAndOwnConditionsCompiles) {
  const Gpu gpu = open_or_cpu(on());
  const Kernel masked = gpu.compile("masked", [] {
    Builder k("masked", 2);
    const Memory y = k.output(DType::f32);
    const Value rows = k.scalar(DType::u32), count = k.scalar(DType::i32), first = k.thread() * 4;
    const Value row_inside = splat(cast(k.block(), DType::u32) % rows < cast(count, DType::u32), 4);
    k.loop(first, count, 8, [&](const Value& at) {
      const Value inside = pack({at, at + 1, at + 2, at + 3}) < count && row_inside;
      y.store_vector(at, y.load_vector(at, 4, inside, 0, Alignment::element) + 1, inside, Alignment::element);
    });
    return k.finish();
  });
  const Buffer y = gpu.upload({1, 2, 3, 4, 5, 6, 7});
  gpu.run(masked, 1, 2, {y}, {3, 6});
  EXPECT_EQ(gpu.download(y), Floats({2, 3, 4, 5, 6, 7, 7}));
}

TEST_F(HipRuntime, ARawKernelIsACodeObjectWhoseMetadataPlaceItsArguments) {
  const Gpu gpu = open_or_cpu(on());
  const Buffer y = gpu.upload({1, 2});
  scale(gpu, y, 1, 0);  // Leaves its IR where the stand-in looks.
  const std::string object = scale_object(stand_in::Card().target);
  const Kernel raw = gpu.kernel("raw", "giz_scale", [&] { return std::string(object); });
  std::uint64_t address = y.address(), count = 2;
  float factor = 3, term = 4;
  int blocks = 1;
  const std::vector<void*> arguments = {&address, &factor, &count, &term, &blocks};
  gpu.launch(raw, 1, 64, arguments);
  EXPECT_TRUE(throws(Kind::usage, {"128", "1 to 64"}, [&] { gpu.launch(raw, 1, 128, arguments); }));
  EXPECT_TRUE(throws(Kind::usage, {"2^32"}, [&] { gpu.launch(raw, 1 << 26, 64, arguments); }));

  const auto refused = [&](const std::string& source, const char* entry, std::string_view reason) {
    return throws(Kind::compile, {reason}, [&] { return gpu.kernel("bad", entry, [&] { return source; }); });
  };
  EXPECT_TRUE(refused(object, "other", "It has: giz_scale"));
  EXPECT_TRUE(refused(object.substr(0, object.size() - 1), "giz_scale", "a whole code object"));
  EXPECT_TRUE(refused(scale_object("gfx1100"), "giz_scale", "for another chip"));
  // comgr would never return from this one.
  EXPECT_TRUE(refused("define amdgpu_kernel void @k() {\n%x = add i32 %x, 1\nret void\n}", "k", "hipcc --genco"));
  EXPECT_EQ(gpu.download(y), Floats({7, 10}));
}

TEST_F(HipRuntime, EachCallMayFailFindNoMemoryOrLoseTheDevice) {
  const auto fail = [](int code) {
    return test::fail_each_call({.options = on(),
                                 .plant = [=](int successes) { stand_in::fail_call("", Result{code}, successes); },
                                 .call_off = stand_in::take_failure,
                                 .expect_clean = [](test::Ending) { restart(); },
                                 .words = "error " + std::to_string(code),
                                 .stride = test::rounds(5, 1)});
  };
  EXPECT_GT(fail(999).thrown, 10);
  EXPECT_GT(fail(2).survived, 0);
  EXPECT_GT(fail(700).lost, 10);
}

TEST_F(HipRuntime, ALostDeviceKeepsItsFirstError) {
  const Gpu gpu = open_or_cpu(on());
  const Buffer y = gpu.upload({1});
  gpu.sync();
  stand_in::fail_call("hipModuleLaunchKernel", Result::illegal_address);
  EXPECT_TRUE(throws(Kind::driver, {"700", "bad address"}, [&] { scale(gpu, y, 1, 1); }));
  EXPECT_TRUE(throws(Kind::driver, {"700"}, [&] { return gpu.download(y); }));
}

TEST_F(HipRuntime, AForkedChildIsToldSoAndCallsNoRuntime) {
  ASSERT_EQ(unavailable_reason(on()), std::nullopt);
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(std::_Exit(throws(Kind::unavailable, {"fork"}, [] { return open(on()); }) ? 0 : 1),
              testing::ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace giz::hip
