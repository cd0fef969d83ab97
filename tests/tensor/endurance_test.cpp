// A long run of operations whose shapes keep changing must not pile anything up.
#include <giz/array.hpp>

#include <iostream>
#include <random>

#include "tests/support/devices.hpp"
#include "tests/support/effort.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace giz::test {
namespace {

/// 0 where malloc is not glibc's, as under a sanitizer.
std::int64_t heap_bytes() {
#ifdef __GLIBC__
  if (const struct mallinfo2 heap = mallinfo2(); heap.uordblks > 0)
    return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
#endif
  return 0;
}

/// Those that compute or copy. Views do not count.
constexpr int operations_in_a_step = 7;

void step(const Array& ones, std::mt19937& random) {
  // Odd sizes between two powers of two: 32,768 shapes, whose kernels are soon all met.
  const auto size = [&] { return static_cast<std::int64_t>(65 + random() % 32 * 2); };
  const std::int64_t rows = size(), columns = size(), depth = size();
  const Array x = ones.slice({0, 0}, {rows, depth}) + 1, w = ones.slice({0, 0}, {depth, columns}) * 0.5;
  const Array product = x.matmul(w);
  const Array total = (product.softmax() * product).sum(1);
  ASSERT_NEAR(total.to_tensor().floats().back(), depth, 1e-3);
}

void expect_flat_memory(const Gpu& gpu, std::int64_t operations) {
  if (heap_bytes() == 0) GTEST_SKIP() << "this allocator does not tell what it holds";
  const Array ones = Array::full(gpu, DType::f32, {128, 128}, 1);
  std::mt19937 random(1);
  const auto run = [&](std::int64_t left) {
    for (; left > 0 && !testing::Test::HasFailure(); left -= operations_in_a_step) step(ones, random);
    gpu.sync();
  };
  run(7'000);
  const std::int64_t host = heap_bytes(), used = gpu.used(), taken = gpu.taken();
  const GpuStats before = gpu.stats();
  run(operations);
  if (!GTEST_FLAG_GET(brief))
    std::cout << "heap " << host << " to " << heap_bytes() << ", taken " << taken << " to " << gpu.taken() << '\n';
  EXPECT_LE(heap_bytes() - host, 32'000);
  EXPECT_EQ(gpu.used(), used);
  EXPECT_EQ(gpu.taken(), taken);
  EXPECT_EQ(gpu.stats().compiles + gpu.stats().tunes, before.compiles + before.tunes);
}

TEST(Endurance, ChangingShapesLeaveMemoryFlat) { expect_flat_memory(open_device("cpu"), rounds(30'000, 1'000'000)); }

class GpuEndurance : public OnRealGpu {};
TEST_F(GpuEndurance, ChangingShapesLeaveMemoryFlat) { expect_flat_memory(gpu, 1'000'000); }

}  // namespace
}  // namespace giz::test
