// Opening devices in tests, away from the user's own cache and settings.
#pragma once

#include <gtest/gtest.h>
#include <giz/gpu.hpp>

#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "tests/support/temporary_folder.hpp"

namespace giz::test {

/// Stands in for the user's cache and configuration folders, in this process and those that it starts.
inline const TemporaryFolder private_home;
inline const bool uses_private_home = [] {
  unsetenv("GIZLANG_CACHE");
  unsetenv("GIZLANG_CONFIG");
  for (const char* name : {"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "LOCALAPPDATA", "APPDATA"})
    if (setenv(name, private_home.path().c_str(), 1) != 0) return false;
  return true;
}();

/// "cpu", "check:sm_90" and the like. Throws if it does not open.
[[nodiscard]] inline Gpu open_device(std::string selection) { return open_or_cpu({.device = std::move(selection)}); }

/// The fixture of `Gpu*` suites: `gpu` is a real GPU, and without one the test skips with the reason.
class OnRealGpu : public testing::Test {
 protected:
  void SetUp() override {
    // Opening a GPU takes a good part of a second, so it stays open from test to test.
    static const std::optional<Gpu> found = open({.device = "auto"});
    if (!found) GTEST_SKIP() << unavailable_reason({.device = "gpu"}).value_or("there is no GPU");
    gpu = *found;
  }

  Gpu gpu;
};

}  // namespace giz::test
