// Compiling and launching kernels, their faults and their profile.
#include <cstring>
#include <latch>
#include <thread>

#include "core/src/library.hpp"
#include "core/src/tooling.hpp"
#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

class Kernels : public OnMock {
 protected:
  [[nodiscard]] Kernel raw_add(Launching launching = {}) const {
    return gpu.kernel("add", "add", [] { return raw_add_source; }, launching);
  }
  [[nodiscard]] bool faults() const {
    return throws(Kind::fault, {"not positive", ".cpp:"}, [&] { gpu.sync(); });
  }

  Gpu gpu = open_mock();
};

TEST_F(Kernels, MakeIsCalledOnceHoweverManyThreadsAsk) {
  std::atomic<int> made = 0;
  const auto ask = [&] {
    EXPECT_EQ(gpu.compile("key",
                          [&] {
                            ++made;
                            gpu.sync();
                            gpu.compile("inner", [] { return affine_program(); });
                            return affine_program("outer");
                          })
                  .key(),
              "key");
  };
  {
    const std::jthread threads[] = {std::jthread(ask), std::jthread(ask), std::jthread(ask)};
  }
  EXPECT_EQ(made, 1);
  EXPECT_EQ(gpu.stats().compiles, 2);
}

Program constant_program(float number) {
  Builder k("constant", 1);
  k.output(DType::f32).store(0, number);
  return k.finish();
}

TEST_F(Kernels, AKeyDoesNotHideAnotherClosure) {
  const Buffer out = gpu.buffer(1);
  const auto result_of = [&](const Kernel& kernel) { return gpu.run(kernel, 1, 1, {out}), gpu.download(out).at(0); };
  static int made = 0;
  made = 0;
  for (const float c : {2.0F, 3.0F, 2.0F}) {
    EXPECT_EQ(result_of(gpu.compile("key", [c] { return ++made, constant_program(c); })), c);
    EXPECT_EQ(result_of(gpu.compile("key", [held = std::vector{c}] { return constant_program(held[0]); })), c);
  }
  EXPECT_EQ(made, 2);
  EXPECT_EQ(result_of(gpu.compile("key", [] { return constant_program(4); })), 4);
  EXPECT_EQ(gpu.stats().compiles, 3);

  float c = 0;
  for (const float next : {5.0F, 6.0F, 5.0F}) {
    c = next;
    EXPECT_EQ(result_of(gpu.compile([&] { return constant_program(c); })), c);
  }
  EXPECT_EQ(gpu.stats().compiles + gpu.stats().cache_hits, 5);
  EXPECT_NO_THROW(static_cast<void>(raw_add()));
  EXPECT_TRUE(throws(Kind::unavailable, {"workgroup memory"}, [&] { return raw_add({.shared = 1 << 30}); }));
}

TEST_F(Kernels, ThoseThatNobodyHoldsAreUnloadedInTheEnd) {
  gpu = {};
  mock().compiler = "";  // Nothing goes to the disk.
  gpu = open_mock();
  const Buffer out = gpu.buffer(1), recorded = gpu.buffer(1);
  const Kernel held = gpu.compile(constant_program(-1));
  const Recording recording = gpu.record([&] { gpu.run(gpu.compile(constant_program(-2)), 1, 1, {recorded}); });
  for (int number = 0; number < 5000; ++number)
    gpu.run(gpu.compile(constant_program(static_cast<float>(number))), 1, 1, {out});
  gpu.sync();
  EXPECT_LT(mock().live_objects, 4200);
  gpu.run(held, 1, 1, {out});
  gpu.write(recorded, {0});
  gpu.replay(recording);
  EXPECT_EQ(gpu.download(out).at(0) + gpu.download(recorded).at(0), -3);
}

TEST_F(Kernels, AFailedMakeLeavesTheKeyFree) {
  EXPECT_THROW(gpu.compile("key", []() -> Program { throw std::logic_error("mine"); }), std::logic_error);
  EXPECT_TRUE(throws(Kind::usage, {"empty Program"}, [&] { return gpu.compile("key", [] { return Program(); }); }));
  EXPECT_TRUE(throws(Kind::unavailable, {"256"},
                     [&] { return gpu.compile("key", [] { return Builder("wide", 256).finish(); }); }));
  const std::function<Program()> recursive = [&] { return gpu.compile("key", recursive), affine_program(); };
  EXPECT_TRUE(throws(Kind::usage, {"same key"}, [&] { return gpu.compile("key", recursive); }));
  EXPECT_TRUE(gpu.compile("key", [] { return affine_program(); }));
}

TEST_F(Kernels, TheLibraryHasItsOwnKeysAndState) {
  struct Kept : library::State {
    Kernel kernel;
  };
  std::vector<std::string> observed;
  const auto token = tooling::observe_programs(gpu, [&](std::string_view key, const Program& program) {
    observed.push_back(std::string(key) + program.name());
  });
  const auto make = [] { return affine_program(); };
  EXPECT_TRUE(throws(Kind::usage, {"giz."}, [&] { return gpu.compile("giz.mine", make); }));
  library::state<Kept>(gpu).kernel = library::compile(gpu, "giz.", make);
  EXPECT_EQ(library::state<Kept>(gpu).kernel.key(), library::compile(gpu, "giz.", make).key());
  EXPECT_EQ(observed, std::vector<std::string>{"giz.affine"});
}

TEST_F(Kernels, WrongArgumentsNeverReachTheDriver) {
  const Kernel kernel = gpu.compile("affine", [] { return affine_program(); });
  const Buffer x = gpu.buffer(8);
  const auto refused = [&](std::string_view part, std::int64_t blocks, int threads, List<Buffer> buffers,
                           List<Scalar> scalars) {
    return throws(Kind::usage, {"run", part}, [&] { gpu.run(kernel, blocks, threads, buffers, scalars); });
  };
  EXPECT_TRUE(refused("built for 32", 1, 64, {x, x}, {1, 1, 1}));
  EXPECT_TRUE(refused("`blocks` is -1", -1, group, {x, x}, {1, 1, 1}));
  EXPECT_TRUE(refused("global_index", 1 << 27, group, {x, x}, {1, 1, 1}));
  EXPECT_TRUE(refused("2 buffers, but was given 1", 1, group, {x}, {1, 1, 1}));
  EXPECT_TRUE(refused("3 scalars, but was given 0", 0, group, {x, x}, {}));
  EXPECT_TRUE(refused("`buffers[1]` is empty", 1, group, {x, {}}, {1, 1, 1}));
  EXPECT_TRUE(refused("multiple of 4", 1, group, {x, x.view(2, 4)}, {1, 1, 1}));
  EXPECT_TRUE(refused("`scalars[2]` is 1.5", 1, group, {x, x}, {1, 1, 1.5}));
  EXPECT_TRUE(refused("`scalars[2]` is 4294967296", 1, group, {x, x}, {1, 1, 1LL << 32}));
  gpu.run(kernel, 0, group, {x, x}, {1, 1, 1});
  EXPECT_EQ(mock().calls["launch"], 0);
}

TEST_F(Kernels, LaunchCopiesItsArguments) {
  const Buffer word = gpu.buffer(1);
  gpu.zero(word, 0, 1);
  std::uint64_t address = word.address();
  std::uint32_t addend = 5;
  gpu.launch(raw_add(), 1, 1, {&address, &addend});
  addend = 20;
  const Recording recording = gpu.record([&] { gpu.launch(raw_add(), 1, 1, {&address, &addend}); });
  addend = 0;
  gpu.replay(recording);
  EXPECT_EQ(gpu.download_bytes(word).at(0), std::byte{45});
  EXPECT_EQ(gpu.slots(raw_add(), 64), 64);

  EXPECT_TRUE(throws(Kind::usage, {"2 arguments"}, [&] { gpu.launch(raw_add(), 1, 1, {&address}); }));
  EXPECT_TRUE(throws(Kind::usage, {"arguments[1]"}, [&] { gpu.launch(raw_add(), 1, 1, {&address, nullptr}); }));
  EXPECT_TRUE(throws(Kind::usage, {"1 to 128"}, [&] { gpu.launch(raw_add(), 1, 129, {&address, &addend}); }));
  EXPECT_TRUE(throws(Kind::usage, {"raw"}, [&] { gpu.run(raw_add(), 1, 1, {word}, {1}); }));
}

TEST_F(Kernels, LaunchHidesTheParametersOfRequire) {
  const Kernel kernel = gpu.compile([] {
    Builder k("positive", 1);
    k.require(k.scalar(DType::i32) > 0, "not positive");
    return k.finish();
  });
  int value = 0;
  const Recording recording = gpu.record([&] { gpu.launch(kernel, 1, 1, {&value}); });
  EXPECT_TRUE(faults());
  gpu.launch(kernel, 1, 1, {&value});
  EXPECT_TRUE(faults());
}

TEST_F(Kernels, StartEarlyOnlyWhereNothingRunningWritesTheirEarlyInputs) {
  const Kernel kernel = gpu.compile("early", [] {
    Builder k("early", 1);
    const Memory out = k.output(DType::f32);
    const Value weight = k.early_input(DType::f32).load(0);
    k.await_grid();
    out.store(0, weight);
    return k.finish();
  });
  const Buffer both = gpu.upload({1, 2}), a = both.view(0, 4), b = both.view(4, 4), c = gpu.buffer(1);
  std::uint64_t address = c.address();
  const auto chain = [&] {
    gpu.run(kernel, 1, 1, {a, b});  // After a copy, or first in a recording.
    gpu.run(kernel, 1, 1, {c, b});
    gpu.run(kernel, 1, 1, {a, c});  // The last kernel writes its early input.
    affine(gpu, c, a, 1, 0);
    idle(gpu, 1);  // It has no await_grid, and so waits at its start.
    gpu.launch(raw_add({.after = true}), 1, 1, {&address, &address});
    gpu.run(kernel, 1, 1, {a, b});  // Nobody knows what a raw kernel writes.
  };
  const auto starts_in = [&](const std::function<void()>& work) {
    mock().early_starts.clear();
    work();
    return mock().early_starts;
  };
  const std::vector<bool> expected = {false, true, false, true, true, true, false};
  EXPECT_EQ(starts_in(chain), expected);
  EXPECT_EQ(starts_in([&] { gpu.record(chain); }), expected);
  const std::vector<bool> tuned = starts_in([&] { gpu.tune("chain", {1}, [&](std::int64_t) { chain(); }, {c}); });
  EXPECT_GT(std::ranges::count(tuned, true), 0);
  const std::vector<bool> benchmarked = starts_in([&] { static_cast<void>(tooling::time_cold(gpu, 1, chain)); });
  EXPECT_EQ(std::vector<bool>(benchmarked.end() - std::ssize(expected), benchmarked.end()), expected);
  gpu.start_profile();
  EXPECT_EQ(starts_in(chain), std::vector<bool>(expected.size(), false));
}

TEST_F(Kernels, AFaultIsThrownOnceAndSurvivesTheLibrarysOwnWaits) {
  const Buffer x = gpu.upload({1});
  gpu.sync();
  EXPECT_EQ(mock().calls["read"], 0);
  require_positive(gpu, 0);
  require_positive(gpu, -1);
  static_cast<void>(gpu.bytes(8 * mebibyte));
  gpu.trim();
  gpu.tune("waits", {1, 2}, [&](std::int64_t blocks) { idle(gpu, blocks); });
  EXPECT_TRUE(throws(Kind::fault, {"not positive"}, [&] { return gpu.download(x); }));
  require_positive(gpu, 1);
  EXPECT_EQ(gpu.download(x), Floats{1});
}

TEST_F(Kernels, AFaultSurvivesAWaitInAMeasurementOrInOnDrop) {
  require_positive(gpu, -1);
  auto measure = [&] { return gpu.sync(), std::int64_t{1}; };
  EXPECT_EQ(library::remembered(gpu, "giz.cost", detail::Callback<std::int64_t()>::of(measure)), 1);
  EXPECT_TRUE(throws(Kind::fault, {"not positive"}, [&] { gpu.sync(); }));

  float mine = 0;
  require_positive(gpu, -1);
  const std::string said = said_by([&] {
    static_cast<void>(gpu.wrap(reinterpret_cast<std::uintptr_t>(&mine), 4, [&] { gpu.sync(); }));
    EXPECT_TRUE(throws(Kind::fault, {"not positive"}, [&] { gpu.sync(); }));
  });
  EXPECT_TRUE(holds(said, "on_drop"));
  EXPECT_NO_THROW(gpu.sync());
}

TEST_F(Kernels, ACallbackMayDropTheLastHandleOfItsDevice) {
  EXPECT_EQ(gpu.compile("made", [&] { return gpu = {}, affine_program(); }).key(), "made");
  gpu = open_mock();
  EXPECT_EQ(gpu.tune("tuned", {7}, [&](std::int64_t) { gpu = {}; }), 7);
}

TEST_F(Kernels, AFaultGoesToItsOwnThreadUntilThatHasEnded) {
  for (const char* device : {"mock", "check"}) {
    gpu = open_or_cpu(options(device));
    const Recording recording = gpu.record([&] { require_positive(gpu, 0); });
    EXPECT_TRUE(faults());
    std::latch queued(1), looked(1);
    std::thread other([&] {
      gpu.replay(recording);
      queued.count_down();
      looked.wait();
      EXPECT_TRUE(faults());
      require_positive(gpu, 0);
    });
    queued.wait();
    require_positive(gpu, 1);
    EXPECT_NO_THROW(gpu.sync()) << device;
    looked.count_down();
    other.join();
    EXPECT_TRUE(faults());
    EXPECT_NO_THROW(gpu.sync());
  }
}

TEST_F(Kernels, AFaultThatALaunchReturnsWaitsForTheNextSync) {
  mock().sabotage = {.call = "launch", .kind = plugin::FailureKind::fault, .times = 2};
  idle(gpu, 1);
  idle(gpu, 1);
  EXPECT_TRUE(throws(Kind::fault, {"planted", "1 more"}, [&] { gpu.sync(); }));
  EXPECT_NO_THROW(gpu.sync());
}

TEST_F(Kernels, AProfileGivesEachKernelsTimeSlowestFirst) {
  const Recording recording = gpu.record([&] { idle(gpu, 7); });
  gpu.start_profile();
  EXPECT_TRUE(gpu.profiling());
  for (int count = 0; count < 300; ++count) idle(gpu, 1);
  require_positive(gpu, 1);
  gpu.replay(recording);
  std::string summary;
  for (const KernelTime& time : gpu.profile())
    summary += testing::PrintToString(std::tuple(time.key, time.blocks, time.launches, time.ns));
  EXPECT_EQ(summary, R"(("idle", 1, 300, 300000)("idle", 7, 1, 7000)("positive", 1, 1, 1000))");
  EXPECT_FALSE(gpu.profiling());
  EXPECT_EQ(gpu.stats().launches, 303);
}

TEST_F(Kernels, ATensorMapKeepsItsBuffer) {
  Buffer map = gpu.tensor_map(gpu.bytes(1000), 40, 16, 64, 32, 8, 32);
  EXPECT_EQ(gpu.used(), 1000 + map.bytes());
  EXPECT_EQ(gpu.download_bytes(map).at(16), std::byte{64});
  map = {};
  EXPECT_EQ(gpu.used(), 0);

  const Buffer x = gpu.bytes(1024);
  EXPECT_TRUE(throws(Kind::usage, {"1024 bytes"}, [&] { return gpu.tensor_map(x, 64, 17, 64, 32, 8, 0); }));
  EXPECT_TRUE(throws(Kind::usage, {"`pitch` is 72"}, [&] { return gpu.tensor_map(x, 64, 4, 72, 32, 8, 0); }));
  EXPECT_TRUE(throws(Kind::usage, {"swizzle"}, [&] { return gpu.tensor_map(x, 64, 4, 64, 64, 8, 32); }));
  EXPECT_TRUE(throws(Kind::usage, {"16"}, [&] { return gpu.tensor_map(x.view(8, 512), 64, 4, 64, 32, 8, 0); }));
}

TEST_F(Kernels, TheVendorsProductRunsOnlyOnceItIsAskedFor) {
  const Buffer a = gpu.upload({1, 2, 3, 4}), b = gpu.upload({5, 6}), c = gpu.upload({9, 9});
  const auto multiply = [&](std::int64_t k) {
    gpu.vendor_matmul(c, a, b, DType::f32, DType::f32, 2, k, 1, true, false);
  };
  EXPECT_TRUE(throws(Kind::usage, {"use_vendor_blas"}, [&] { multiply(2); }));
  mock().sabotage = {.call = "prepare", .kind = plugin::FailureKind::unavailable};
  EXPECT_TRUE(holds(said_by([&] { gpu.use_vendor_blas(true); }), "planted"));
  EXPECT_FALSE(gpu.vendor_blas());

  gpu.use_vendor_blas(true);
  const Recording recording = gpu.record([&] { multiply(2); });
  multiply(0);
  EXPECT_EQ(gpu.download(c), (Floats{0, 0}));
  gpu.replay(recording);
  EXPECT_EQ(gpu.download(c), (Floats{23, 34}));
  EXPECT_TRUE(throws(Kind::usage, {"`a`"}, [&] { multiply(3); }));
}

}  // namespace
}  // namespace giz::test
