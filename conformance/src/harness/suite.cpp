// A list of named cases, and running them.
#include "conformance/src/harness/suite.hpp"

#include <algorithm>
#include <chrono>
#include <optional>

#include "codegen/src/support/fail.hpp"

namespace giz::conformance {
namespace {

template <class F>
Outcome outcome_of(F work) {
  try {
    work();
    return {};
  } catch (const Trial::Stop& stop) {
    return {stop.skipped ? Verdict::skipped : Verdict::failed, stop.reason};
  } catch (const std::exception& error) {
    return {Verdict::failed, error.what()};
  }
}

/// Waits for the device and takes all of its faults. Gives the first error, if there is one.
std::optional<GpuError> drain(const Gpu& gpu) {
  constexpr int most_faults = 10'000;
  std::optional<GpuError> first;
  for (int taken = 0; taken < most_faults; ++taken) {
    try {
      gpu.sync();
      break;
    } catch (const GpuError& error) {
      if (!first) first = error;
      if (error.kind() != GpuError::Kind::fault) break;
    }
  }
  return first;
}

}  // namespace

void Suite::add(std::string name, Level level, std::function<void(Trial&)> body) {
  if (std::ranges::find(cases_, name, &Case::name) != cases_.end())
    throw_usage("Suite::add: there already is a case named {}", name);
  // A topic's cases stay together, whichever files add them.
  const auto topic_of = [](std::string_view whole) { return whole.substr(0, whole.find('/')); };
  const auto last = std::ranges::find(cases_.rbegin(), cases_.rend(), topic_of(name),
                                      [&](const Case& test) { return topic_of(test.name); });
  cases_.insert(last == cases_.rend() ? cases_.end() : last.base(), {std::move(name), level, std::move(body)});
}

std::vector<Case> Suite::select(Level level, std::string_view filter) const {
  std::vector<Case> selected;
  for (const Case& test : cases_) {
    const bool at_level = test.level == level || (level == Level::full && test.level == Level::quick);
    if (at_level && test.name.find(filter) != test.name.npos) selected.push_back(test);
  }
  if (selected.empty()) throw_usage("no case at this level has '{}' in its name", filter);
  return selected;
}

Outcome Runner::run(const Case& test) {
  if (!lost_in_.empty()) return {Verdict::skipped, formatted("needs the device, which was lost in {}", lost_in_)};
  const auto start = std::chrono::steady_clock::now();
  Trial trial(gpu_, test.name, conditions_, limits_);
  Outcome outcome = outcome_of([&] {
    gpu_.force(-1);
    gpu_.set_exact(false);
    gpu_.set_tf32(false);
    gpu_.set_batch_invariant(false);
    gpu_.use_vendor_blas(false);
    test.body(trial);
    if (trial.expectations() == 0) trial.fail("the case checks nothing");
  });
  // A fault that is still on its way belongs to this case, and explains more than a wrong result does.
  if (const std::optional<GpuError> late = drain(gpu_)) {
    outcome = {Verdict::failed, late->what()};
    if (drain(gpu_)) lost_in_ = test.name;
  }
  outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  outcome.measurements = trial.measurements();
  return outcome;
}

}  // namespace giz::conformance
