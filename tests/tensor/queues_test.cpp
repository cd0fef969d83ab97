// Arrays that cross queues and threads.
#include "tests/support/queue_stress.hpp"
#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using GpuQueues = OnRealGpu;

/// With temporaries, which the pool hands straight on.
void affine_of_arrays(const Gpu& gpu, const Buffer& to, const Buffer& from, float factor, float addend) {
  const auto array = [&](const Buffer& buffer) { return Array::wrap(gpu, buffer, DType::f32, {buffer.count()}); };
  array(to).assign(array(from) * factor + addend);
}

TEST(ArrayQueues, CrossWithNoRaceOnCheck) {
  QueueStress(open_device("check:sm_90"), affine_of_arrays, {1, 9, 40}).run(4, 2, 60);
}

TEST(ArrayQueues, AllRunOnTheOneQueueOfTheCpu) {
  QueueStress(open_device("cpu"), affine_of_arrays, {4, 64, 4096}).run(5, 4, 100);
}

// The largest arrays keep the GPU far behind the host.
TEST_F(GpuQueues, ArraysCrossQueuesAndThreads) {
  QueueStress(gpu, affine_of_arrays, {16, 1 << 14, 1 << 21}).run(6, 4, 500);
}

}  // namespace
}  // namespace giz::test
