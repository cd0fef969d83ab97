// A list of named cases, and running them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/src/harness/limits.hpp"
#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

struct Case {
  /// From the topic down, with no spaces: "product/bf16/129x255x67".
  std::string name;
  Level level;
  std::function<void(Trial&)> body;
};

class Suite {
 public:
  /// A name may be added once.
  void add(std::string name, Level level, std::function<void(Trial&)> body);
  /// The cases of a run at that level whose names hold `filter`. A usage error if there are none.
  [[nodiscard]] std::vector<Case> select(Level level, std::string_view filter = {}) const;

 private:
  std::vector<Case> cases_;
};

enum class Verdict { passed, failed, skipped };

struct Outcome {
  Verdict verdict = Verdict::passed;
  /// The first wrong element, the error, or the missing capability.
  std::string reason = {};
  double seconds = 0;
  std::vector<Measurement> measurements = {};
};

/// Runs cases on one device. Each starts in the default modes, and none sees what another left behind.
class Runner {
 public:
  Runner(const Gpu& gpu, Conditions conditions) : gpu_(gpu), conditions_(conditions), limits_(gpu) {}
  [[nodiscard]] Outcome run(const Case& test);

 private:
  Gpu gpu_;
  Conditions conditions_;
  Limits limits_;
  /// The case after which the device no longer worked.
  std::string lost_in_;
};

}  // namespace giz::conformance
