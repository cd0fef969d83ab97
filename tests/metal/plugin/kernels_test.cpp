// Compiling and launching, at Metal's limits and where it fails.
#include <giz/array.hpp>

#include "plugins/metal/src/device/pipeline.hpp"
#include "tests/metal/plugin/fixture.hpp"

namespace giz::test {
namespace {

using MetalKernels = OnMetalStandIn;
using enum DType;

/// Stores the sum of its inputs' first elements and its scalars.
Program sum_of(int inputs, int scalars) {
  Builder k("sum", 1);
  const Memory out = k.output(f32);
  Value sum = k.constant(f32, 0);
  for (int input = 0; input < inputs; ++input) sum = sum + k.input(f32).load(0);
  for (int scalar = 0; scalar < scalars; ++scalar) sum = sum + k.scalar(f32);
  out.store(0, sum);
  return k.finish();
}

TEST_F(MetalKernels, EverySlotAndEveryInlineByteCanBeUsed) {
  const Gpu gpu = open_metal();
  std::vector<Buffer> buffers(30, gpu.upload({1000}));
  buffers[0] = gpu.buffer(1);
  gpu.run(gpu.compile("most", [] { return sum_of(29, 511); }), 1, 1, buffers, std::vector<Scalar>(511, 1));
  EXPECT_EQ(gpu.download(buffers[0])[0], 29'511);
  EXPECT_TRUE(throws(Kind::unavailable, {"31 buffers", "takes 30"},
                     [&] { return gpu.compile("buffers", [] { return sum_of(30, 0); }); }));
  EXPECT_TRUE(throws(Kind::unavailable, {"512 scalars", "takes 511"},
                     [&] { return gpu.compile("scalars", [] { return sum_of(0, 512); }); }));
}

TEST_F(MetalKernels, AnEmptyBufferOrViewIsBoundToo) {
  const Gpu gpu = open_metal();
  const Buffer whole = gpu.bytes(32 << 20), out = gpu.upload({0});
  const Kernel kernel = gpu.compile("unread", [] {
    Builder k("unread", 1);
    const Memory result = k.output(f32), empty = k.input(f32);
    k.when(k.blocks() > 1, [&] { result.store(0, empty.load(0)); });
    result.atomic_add(0, 1);
    return k.finish();
  });
  for (const Buffer& empty : {gpu.bytes(0), whole.view(whole.bytes(), 0)}) gpu.run(kernel, 1, 1, {out, empty});
  EXPECT_EQ(gpu.download(out)[0], 2);
}

TEST_F(MetalKernels, OfBuffersThatOverlapOnlyTheFirstIsAnArgument) {
  machine.notes_dispatches = true;
  const Gpu gpu = open_metal();
  const Kernel sum = gpu.compile("three", [] { return sum_of(3, 0); });
  struct Run {
    /// The output's and then each input's first element and count.
    std::vector<std::pair<int, int>> views;
    std::vector<unsigned long> bound;
  };
  for (const auto& [views, bound] :
       {Run{{{0, 2}, {2, 2}, {4, 2}, {6, 2}}, {0, 1, 2, 3}}, Run{{{1, 1}, {1, 1}, {5, 1}, {5, 2}}, {0, 2}},
        Run{{{3, 2}, {3, 1}, {0, 2}, {0, 1}}, {0, 2}}, Run{{{5, 1}, {1, 1}, {3, 3}, {0, 4}}, {3}}}) {
    const Buffer whole = gpu.upload({1, 2, 4, 8, 16, 32, 64, 128});
    std::vector<float> expected = gpu.download(whole);
    expected[views[0].first] = expected[views[1].first] + expected[views[2].first] + expected[views[3].first];
    std::vector<Buffer> buffers;
    buffers.reserve(std::size(views));
    for (const auto& [first, count] : views) buffers.push_back(whole.view(4L * first, 4L * count));
    gpu.run(sum, 1, 1, buffers);
    EXPECT_EQ(gpu.download(whole), expected);
    EXPECT_EQ(machine.ran.back().buffer_slots, bound);
  }
  EXPECT_EQ(gpu.stats().pipelines, 3);
}

TEST_F(MetalKernels, AGridOfMoreThanFourBillionThreadsTakesSeveralDispatches) {
  machine.runs_kernels = false;
  machine.notes_dispatches = true;
  const Gpu gpu = open_metal();
  increment(gpu, gpu.buffer(1), 5'000'000, 1024);
  gpu.sync();
  ASSERT_EQ(machine.ran.size(), 2);
  EXPECT_EQ(machine.ran[0].blocks + machine.ran[1].blocks, 5'000'000);
  EXPECT_EQ(machine.ran[0].words, (std::vector<std::uint32_t>{0, 5'000'000}));
  EXPECT_EQ(machine.ran[1].words, (std::vector<std::uint32_t>{4'194'303, 5'000'000}));
}

TEST_F(MetalKernels, ALowerThreadLimitIsAnErrorThatTheTunerSkips) {
  machine.most_threads = 448;
  const Gpu gpu = open_metal();
  const Buffer word = gpu.upload({0});
  EXPECT_TRUE(throws(Kind::compile, {"512 threads", "is 448"}, [&] { increment(gpu, word, 1, 512); }));
  const auto work = [&](std::int64_t threads) { increment(gpu, word, 1024 / threads, static_cast<int>(threads)); };
  EXPECT_EQ(gpu.tune("threads", {512, 256}, work), 256);
}

TEST_F(MetalKernels, AnotherSubgroupWidthIsRefused) {
  machine.execution_width = 64;
  const Gpu gpu = open_metal();
  EXPECT_TRUE(throws(Kind::compile, {"threadExecutionWidth is 64"}, [&] { increment(gpu, gpu.buffer(1)); }));
}

TEST_F(MetalKernels, ACompileErrorHasMetalsLog) {
  const metal::Runtime objc(stand_in_file);
  const Status status = in_pool(objc, [&] {
    static_cast<void>(
        compile_pipeline(objc, objc.default_device().get(), "kernel void broken() { oops; }", "broken", 1));
  });
  ASSERT_FALSE(status.ok());
  EXPECT_EQ(status.failure->kind, FailureKind::compile);
  EXPECT_EQ(status.failure->code, 3);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "program_source:1:24: error", status.failure->message);
}

TEST_F(MetalKernels, AnUnknownMatrixLayoutCostsOnlyTheMatrixUnits) {
  setenv("GIZLANG_PROOF", "on", 1);
  EXPECT_EQ(open_metal().target().matrix_units.size(), 2U);
  machine.holds_matrices_by_columns = true;
  testing::internal::CaptureStderr();
  const Gpu gpu = open_metal();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "does without the 8x8x8 matrix unit",
                      testing::internal::GetCapturedStderr());
  EXPECT_TRUE(gpu.target().matrix_units.empty());
  gpu.force(0);
  const Array a = Tensor::from({1, 2, 3, 4}).reshape({2, 2}).on(gpu).cast(f16);
  EXPECT_EQ(gpu.download(a.matmul(a).cast(f32).buffer()), (std::vector<float>{7, 10, 15, 22}));
}

TEST_F(MetalKernels, WhatMetalCannotDoIsRefused) {
  const Gpu gpu = open_metal();
  EXPECT_TRUE(throws(Kind::unavailable, {"raw kernel", "Builder"},
                     [&] { return gpu.kernel("raw", "raw", [] { return std::string("kernel void raw() {}"); }); }));
  Builder k("ticket", 1);
  const Memory words = k.output(i64);
  words.store(1, words.atomic_add(0, 1));
  EXPECT_TRUE(throws(Kind::unavailable, {"kernels_test.cpp", "old value"}, [&] { return emit(k.finish(), "metal"); }));
}

TEST_F(MetalKernels, ContractionIsOff) {
  EXPECT_TRUE(emit(sum_of(1, 1), "metal").starts_with("#pragma METAL fp contract(off)\n"));
}

}  // namespace
}  // namespace giz::test
