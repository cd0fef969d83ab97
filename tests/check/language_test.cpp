// Misuse of jumps and of a workgroup's operations, and what the core does around grids and printing.
#include "tests/check/planted.hpp"

namespace giz::test {
namespace {

TEST(Left, ABarrierThatSomeThreadsHaveExitedBefore) {
  for (const char* device : {"check", "check:gfx90a"}) {
    expect_planted({.device = device}, {"thread 50 misses this barrier, and has ended"}, [](Draft& d) {
      if (d.fixed) d.k.barrier();
      d.k.when(d.t >= 50, [&] { d.k.exit(); });
      if (!d.fixed) d.k.barrier(d.blamed());
    });
  }
}

TEST(Left, ABallotInALoopThatALaneHasLeft) {
  expect_planted({}, {"thread 3 misses this ballot"}, [](Draft& d) {
    d.k.loop(0, 2, 1, [&](const Value& i) {
      d.k.when(i == 1 && (d.t == 3 || d.fixed), [&] { d.k.break_loop(); });
      d.out[d.t] = cast(ballot(d.blamed(d.t > 5)), DType::i32);
    });
  });
}

TEST(Left, AWorkgroupsSumOnAPassThatAThreadSkips) {
  expect_planted({}, {"misses this workgroup_sum"}, [](Draft& d) {
    d.k.loop(0, 2, 1, [&](const Value& i) {
      d.k.when(i == 0 && (d.t == 40 || d.fixed), [&] { d.k.continue_loop(); });
      d.out[d.t] = workgroup_sum(d.blamed(d.t));
    });
  });
}

TEST(Race, AWorkgroupsSumIsNoBarrier) {
  expect_planted({}, {"race"}, [](Draft& d) {
    const Memory shared = d.k.shared(DType::i32, 64);
    shared[d.t] = d.t;
    const Value total = workgroup_sum(d.t);
    if (d.fixed) d.k.barrier();
    d.out[d.t] = shared[d.blamed(63 - d.t)] + total;
  });
}

class Printing : public testing::Test {
 protected:
  static Program program() {
    Builder k("printer", 1);
    const Memory out = k.output(DType::f32);
    const Value x = k.scalar(DType::f64);
    k.when(k.block(1) == 2, [&] {
      k.print("{} of {}", {x, k.blocks(0)});
      k.require(x > 0, "x is not positive");
      out[0] = 1;
    });
    return k.finish();
  }

  void run(double x, const Buffer& to) const { gpu.run(kernel, {1, 3}, 1, {to}, {x}); }

  using Lines = std::vector<std::string>;
  Gpu gpu = open_device("cpu");
  Kernel kernel = gpu.compile(program());
  Buffer out = gpu.buffer(1);
  Lines lines;
  std::shared_ptr<void> listening = gpu.on_print([this](std::string_view line) { lines.emplace_back(line); });
};

TEST_F(Printing, ADownloadDeliversBeforeItThrowsAndNoFaultSpreadsThroughTheLog) {
  const Buffer other = gpu.buffer(1);
  run(-0.1, out);
  run(1e300, other);
  EXPECT_TRUE(throws(Kind::fault, {"x is not positive"}, [&] { return gpu.download(out); }));
  EXPECT_EQ(lines, Lines({"-0.1 of 1", "1e+300 of 1"}));
  EXPECT_EQ(gpu.download(other), std::vector<float>{1});
}

TEST_F(Printing, ALaunchByAddressesFillsInTheHiddenParameters) {
  std::uint64_t address = out.address();
  double x = -2;
  gpu.launch(kernel, {1, 3}, 1, {&address, &x});
  EXPECT_TRUE(throws(Kind::fault, {"x is not positive"}, [&] { gpu.sync(); }));
  EXPECT_EQ(lines, Lines({"-2 of 1"}));
}

TEST_F(Printing, TheTunersTrialsPrintNothing) {
  int trials = 0;
  gpu.tune("printer", {1, 2}, [&](std::int64_t) { ++trials, run(1, out); });
  gpu.sync();
  EXPECT_GT(trials, 1);
  EXPECT_EQ(lines, Lines());
}

TEST_F(Printing, WithNoListenerLinesGoToStandardOutputEvenAtTheClose) {
  listening.reset();
  testing::internal::CaptureStdout();
  run(1, out);
  gpu.sync();
  run(2, out);
  out = {}, kernel = {}, gpu = {};
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "1 of 1\n2 of 1\n");
}

TEST_F(Printing, AGridIsChecked) {
  EXPECT_TRUE(throws(Kind::usage, {"-2 x -3 x 1", "negative"}, [&] { gpu.run(kernel, {-2, -3}, 1, {out}, {1}); }));
  EXPECT_TRUE(throws(Kind::usage, {"`blocks`"}, [&] { gpu.run(kernel, {INT64_MAX, 2, 2}, 1, {out}, {1}); }));
  gpu.run(kernel, {5, 3, 0}, 1, {out}, {1});
  gpu.sync();
  EXPECT_EQ(lines, Lines());
}

}  // namespace
}  // namespace giz::test
