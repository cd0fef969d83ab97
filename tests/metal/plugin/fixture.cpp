#include "tests/metal/plugin/fixture.hpp"

#include <cstdlib>

#include "plugins/common/src/library.hpp"
#include "tests/support/devices.hpp"

namespace giz::test {

const char stand_in_file[] = STAND_IN;

const apple::StandIn& stand_in() {
  VendorCall<const apple::StandIn*> entry = {apple::StandIn::symbol};
  const VendorLibrary library({stand_in_file});
  if (!library || !library.bind(entry)) throw std::runtime_error(library.failure());
  return *entry();
}

OnMetalStandIn::OnMetalStandIn() {
  machine = {};
  setenv("GIZLANG_PROOF", "off", 1);
}

void OnMetalStandIn::TearDown() { EXPECT_EQ(stand_in().live_objects(), std::vector<std::string>()); }

Options OnMetalStandIn::options(const std::string& device) {
  return {.device = device, .cache = "off", .plugin = {{"metal.library", stand_in_file}}};
}

void increment(const Gpu& gpu, const Buffer& word, std::int64_t blocks, int threads) {
  const Kernel kernel = gpu.compile("increment " + std::to_string(threads), [&] {
    Builder k("increment", threads);
    const Memory out = k.output(DType::f32);
    k.when(k.thread() == 0, [&] { out.atomic_add(0, 1); });
    return k.finish();
  });
  gpu.run(kernel, blocks, threads, {word});
}

}  // namespace giz::test
