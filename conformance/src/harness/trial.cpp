// One run of one case: what its body is given.
#include "conformance/src/harness/trial.hpp"

#include "codegen/src/support/text.hpp"
#include "conformance/src/harness/limits.hpp"
#include "core/src/tooling.hpp"

namespace giz::conformance {

Trial::Trial(Gpu gpu, std::string_view name, Conditions conditions, Limits& limits)
    : gpu_(std::move(gpu)), name_(name), conditions_(conditions), limits_(limits), random_(name) {}

void Trial::need(bool present, std::string_view capability) const {
  if (!present) throw Stop{.skipped = true, .reason = formatted("needs {}", capability)};
}

void Trial::fail(std::string reason) const { throw Stop{.skipped = false, .reason = std::move(reason)}; }

void Trial::expect(bool holds, std::string_view what) {
  ++expectations_;
  if (!holds && !dry()) fail(formatted("expected {}", what));
}

void Trial::expect_bits(std::string_view what, const Data& got, const Data& want) {
  ++expectations_;
  if (dry()) return;
  if (const auto mismatch = compare_bits(got, want)) fail(formatted("{}: {}", what, mismatch->text));
}

void Trial::expect_close(std::string_view what, const Data& got, List<double> want, Tolerance tolerance) {
  ++expectations_;
  if (dry()) return;
  if (const auto mismatch = compare_close(got, want, tolerance)) fail(formatted("{}: {}", what, mismatch->text));
}

void Trial::expect_error(GpuError::Kind kind, std::string_view text, const std::function<void()>& work) {
  try {
    work();
  } catch (const GpuError& error) {
    const std::string_view message = error.what();
    expect(error.kind() == kind && message.find(text) != message.npos,
           formatted("another error, with \"{}\", than this one: {}", text, message));
    return;
  }
  expect(false, formatted("an error with \"{}\", but there was none", text));
}

Data Trial::with_every_candidate(const std::function<Data()>& body) {
  gpu_.force(0);
  Data first = body();
  const std::int64_t candidates = tooling::most_forced_choices(gpu_);
  for (std::int64_t position = 1; position < candidates; ++position) {
    gpu_.force(position);
    expect_bits(formatted("tuner candidate {} against candidate 0", position), body(), first);
  }
  gpu_.force(-1);
  return first;
}

void Trial::measure(const Benchmark& benchmark) {
  if (expectations_ == 0) fail("the case times work that it has not checked");
  if (conditions_.level != Level::bench || dry()) return;
  std::vector<Work> sides = {benchmark.work};
  if (benchmark.peer) sides.push_back(benchmark.peer);
  const std::vector<double> seconds = time_in_turn(gpu_, sides, clock_for(benchmark));
  const double limit =
      benchmark.is_transfer ? 0 : limits_.least_seconds(benchmark.flops, benchmark.dtype, benchmark.bytes);
  measurements_.push_back({.label = benchmark.label,
                           .peer_name = benchmark.peer_name,
                           .flops = benchmark.flops,
                           .bytes = benchmark.bytes,
                           .seconds = seconds.front(),
                           .peer_seconds = benchmark.peer ? seconds.back() : 0,
                           .limit_seconds = limit});
}

}  // namespace giz::conformance
