// Messages that give nil, and command buffers that fail.
#include "tests/metal/plugin/fixture.hpp"
#include "tests/support/failing_driver.hpp"

namespace giz::test {
namespace {

using MetalFailures = OnMetalStandIn;

void expect_no_objects(Ending /*ending*/) { EXPECT_EQ(stand_in().live_objects(), std::vector<std::string>()); }

TEST_F(MetalFailures, EachMessageMayGiveNil) {
  const auto plant = [&](int successes) { machine.successes_before_nil = {{"", successes}}; };
  const auto call_off = [&] { return std::exchange(machine.successes_before_nil, {}).empty(); };
  const Outcomes outcomes = fail_each_call({options(), plant, call_off, expect_no_objects, "Metal"});
  EXPECT_GT(outcomes.thrown, 40);
  EXPECT_EQ(outcomes.lost, 0);
}

TEST_F(MetalFailures, EachCommandBufferMayFail) {
  const auto plant = [&](int successes) {
    machine.commits.clear();
    machine.failing_commits = {{successes + 1, 3}};
  };
  const auto call_off = [&] {
    return std::exchange(machine.failing_commits, {}).begin()->first <= machine.commits.size();
  };
  const Outcomes outcomes = fail_each_call({options(), plant, call_off, expect_no_objects, "Stand-in GPU Error"});
  EXPECT_GT(outcomes.lost, 10);
  EXPECT_EQ(outcomes.thrown + outcomes.survived, 0);
}

TEST_F(MetalFailures, ANilNamesItsMessage) {
  const auto work = [] {
    const Gpu gpu = open_metal();
    const Buffer word = gpu.upload({1});
    increment(gpu, word);
    return gpu.download(word)[0];
  };
  for (const auto& [selector, said] : std::map<std::string, std::string>{
           {"newCommandQueue", "newCommandQueue failed"},
           {"newBufferWithLength:options:", "newBufferWithLength:options: failed"},
           {"contents", "newBufferWithLength:options: failed"},
           {"alloc", "Metal's init"},
           {"initWithCString:encoding:", "initWithCString:encoding: failed"},
           {"init", "init failed"},
           {"newLibraryWithSource:options:error:", "newLibraryWithSource:options:error: failed"},
           {"newFunctionWithName:", "no kernel giz_increment"},
           {"newComputePipelineStateWithFunction:error:", "newComputePipelineStateWithFunction:error: failed"},
           {"commandBuffer", "commandBuffer failed"},
           {"computeCommandEncoder", "computeCommandEncoder failed"}}) {
    SCOPED_TRACE(selector);
    machine.successes_before_nil = {{selector, 0}};
    try {
      ADD_FAILURE() << "it gave " << work();
    } catch (const GpuError& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, said, error.what());
    }
    EXPECT_EQ(stand_in().live_objects(), std::vector<std::string>());
  }
  EXPECT_EQ(work(), 2);
}

}  // namespace
}  // namespace giz::test
