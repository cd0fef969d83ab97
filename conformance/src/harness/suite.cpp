// A list of named cases, and running them.
#include "conformance/src/harness/suite.hpp"

#include <algorithm>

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

}  // namespace

void Suite::add(std::string name, Level level, std::function<void(Trial&)> body) {
  if (std::ranges::find(cases_, name, &Case::name) != cases_.end())
    throw_usage("Suite::add: there already is a case named {}", name);
  cases_.push_back({std::move(name), level, std::move(body)});
}

std::vector<Case> Suite::select(Level level, std::string_view filter) const {
  std::vector<Case> selected;
  for (const Case& test : cases_) {
    const bool at_level = test.level == level || (level == Level::full && test.level == Level::quick);
    if (at_level && test.name.find(filter) != test.name.npos) selected.push_back(test);
  }
  return selected;
}

Outcome Runner::run(const Case& test) {
  const std::int64_t start = gpu_.now();
  Trial trial(gpu_, test.name, conditions_, limits_);
  Outcome outcome = outcome_of([&] {
    gpu_.force(-1);
    gpu_.set_exact(false);
    gpu_.use_vendor_blas(false);
    test.body(trial);
    if (trial.expectations() == 0) trial.fail("the case checks nothing");
  });
  // A fault that is still on its way belongs to this case, and explains more than a wrong result does.
  if (Outcome late = outcome_of([&] { gpu_.sync(); }); late.verdict == Verdict::failed) outcome = std::move(late);
  outcome.seconds = static_cast<double>(gpu_.now() - start) * 1e-9;
  outcome.measurements = trial.measurements();
  return outcome;
}

}  // namespace giz::conformance
