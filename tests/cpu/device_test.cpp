// Opening the cpu device, compiling for it, and its queue.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cfenv>
#include <chrono>
#include <ctime>
#include <thread>

#include "plugins/cpu/src/architecture.hpp"
#include "plugins/cpu/src/host/machine.hpp"
#include "plugins/cpu/src/host/posix/mac_memory.hpp"
#include "plugins/cpu/src/print/printer.hpp"
#include "plugins/cpu/src/run/cost.hpp"
#include "tests/cpu/rig.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

using enum DType;
using namespace std::chrono_literals;
using CpuCompiler = WithLlvm;
using CpuQueue = WithLlvm;

const Opening interpreted = {{{"library", "off"}}};

Opening on_threads(int threads) { return {{{"threads", std::to_string(threads)}}}; }

bool is_reached(plugin::Fence& fence) {
  bool reached = false;
  must(fence.poll(reached));
  return reached;
}

// Polls, and so leaves all the work to the workers.
bool is_reached_soon(plugin::Fence& fence) {
  for (int attempt = 0; attempt < 20000 && !is_reached(fence); ++attempt) std::this_thread::sleep_for(1ms);
  return is_reached(fence);
}

// Each workgroup counts itself in word 0, and then waits until that word reaches the scalar.
Program meet() {
  Builder k("meet", 1);
  const Memory counter = k.output(i32);
  const Value goal = k.scalar(i32);
  counter.atomic_add(0, 1);
  k.loop_while([&] { return counter.atomic_add(0, 0) < goal; }, [] {});
  return k.finish();
}

// x = 3 x + the scalar, in each workgroup's word. With the loop, its time cannot be known beforehand.
Program advance(bool in_loop) {
  Builder k("advance", 1);
  const Memory data = k.output(u32);
  const Value addend = k.scalar(u32);
  const auto step = [&] { data.store(k.block(), data.load(k.block()) * 3 + addend); };
  in_loop ? k.loop(0, 1, 1, [&](Value) { step(); }) : step();
  return k.finish();
}

TEST(CpuOpening, WithoutLlvmItWarnsOnceAndKeepsItsTarget) {
  take_warnings();
  Rig rig(interpreted);
  const Owned<plugin::Device> second = rig.open(interpreted);
  const std::vector<std::string> warnings = take_warnings();
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_NE(warnings[0].find("interprets"), std::string::npos);
  EXPECT_STREQ(rig.info.compiler, "");
  EXPECT_EQ(rig.target.subgroup_size, 16);
  EXPECT_GE(rig.target.max_threads, 1024);
}

TEST(CpuOpening, ANamedLibraryThatIsOfNoUseIsAnError) {
  EXPECT_TRUE(throws(Kind::unavailable, {"cpu.library", "/nowhere/libLLVM.so", "off"},
                     [] { return Rig(Opening{{{"library", "/nowhere/libLLVM.so"}}}); }));
#ifdef __linux__
  EXPECT_TRUE(throws(Kind::unavailable, {"libm.so.6 is no libLLVM 15"},
                     [] { return Rig(Opening{{{"library", "libm.so.6"}}}); }));
#endif
}

TEST(CpuOpening, AWrongThreadCountIsAnError) {
  for (const char* const text : {"0", "-2", "many", "2.5", "99999999999"})
    EXPECT_TRUE(throws(Kind::usage, {"GIZLANG_CPU_THREADS", text}, [&] { return Rig(Opening{{{"threads", text}}}); }));
}

TEST(CpuOpening, EveryArchitectureIsDescribedButOnlyThisMachinesOpen) {
  Rig rig(interpreted);
  for (const std::string arch :
       {"amx", "avx512bf16", "avx512vnni", "avx512", "avxvnni", "avx2", "sse2", "bfdot", "i8mm", "dotprod", "neon"}) {
    ir::TargetInfo target;
    must(rig.plugin.describe(arch.c_str(), target));
    EXPECT_EQ(target.arch, arch);
    EXPECT_EQ(target.subgroup_size, 16);
  }
  EXPECT_TRUE(throws(Kind::unavailable, {"sm_90", "avx2"}, [&] { must(rig.plugin.describe("sm_90", rig.target)); }));
  const bool on_arm = cpu::find_architecture("").instruction_set == cpu::InstructionSet::arm;
  const char* const foreign = on_arm ? "avx2" : "neon";
  EXPECT_TRUE(throws(Kind::unavailable, {"cannot run", foreign}, [&] { return rig.open({{}, foreign}); }));
}

TEST(CpuOpening, SaxpyPrintsAsPlainVectorAccessWithoutLlvm) {
  Rig rig(interpreted);
  must(rig.plugin.describe("avx2", rig.target));
  const std::string source = rig.source_of(saxpy());
  EXPECT_NE(source.find("load <16 x float>"), std::string::npos);
  EXPECT_NE(source.find("store <16 x float>"), std::string::npos);
  EXPECT_EQ(source.find("gather"), std::string::npos);
  EXPECT_EQ(source.find("scatter"), std::string::npos);
}

TEST(CpuMemory, AllocationsAreAlignedMappedAndBounded) {
  const Rig rig(interpreted);
  plugin::Buffer* buffer = nullptr;
  must(rig.device->allocate(1 << 28, buffer));
  const Owned<plugin::Buffer> owner(buffer);
  EXPECT_EQ(buffer->address() % 256, 0U);
  const std::byte seven{7};
  must(rig.device->write({buffer, 300, 1}, &seven));
  EXPECT_EQ(plugin::query<plugin::Mapping>(*rig.device)->host_address(*buffer)[300], seven);

  std::int64_t free = 0, total = 0;
  must(rig.device->memory(free, total));
  EXPECT_GT(free, 0);
  EXPECT_LE(free, total - (1 << 28));
  EXPECT_TRUE(throws(Kind::memory, {"refused"}, [&] { must(rig.device->allocate(std::int64_t{1} << 60, buffer)); }));
}

TEST(CpuMemory, OnMacOsCachedFilesAndPurgeablePagesCountAsFree) {
  // As after a large file was read, whose pages are still active.
  const struct {
    std::uint32_t free_count = 1'000, speculative_count = 300, inactive_count = 20'000;
    std::uint32_t external_page_count = 500'300, purgeable_count = 4'000;
  } pages;
  EXPECT_EQ(cpu::available_pages(pages), 505'000);
}

TEST_F(CpuCompiler, AnImageOutlivesItsDeviceAndDamageIsAnError) {
  const std::string image = [] {
    Rig first;
    return first.image_of(first.source_of(advance(false)));
  }();
  Rig rig;
  const std::string of_another_program = rig.image_of(rig.source_of(meet()));
  for (const std::string& damaged :
       {std::string(), image.substr(0, image.size() / 2), std::string("junk"), of_another_program})
    EXPECT_TRUE(throws(Kind::compile, {"link"}, [&] { return rig.load(advance(false), &damaged); }));

  Words data = {5};
  rig.launch(*rig.load(advance(false), &image), 1, {&data}, {2});
  EXPECT_EQ(data[0], 17U);
}

TEST_F(CpuCompiler, CompilesForAnyArchitectureWithNoDevice) {
  Rig rig;
  const std::string own = rig.image_for({.arch = rig.target.arch}, advance(false));
  Words data = {5};
  rig.launch(*rig.load(advance(false), &own), 1, {&data}, {2});
  EXPECT_EQ(data[0], 17U);

  // An ELF header names its machine at byte 18.
  EXPECT_EQ(rig.image_for({.arch = "sse2"}, advance(false)).at(18), '\x3E');
  EXPECT_EQ(rig.image_for({.arch = "neon"}, advance(false)).at(18), '\xB7');
  EXPECT_TRUE(throws(Kind::unavailable, {"neon", "is off"},
                     [&] { return rig.image_for({{{"library", "off"}}, "neon"}, advance(false)); }));
}

TEST_F(CpuCompiler, OneProgramMayBeLoadedTwiceAndAgainAfterwards) {
  Rig rig;
  Words data = {0};
  for (int round = 0; round < 2; ++round) {
    auto first = rig.load(advance(false));
    const auto second = rig.load(advance(false));
    first.reset();
    rig.launch(*second, 1, {&data}, {1});
  }
  EXPECT_EQ(data[0], 4U);
}

TEST_F(CpuCompiler, BadSourceIsAnError) {
  const Rig rig;
  const std::string heading = std::string(cpu::source_heading) + '\n';
  EXPECT_TRUE(throws(Kind::unavailable, {"raw kernels"}, [&] { return rig.image_of(".version 8.0"); }));
  EXPECT_TRUE(throws(Kind::compile, {"parse"}, [&] { return rig.image_of(heading + "define nonsense"); }));
  EXPECT_TRUE(throws(Kind::compile, {"verify"},
                     [&] { return rig.image_of(heading + "define i32 @f() { %x = add i32 %x, 1 ret i32 %x }"); }));
}

TEST_F(CpuCompiler, ThreadsCompileAtOnce) {
  Rig rig;
  const std::string source = rig.source_of(saxpy());
  std::string images[3];
  std::vector<std::thread> threads;
  for (std::string& image : images) threads.emplace_back([&] { image = rig.image_of(source); });
  for (std::thread& thread : threads) thread.join();
  for (const std::string& image : images) EXPECT_EQ(image, rig.image_of(source));
}

TEST(CpuLaunch, ArgumentsMayComeByAddress) {
  for (const Opening& opening : {interpreted, Opening()}) {
    Rig rig(opening);
    const auto kernel = rig.load(advance(false));
    std::uint32_t word = 5;
    const std::uint32_t* const address = &word;
    const std::uint32_t addend = 2;
    const void* const arguments[] = {static_cast<const void*>(&address), &addend};
    must(rig.device->launch({.threads = 1, .grid = {1}, .kernel = kernel->loaded.get(), .raw_arguments = arguments}));
    rig.sync();
    EXPECT_EQ(word, 17U);
  }
}

TEST_F(CpuQueue, ALaunchReturnsBeforeItsKernelEndsAndWritesQueueBehindIt) {
  Rig rig(on_threads(1));
  const auto waiting = rig.load(meet()), advancing = rig.load(advance(false));
  Words counter = {0}, data = {1};
  rig.launch(*waiting, 1, {&counter}, {2});
  rig.launch(*advancing, 1, {&data}, {0});
  const Owned<plugin::Buffer> buffer = rig.wrap(data.data());
  const std::byte one{1};
  must(rig.device->write({buffer.get(), 1, 1}, &one));
  const Owned<plugin::Fence> fence = rig.signal();
  EXPECT_FALSE(is_reached(*fence));
  EXPECT_EQ(data[0], 1U);

  ++std::atomic_ref(counter[0]);
  EXPECT_TRUE(is_reached_soon(*fence));
  EXPECT_EQ(data[0], 0x103U);
}

TEST_F(CpuQueue, AKernelThatIsUnloadedFinishesItsLaunchesFirst) {
  Rig rig(on_threads(2));
  auto waiting = rig.load(meet()), advancing = rig.load(advance(false));
  Words counter = {0}, data = {1};
  rig.launch(*waiting, 1, {&counter}, {2});
  rig.launch(*advancing, 1, {&data}, {4});
  std::thread releasing([&] {
    std::this_thread::sleep_for(20ms);
    ++std::atomic_ref(counter[0]);
  });
  advancing.reset();
  waiting.reset();
  releasing.join();
  rig.sync();
  EXPECT_EQ(data[0], 7U);
}

TEST_F(CpuQueue, AllItsThreadsRunAtOnceAndNoMore) {
  Rig rig(on_threads(5));
  EXPECT_EQ(rig.target.compute_units, 5);
  const auto kernel = rig.load(meet());
  Words counter = {0};
  std::this_thread::sleep_for(5ms);  // The workers are asleep, and have to wake each other.
  rig.launch(*kernel, 6, {&counter}, {6});
  std::thread waiter([&] { rig.sync(); });
  const std::atomic_ref arrived(counter[0]);
  for (int attempt = 0; attempt < 20000 && arrived < 5; ++attempt) std::this_thread::sleep_for(1ms);
  std::this_thread::sleep_for(20ms);
  EXPECT_EQ(arrived.fetch_add(6), 5U);
  waiter.join();
}

TEST_F(CpuQueue, ThousandsOfLaunchesKeepTheirOrder) {
  Rig rig(on_threads(3));
  const auto brief = rig.load(advance(false)), unknown = rig.load(advance(true));
  Words data(100), expected(100);
  std::uint32_t count = 0;
  for (const std::uint32_t choice : noise(6000)) {
    const std::uint32_t blocks = 1 + choice % 100;
    rig.launch(choice % 3 == 0 ? *brief : *unknown, blocks, {&data}, {choice});
    for (std::uint32_t block = 0; block < blocks; ++block) expected[block] = expected[block] * 3 + choice;
    if (++count > 4000 && choice % 7 == 0) rig.sync();
  }
  ASSERT_TRUE(is_reached_soon(*rig.signal()));
  EXPECT_EQ(data, expected);
}

// Only a steady kernel may run on the calling thread because it was brief before.
TEST(CpuCost, AKernelIsNotSteadyIfItsDataDecidesALoop) {
  Rig rig(interpreted);
  const auto is_steady = [&](const Program& program) { return cpu::cost_of(rig.load(program)->program).is_steady; };
  const auto looping = [](bool branch_on_data, bool end_from_data) {
    Builder k("looping", 1);
    const Memory data = k.output(i32);
    const Value scalar = k.scalar(i32), loaded = data.load(0) + 1;
    k.when((branch_on_data ? loaded : scalar) > 0,
           [&] { k.loop(0, end_from_data ? loaded : scalar, 1, [&](Value at) { data.store(at, loaded); }); });
    return k.finish();
  };
  EXPECT_TRUE(is_steady(looping(false, false)));
  EXPECT_FALSE(is_steady(looping(true, false)));
  EXPECT_FALSE(is_steady(looping(false, true)));
  EXPECT_FALSE(is_steady(meet()));
}

TEST_F(CpuQueue, IdleWorkersSleep) {
  Rig rig(on_threads(4));
  EXPECT_TRUE(rig.agrees(advance(true), 64, {noise(64)}, {1}));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
}

TEST_F(CpuQueue, TheCallersRoundingModeReachesNoKernelAndIsKept) {
  std::fesetround(FE_UPWARD);
  Rig rig(on_threads(2));  // The workers inherit the mode.
  const auto kernel = rig.load(saxpy());
  const auto one = std::bit_cast<std::uint32_t>(1.0F), tiny = std::bit_cast<std::uint32_t>(1e-20F);
  for (const std::uint32_t blocks : {1, 2048}) {
    Words y(256 * blocks, one), x(y.size(), tiny);
    rig.launch(*kernel, blocks, {&y, &x}, {one, y.size()});
    rig.sync();
    EXPECT_TRUE(y == Words(y.size(), one));
  }
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

// The exit status of a child that runs `body` and exits with what it gives.
template <class F>
int status_in_child(F body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::exit(body());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_F(CpuQueue, AForkedChildGetsAnErrorAndTheParentGoesOn) {
  Rig rig(on_threads(2));
  const auto kernel = rig.load(meet());
  Words counter = {0};
  rig.launch(*kernel, 1, {&counter}, {2});
  EXPECT_EQ(0, status_in_child([&] {
              return throws(Kind::usage, {"fork"}, [&] { rig.sync(); }) &&
                             throws(Kind::usage, {"fork"}, [&] { rig.launch(*kernel, 1, {&counter}, {0}); })
                         ? 0
                         : 1;
            }));
  ++std::atomic_ref(counter[0]);
  rig.sync();
  EXPECT_EQ(counter[0], 2U);
}

TEST_F(CpuQueue, ExitStopsTheWorkersBeforeOlderGlobalsAreFreed) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, in which no device has been opened yet.
  const auto exit_with_work_queued = [] {
    static Words data(1 << 24);  // Large enough to be unmapped when it is freed.
    auto* const rig = new Rig(on_threads(2));
    const Rig::Kernel* const kernel = rig->load(advance(true)).release();
    for (int launch = 0; launch < 1000; ++launch) rig->launch(*kernel, std::ssize(data), {&data}, {1});
    std::exit(0);
  };
  EXPECT_EXIT(exit_with_work_queued(), testing::ExitedWithCode(0), "^$");
}

#ifdef __linux__
TEST(CpuMachine, OnlyProcessorsInTheAffinityMaskCount) {
  std::thread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(cpu::usable_processors(), 1);
  }).join();
}
#endif

}  // namespace
}  // namespace giz::test
