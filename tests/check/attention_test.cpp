// The built-in attention kernels run clean, and each of their barriers and waits is needed.
#include <giz/array.hpp>

#include <map>
#include <string>

#include "core/src/library.hpp"
#include "core/src/tooling.hpp"
#include "tests/check/waits.hpp"
#include "tests/support/devices.hpp"

namespace giz::test {
namespace {

struct AttentionWorkload {
  const char* device;
  DType dtype;
  std::int64_t heads, queries, keys;

  /// With one compute unit, a workgroup that stays takes several tiles.
  [[nodiscard]] Gpu open() const { return open_or_cpu({.device = device, .plugin = {{"check.compute_units", "1"}}}); }

  void run(const Gpu& gpu) const {
    constexpr std::int64_t depth = 16;
    const Array stored = Array::full(gpu, dtype, {1, 1, keys, depth}, 0);
    const Array result = sdpa(Array::full(gpu, dtype, {1, heads, queries, depth}, 0), stored, stored);
    gpu.sync();
  }

  [[nodiscard]] std::map<std::string, Program> programs() const {
    std::map<std::string, Program> by_key;
    const Gpu gpu = open();
    const auto observing = tooling::observe_programs(
        gpu, [&](std::string_view key, const Program& program) { by_key.emplace(key, program); });
    run(gpu);
    return by_key;
  }
};

/// Of the workload's kernel whose key holds `part`.
void expect_every_wait_needed(std::string_view part, const AttentionWorkload& workload) {
  const Target target = workload.open().target();
  int removals = 0;
  std::string keys;
  for (const auto& entry : workload.programs()) {
    const std::string& key = entry.first;
    keys += ' ' + key;
    if (key.find(part) == std::string::npos) continue;
    const auto run_in_its_place = [&](const ir::Module& changed, ir::Id /*taken_out*/) {
      const Gpu gpu = workload.open();
      static_cast<void>(library::compile(gpu, key, [&] { return detail::Access::program(changed); }));
      workload.run(gpu);
    };
    removals += expect_fault_without_each_wait(target, ir::module_of(entry.second), key, run_in_its_place);
  }
  EXPECT_GT(removals, 0) << "no kernel has " << part << " in its key:" << keys;
}

using enum DType;

// A lone consumer takes turns with nobody, and so could do without that wait.
TEST(AttentionWaits, WarpSpecializedWithTwoConsumers) {
  expect_every_wait_needed(".warp_specialized.bf16.128x", {"check:sm_90", bf16, 1, 500, 300});
}

TEST(AttentionWaits, MultistageOnUnitsThatReadWorkgroupMemory) {
  expect_every_wait_needed(".multistage.", {"check:sm_90", bf16, 2, 32, 200});
}

TEST(AttentionWaits, MultistageOnSubgroupUnits) {
  expect_every_wait_needed(".multistage.", {"check:sm_80", f16, 1, 64, 200});
}

TEST(AttentionWaits, MultistageWithKeyParts) { expect_every_wait_needed(".p", {"check:sm_90", bf16, 1, 1, 600}); }

TEST(AttentionWaits, Simt) { expect_every_wait_needed(".simt.", {"check:sm_90", f32, 1, 40, 100}); }

TEST(AttentionWaits, GemvAndItsMerge) { expect_every_wait_needed(".sdpa.", {"check:sm_90", f32, 1, 1, 300}); }

}  // namespace
}  // namespace giz::test
