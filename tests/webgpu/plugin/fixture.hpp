// The real wgpu-native and Dawn, with lavapipe as their only Vulkan driver.
#pragma once

#include <giz/array.hpp>
#include <giz/kernel.hpp>

#include <map>
#include <string>

#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {

inline constexpr char wgpu_library[] = GIZ_WEBGPU_LIBRARIES "/libwgpu_native.so";
inline constexpr char lavapipe[] = GIZ_WEBGPU_PARTS "/share/vulkan/icd.d/lvp_icd.x86_64.json";

/// `settings` are the plugin's, by their short keys.
[[nodiscard]] inline Options webgpu_options(const std::map<std::string, std::string>& settings = {}) {
  Options options = {.device = "webgpu", .plugin = {{"webgpu.library", wgpu_library}}};
  for (const auto& [key, value] : settings) options.plugin["webgpu." + key] = value;
  return options;
}

class OnLavapipe : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(wgpu_library) || !std::filesystem::exists(lavapipe)) {
      constexpr char reason[] = "needs wgpu-native, Dawn and lavapipe; ./dev setup installs them";
      if (std::getenv("CI") != nullptr) FAIL() << reason;
      GTEST_SKIP() << reason;
    }
    setenv("VK_DRIVER_FILES", lavapipe, 1);
    setenv("XDG_RUNTIME_DIR", private_home.path().c_str(), 1);
  }
};

/// Adds 1 to an i32 for each of its 4 threads.
[[nodiscard]] inline Kernel increment(const Gpu& gpu) {
  return gpu.compile("increment", [] {
    Builder k("increment", 4);
    const Memory numbers = k.output(DType::i32);
    numbers.store(k.global_index(), numbers.load(k.global_index()) + 1);
    return k.finish();
  });
}

}  // namespace giz::test
