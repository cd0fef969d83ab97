// One run of one case: what its body is given.
#pragma once

#include <giz/gpu.hpp>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/src/harness/compare.hpp"
#include "conformance/src/harness/data.hpp"
#include "conformance/src/harness/timing.hpp"

namespace giz::conformance {

class Limits;

enum class Level {
  quick,  ///< Every operation and kernel family once, small and ragged: under a minute in all on the interpreter.
  full,   ///< The quick cases, and more dtypes, shapes and data.
  bench,  ///< Large cases that are checked and then timed. They run at this level alone.
};

struct Conditions {
  Level level = Level::quick;
  /// Kernels are built but do not run, so nothing is compared.
  bool dry = false;
};

/// The first expectation that fails ends the case. So does an exception, and a case that expects nothing fails.
class Trial {
 public:
  /// How a body ends early. It is no std::exception, so that the code under test lets it through.
  struct Stop {
    bool skipped;
    std::string reason;
  };

  Trial(Gpu gpu, std::string_view name, Conditions conditions, Limits& limits);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] const Target& target() const { return gpu_.target(); }
  /// Whether the run is above the quick level. A quick case may then take more data.
  [[nodiscard]] bool thorough() const { return conditions_.level != Level::quick; }
  /// A body may then leave out a slow reference.
  [[nodiscard]] bool dry() const { return conditions_.dry; }
  /// Seeded by the case's name.
  [[nodiscard]] Random& random() { return random_; }

  /// Skips the case unless the device has the capability, such as "tiled views (Target::has_tma)".
  void need(bool present, std::string_view capability) const;
  [[noreturn]] void fail(std::string reason) const;

  void expect(bool holds, std::string_view what);
  /// Any NaN equals any other.
  void expect_bits(std::string_view what, const Data& got, const Data& want);
  void expect_close(std::string_view what, const Data& got, List<double> want, Tolerance tolerance);
  /// `work` must throw a GpuError of that kind, with `text` in its message.
  void expect_error(GpuError::Kind kind, std::string_view text, const std::function<void()>& work);

  /// Calls `body` with each tuner candidate forced in turn. All must give the same bits, which are returned.
  [[nodiscard]] Data with_every_candidate(const std::function<Data()>& body);

  /// Times work whose result has been checked. It does nothing below Level::bench.
  void measure(const Benchmark& benchmark);

  [[nodiscard]] int expectations() const { return expectations_; }
  [[nodiscard]] const std::vector<Measurement>& measurements() const { return measurements_; }

 private:
  Gpu gpu_;
  std::string name_;
  Conditions conditions_;
  Limits& limits_;
  Random random_;
  int expectations_ = 0;
  std::vector<Measurement> measurements_;
};

}  // namespace giz::conformance
