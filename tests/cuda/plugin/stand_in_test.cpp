// The stand-in is as strict as the other tests take it to be.
#include <gtest/gtest.h>

#include "tests/cuda/raw_kernels.hpp"
#include "tests/cuda/stand_in/control.hpp"

namespace giz::stand_in {
namespace {

using cu::Result;

class CudaStandIn : public testing::Test {
 protected:
  void SetUp() override {
    reset();
    cu::Context context = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, cu::stream_non_blocking);
    cuMemAlloc_v2(&memory, 256);
    cuModuleLoadDataEx(&module, test::scale_add_ptx().c_str(), 0, nullptr, nullptr);
    ASSERT_EQ(cuModuleGetFunction(&function, module, "scale_add"), Result::success);
  }

  Result launch(unsigned blocks, unsigned shared_bytes) {
    return cuLaunchKernel(function, blocks, 1, 1, 32, 1, 1, shared_bytes, stream, arguments, nullptr);
  }

  static bool rejected(Result result, std::string_view rule) {
    return result != Result::success && !violations().empty() && violations().back().find(rule) != std::string::npos;
  }

  cu::Stream stream = nullptr;
  cu::Address memory = 0;
  cu::Module module = nullptr;
  cu::Function function = nullptr;
  void* arguments[3] = {&memory, &memory, &memory};
};

TEST_F(CudaStandIn, ListsWhatIsStillHeld) {
  EXPECT_EQ(leaks(), std::vector<std::string>({"1 contexts", "1 allocations", "1 streams", "1 modules"}));
}

TEST_F(CudaStandIn, RejectsWrongCalls) {
  const char bytes[257] = {};
  EXPECT_TRUE(rejected(cuMemcpyHtoDAsync_v2(memory, bytes, sizeof bytes, stream), "allocation's end"));
  EXPECT_TRUE(rejected(launch(0, 0), "grid"));
  EXPECT_TRUE(rejected(launch(1, (48 << 10) + 1), "shared memory"));
  cuModuleUnload(module);
  EXPECT_TRUE(rejected(launch(1, 0), "not alive"));
  cuCtxSetCurrent(nullptr);
  EXPECT_TRUE(rejected(cuStreamSynchronize(stream), "no context"));
}

TEST_F(CudaStandIn, SeesMemoryFreedUnderQueuedWork) {
  void* pinned = nullptr;
  cuMemHostAlloc(&pinned, 16, 0);
  ASSERT_EQ(cuMemcpyHtoDAsync_v2(memory, pinned, 16, stream), Result::success);
  cuMemFreeHost(pinned);
  EXPECT_TRUE(rejected(cuStreamSynchronize(stream), "freed"));

  ASSERT_EQ(launch(1, 0), Result::success);
  cuMemFree_v2(memory);
  EXPECT_TRUE(rejected(cuStreamSynchronize(stream), "freed"));
}

TEST_F(CudaStandIn, RejectsASecondEdgeAndARacingOne) {
  cu::Graph graph = nullptr;
  cu::GraphNode nodes[3] = {};
  const cu::KernelNodeParameters kernel = {.function = function, .arguments = arguments};
  cuGraphCreate(&graph, 0);
  cuGraphAddKernelNode(&nodes[0], graph, nullptr, 0, &kernel);
  cuGraphAddKernelNode(&nodes[1], graph, &nodes[0], 1, &kernel);
  cuGraphAddKernelNode(&nodes[2], graph, nullptr, 0, &kernel);
  EXPECT_TRUE(rejected(cuGraphAddDependencies_v2(graph, &nodes[0], &nodes[1], nullptr, 1), "exists already"));
  EXPECT_TRUE(rejected(cuGraphAddDependencies_v2(graph, &nodes[1], &nodes[2], &cu::programmatic_edge, 1), "race"));
}

}  // namespace
}  // namespace giz::stand_in
