// An error from each call of wgpu-native that can be made to give one.
#include "plugins/common/src/library.hpp"
#include "tests/support/effort.hpp"
#include "tests/support/failing_driver.hpp"
#include "tests/webgpu/failing/control.hpp"
#include "tests/webgpu/plugin/fixture.hpp"

namespace giz::test {
namespace {

using webgpu::failing::Control;
using WebGpuFailures = OnLavapipe;

Outcomes fail(bool lacks_memory) {
  VendorCall<Control*> entry = {Control::symbol};
  const VendorLibrary library({FAILING_WGPU});
  if (!library || !library.bind(entry)) throw std::runtime_error(library.failure());
  Control& control = *entry();
  Options options = webgpu_options({{"library", FAILING_WGPU}});
  options.cache = "off";
  const auto plant = [&](int successes) { control = {wgpu_library, successes, lacks_memory}; };
  const auto call_off = [&] { return !std::exchange(control.successes_before_failure, std::nullopt); };
  const auto expect_clean = [&](Ending ending) {
    EXPECT_EQ(control.other_references, 0);
    // Releasing a lost device may abort, so it stays. One may be lost while it opens, too.
    EXPECT_LE(control.device_references, ending == Ending::lost || ending == Ending::refused ? 1 : 0);
  };
  return fail_each_call({.options = options,
                         .plant = plant,
                         .call_off = call_off,
                         .expect_clean = expect_clean,
                         .words = "Validation Error",
                         .stride = rounds(13, 1)});
}

TEST_F(WebGpuFailures, EachCallMayFail) { EXPECT_GT(fail(false).thrown, 0); }
TEST_F(WebGpuFailures, EachCallMayFindNoMemory) { EXPECT_GT(fail(true).survived, 0); }

}  // namespace
}  // namespace giz::test
