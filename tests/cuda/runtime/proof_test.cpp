// Proof on first use, on a stand-in card whose kernels the interpreter runs.
#include <cstdlib>
#include <map>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/module.hpp"
#include "core/src/proof/paths.hpp"
#include "core/src/tooling.hpp"
#include "tests/cuda/stand_in/control.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

using stand_in::cu::Result;
using Names = std::vector<std::string>;

class CudaProof : public testing::Test {
 protected:
  CudaProof() { unsetenv("GIZLANG_PROOF"); }
  void TearDown() override {
    EXPECT_EQ(stand_in::violations(), Names());
    EXPECT_EQ(stand_in::leaks(), Names());
    unsetenv("GIZLANG_PROOF");
    stand_in::reset();
  }

  /// Its kernels do what the proof's programs say, once `plant` has changed those.
  void start_machine(int capability, const std::function<void(ir::Module&)>& plant = {}, int driver = 13000) {
    const Target target = describe("cuda:sm_" + std::to_string(capability));
    std::vector<Program> programs = {core::plain_product()};
    for (const core::FastPath& path : core::fast_paths_of(target)) programs.push_back(path.product());
    for (const Program& program : programs) {
      ir::Module& module = modules_[ir::entry_name(ir::module_of(program).view())] = ir::module_of(program);
      if (plant) plant(module);
    }
    stand_in::reset(
        {.driver_version = driver,
         .cards = {{.name = testing::UnitTest::GetInstance()->current_test_info()->name(), .capability = capability}},
         .run_kernel = [this](const auto& kernel, const auto& buffers) { return run(kernel, buffers); }});
  }

  [[nodiscard]] Options options() const {
    return {.device = "cuda", .cache = cache_.path(), .plugin = {{"cuda.library", stand_in::driver_path()}}};
  }
  [[nodiscard]] std::size_t kernels_at_opening() const {
    const std::size_t before = stand_in::ran_kernels().size();
    static_cast<void>(open_or_cpu(options()));
    return stand_in::ran_kernels().size() - before;
  }
  /// As `gizgpu devices` finds them.
  [[nodiscard]] Names failed_paths() const {
    Names failed;
    for (const tooling::PluginReport& plugin : tooling::survey(options()).plugins)
      for (const tooling::DeviceReport& device : plugin.devices)
        for (const core::PathVerdict& verdict : device.proof)
          if (plugin.name == "cuda" && !verdict.problem.empty()) failed.push_back(verdict.path);
    return failed;
  }

  std::string fatal_kernel = "none";

 private:
  Result run(const stand_in::RanKernel& kernel, const std::vector<std::span<std::byte>>& buffers) {
    if (kernel.name.find(fatal_kernel) != std::string::npos) return Result::illegal_address;
    const ir::Program program = modules_.at(kernel.name).view();
    std::vector<std::uint64_t> scalars(program.scalars.size());
    for (std::size_t at = 0; at < scalars.size(); ++at)
      scalars[at] = kernel.argument<std::uint32_t>(buffers.size() + at);
    ir::interpret(program, {32, kernel.blocks, buffers, scalars});
    return Result::success;
  }

  TemporaryFolder cache_;
  std::map<std::string, ir::Module> modules_;
};

TEST_F(CudaProof, AProvenArchitectureIsCheckedOnlyOnRequest) {
  start_machine(90);
  EXPECT_EQ(kernels_at_opening(), 0U);
  setenv("GIZLANG_PROOF", "always", 1);
  const Target whole = describe("cuda:sm_90");
  const Gpu gpu = open_or_cpu(options());
  EXPECT_EQ(stand_in::ran_kernels().size(), 2 * (whole.matrix_units.size() + 4));
  EXPECT_EQ(failed_paths(), Names());
  EXPECT_EQ(gpu.stats().launches + gpu.stats().compiles + gpu.taken() + gpu.peak(), 0);
}

TEST_F(CudaProof, AWrongLayoutCostsThatUnitAndIsFoundOnceForEachDriver) {
  const auto plant = [](ir::Module& module) {
    for (ir::Product& product : module.products) {
      TilePosition* const steps = product.unit.layout.thread_bits;
      if (product.unit.input == DType::bf16) std::swap(steps[2], steps[3]);
    }
  };
  start_machine(80, plant);
  testing::internal::CaptureStderr();
  const std::vector<MatrixUnit> units = open_or_cpu(options()).target().matrix_units;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "does without the 16x8x16 matrix unit for bf16 times bf16: element [",
                      testing::internal::GetCapturedStderr());
  EXPECT_EQ(std::ranges::count(units, DType::bf16, &MatrixUnit::input), 0);
  EXPECT_EQ(units.size(), describe("cuda:sm_80").matrix_units.size() - 1);

  EXPECT_EQ(kernels_at_opening(), 0U);
  EXPECT_EQ(failed_paths(), Names{"the 16x8x16 matrix unit for bf16 times bf16"});
  start_machine(80, {}, 13010);
  EXPECT_EQ(failed_paths(), Names());
  EXPECT_FALSE(stand_in::ran_kernels().empty());
}

TEST_F(CudaProof, ViewsWithAWrongPitchAreTurnedOffAndTheBarriersStay) {
  start_machine(120, [](ir::Module& module) {
    for (ir::TiledView& view : module.views) view.strides[0].constant /= 2;
  });
  const Gpu gpu = open_or_cpu(options());
  EXPECT_EQ(failed_paths(), Names{"tiled views"});
  EXPECT_FALSE(gpu.target().has_tma);
  EXPECT_TRUE(gpu.target().has_roles && gpu.target().has_async_copy);
}

TEST_F(CudaProof, APathThatLosesTheDeviceIsLeftOutAtTheNextStart) {
  fatal_kernel = "arrival_barriers";
  start_machine(120);
  EXPECT_TRUE(
      throws(Kind::unavailable, {"checking arrival barriers lost the device"}, [&] { return open(options()); }));
  start_machine(120);
  const Gpu gpu = open_or_cpu(options());
  EXPECT_EQ(failed_paths(), Names{"arrival barriers"});
  EXPECT_FALSE(gpu.target().has_roles || gpu.target().has_tma);
}

TEST_F(CudaProof, AFailureThatMayPassIsNotKept) {
  start_machine(75, {}, 11080);
  stand_in::fail_call("cuModuleLoadDataEx", static_cast<int>(Result::invalid_ptx));
  EXPECT_TRUE(open_or_cpu(options()).target().matrix_units.empty());
  EXPECT_EQ(open_or_cpu(options()).target().matrix_units.size(), 1U);
}

TEST_F(CudaProof, KernelsThatDoNothingProveNothing) {
  stand_in::reset({.cards = {{.name = "Idle", .capability = 75}}});
  EXPECT_TRUE(open_or_cpu(options()).target().matrix_units.empty());
}

}  // namespace
}  // namespace giz::test
