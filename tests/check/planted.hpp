// Kernels with a fault planted in them, and their corrected twins.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {

/// What the author of a planted kernel has at hand. Each buffer holds 4096 i32.
struct Draft {
  Builder& k;
  /// Whether this is the corrected twin.
  bool fixed;
  const Target& target;
  /// `in` and `out` hold zeros, and nothing has written `fresh`.
  Memory in = k.input(DType::i32), out = k.output(DType::i32), fresh = k.output(DType::i32);
  Value t = k.thread();
  std::vector<std::string> blamed_lines = {};

  /// The report must name the caller's line.
  Location blamed(Location location = Location::current()) {
    const std::string file = std::filesystem::path(location.file_name()).filename();
    blamed_lines.push_back(file + ":" + std::to_string(location.line()));
    return location;
  }
  Operand blamed(const Value& value, Location location = Location::current()) { return {value, blamed(location)}; }
  Operand blamed(int number, Location location = Location::current()) { return {number, blamed(location)}; }
};

struct Grid {
  int threads = 64, blocks = 1;
  const char* device = "check";
};

/// Expects one fault that holds `parts` and the blamed lines. Then, on the same device, expects none from the twin.
inline void expect_planted(const Grid& grid, std::initializer_list<std::string_view> parts,
                           const std::function<void(Draft&)>& write) {
  static int kernels = 0;
  const Gpu gpu = open_device(grid.device);
  for (const bool fixed : {false, true}) {
    Builder builder("planted", grid.threads, gpu.target());
    Draft draft = {builder, fixed, gpu.target()};
    write(draft);
    const Kernel kernel = gpu.compile("planted " + std::to_string(++kernels), [&] { return builder.finish(); });
    const std::vector<float> zeros(4096);
    gpu.run(kernel, grid.blocks, grid.threads, {gpu.upload(zeros), gpu.upload(zeros), gpu.buffer(4096)});

    std::string report;
    try {
      gpu.sync();
    } catch (const GpuError& error) {
      EXPECT_EQ(error.kind(), Kind::fault);
      report = error.what();
    }
    if (fixed) {
      EXPECT_EQ(report, "") << "in the corrected twin";
      return;
    }
    EXPECT_TRUE(report.starts_with("kernel `planted`")) << report;
    for (const std::string_view part : parts) EXPECT_NE(report.find(part), report.npos) << part << " in: " << report;
    for (const std::string& line : draft.blamed_lines)
      EXPECT_NE(report.find(line), report.npos) << line << " in: " << report;
  }
}

}  // namespace giz::test
