// The shipped metal plugin on the stand-in runtime, reached as a user reaches it.
#pragma once

#include <gtest/gtest.h>
#include <giz/gpu.hpp>

#include "tests/metal/stand_in/control.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {

extern const char stand_in_file[];
[[nodiscard]] const apple::StandIn& stand_in();

/// Each test starts on a new machine, and must leave no object behind.
class OnMetalStandIn : public testing::Test {
 protected:
  OnMetalStandIn();
  void TearDown() override;

  [[nodiscard]] static Options options(const std::string& device = "metal");
  [[nodiscard]] static Gpu open_metal(const std::string& device = "metal") { return open_or_cpu(options(device)); }

  apple::Control& machine = stand_in().control;
};

/// Adds 1 to the first word of `word` in each workgroup.
void increment(const Gpu& gpu, const Buffer& word, std::int64_t blocks = 1, int threads = 1);

}  // namespace giz::test
