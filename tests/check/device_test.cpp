// The check device between kernels: its memory, its queues and its targets.
#include <algorithm>
#include <array>

#include "codegen/src/ir/module.hpp"
#include "plugins/check/src/inspect/inspector.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

using Floats = std::vector<float>;

class Device : public testing::Test {
 protected:
  /// to[i] = from[i] for each i < count.
  void copy(const Buffer& to, const Buffer& from, int count) const { gpu.run(copier, count, 1, {to, from}); }
  testing::AssertionResult reports(std::initializer_list<std::string_view> parts) const {
    return throws(Kind::fault, parts, [&] { gpu.sync(); });
  }

  Gpu gpu = open_device("check");
  Kernel copier = gpu.compile("copy", [] {
    Builder k("copy", 1);
    const Memory to = k.output(DType::f32), from = k.input(DType::f32);
    to.store(k.block(), from.load(k.block()));
    return k.finish();
  });
};

TEST_F(Device, ReportsAnOverrunOfAViewOnceAndGoesOn) {
  const Buffer whole = gpu.upload({1, 2, 3, 4}), source = gpu.upload({5, 6, 7});
  copy(whole.view(4, 8), source, 3);
  EXPECT_TRUE(throws(Kind::fault, {"kernel `copy`", "workgroup 2", "index 2", "has 2 elements"},
                     [&] { return gpu.download(whole); }));
  EXPECT_EQ(gpu.download(whole), (Floats{1, 5, 6, 4}));
  copy(whole, source, 3);
  EXPECT_EQ(gpu.download(whole), (Floats{5, 6, 7, 4}));
}

TEST_F(Device, DoesNotBlameTheReadersOfAStoppedKernel) {
  const Buffer middle = gpu.buffer(3);
  copy(middle, gpu.upload({1}), 3);
  copy(gpu.buffer(3), middle, 3);
  EXPECT_TRUE(reports({"outside buffer 1"}));
  EXPECT_NO_THROW(gpu.sync());
}

TEST_F(Device, CountsABlockFromThePoolAsUnwritten) {
  const Buffer target = gpu.buffer(2);
  const std::uint64_t address = gpu.upload({1, 2}).address();
  const Buffer reused = gpu.buffer(2);
  ASSERT_EQ(reused.address(), address);
  gpu.write(reused, {3});
  copy(target, reused, 2);
  EXPECT_TRUE(reports({"load of index 1", "unwritten"}));
}

TEST_F(Device, SeesARaceBetweenTwoViewsOfOneBuffer) {
  const Buffer row = gpu.upload({1, 2, 3});
  copy(row, row, 3);
  EXPECT_NO_THROW(gpu.sync());
  copy(row.view(4, 8), row, 2);
  EXPECT_TRUE(reports({"race: load of index 1 of buffer 1", "store at"}));
}

TEST_F(Device, SeesACopyAheadThatWasNotAwaited) {
  const Buffer ahead = gpu.buffer(1), other = gpu.upload({1}), result = gpu.buffer(1);
  const Pinned pinned = gpu.pinned(4);
  std::ranges::fill(pinned.data(), std::byte{0});
  gpu.copy_ahead(ahead, pinned, 0);
  copy(result, other, 1);
  copy(result, ahead, 1);
  EXPECT_TRUE(reports({"load of index 0 of buffer 1", "copy_ahead", "await_copies"}));
  EXPECT_NO_THROW(gpu.sync());

  gpu.copy_ahead(ahead, pinned, 0);
  gpu.await_copies();
  copy(result, ahead, 1);
  EXPECT_EQ(gpu.download(result), Floats{0});
}

TEST_F(Device, UsesTheCallersMemoryInPlace) {
  std::array<float, 2> mine = {1, 2};
  const Buffer wrapped = gpu.wrap(reinterpret_cast<std::uintptr_t>(mine.data()), sizeof mine);
  copy(wrapped.view(4, 4), wrapped, 1);
  gpu.sync();
  EXPECT_EQ(mine, (std::array<float, 2>{1, 1}));
}

TEST_F(Device, LaunchesByAddress) {
  const Buffer to = gpu.buffer(2), from = gpu.upload({1, 2});
  std::uint64_t addresses[] = {to.address(), from.address()};
  gpu.launch(copier, 2, 1, {&addresses[0], &addresses[1]});
  EXPECT_EQ(gpu.download(to), (Floats{1, 2}));
  addresses[1] = 256;
  gpu.launch(copier, 2, 1, {&addresses[0], &addresses[1]});
  EXPECT_TRUE(reports({"outside buffer 1"}));
}

TEST_F(Device, ChecksTheFarEndOfAHugeBuffer) {
  constexpr std::int64_t size = (std::int64_t{1} << 31) + 8;
  if (!gpu.fits(size)) GTEST_SKIP() << "the machine has less than 2 GiB";
  const Buffer last_two = gpu.bytes(size).view(size - 8, 8), result = gpu.buffer(2);
  copy(last_two, gpu.upload({7}), 1);
  copy(result, last_two, 2);
  EXPECT_TRUE(reports({"load of index 1", "unwritten"}));
  EXPECT_EQ(gpu.download(result, 1), Floats{7});
}

TEST_F(Device, RefusesRawKernels) {
  EXPECT_TRUE(throws(Kind::unavailable, {"Builder"}, [&] { return gpu.kernel("raw", "raw", [] { return "text"; }); }));
}

TEST(Imitation, TakesTheTargetAndAnyNumberOfComputeUnits) {
  const auto open_with = [](const char* units) {
    return open_or_cpu({.device = "check:sm_89", .plugin = {{"check.compute_units", units}}});
  };
  EXPECT_TRUE(throws(Kind::unavailable, {"compute_units", "\"0\""}, [&] { return open_with("0"); }));
  const Gpu gpu = open_with("3");
  EXPECT_EQ(gpu.arch(), "sm_89");
  EXPECT_EQ(gpu.target().matrix_units, describe("cuda:sm_89").matrix_units);
  EXPECT_EQ(gpu.target().compute_units, 3);
}

// The core never starts a kernel early beside one that writes its early inputs, so this goes under it.
TEST(EarlyStart, MustNotReadWhatThePreviousKernelWrites) {
  Builder k("early", 1);
  const Value weight = k.early_input(DType::f32).load(0);
  k.await_grid();
  k.output(DType::f32).store(0, weight);
  const Program program = k.finish();
  std::array<float, 2> memory = {5, 0};
  const std::span bytes = std::as_writable_bytes(std::span(memory));
  check::CheckedRun run = {.buffers = {{bytes.first(4)}, {bytes.last(4)}}, .starts_early = true};

  run.previous_outputs = {run.buffers[0].range()};
  EXPECT_TRUE(throws(Kind::fault, {"before await_grid", "previous kernel may still write"},
                     [&] { check::run_checked(ir::module_of(program).view(), run); }));
  run.previous_outputs = {run.buffers[1].range()};
  check::run_checked(ir::module_of(program).view(), run);
  EXPECT_EQ(memory[1], 5);
}

TEST(WrittenBytes, FollowsMarksAcrossWordsAndPages) {
  check::WrittenBytes written({1000, 301000});
  written.mark({1003, 200000}, true);
  written.mark({70000, 70001}, false);
  EXPECT_EQ(written.first_unwritten({0, 2000}), 1000U);
  EXPECT_EQ(written.first_unwritten({1003, 70000}), std::nullopt);
  EXPECT_EQ(written.first_unwritten({1003, 301000}), 70000U);
  EXPECT_EQ(written.first_unwritten({70001, 301000}), 200000U);
  EXPECT_EQ(written.first_unwritten({301000, 400000}), std::nullopt);
}

}  // namespace
}  // namespace giz::test
