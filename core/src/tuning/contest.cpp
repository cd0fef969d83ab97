#include "core/src/tuning/contest.hpp"

#include <algorithm>
#include <deque>

#include "codegen/src/support/fail.hpp"
#include "core/src/recording/handle_watch.hpp"
#include "core/src/system/log.hpp"
#include "core/src/tuning/cold_start.hpp"
#include "core/src/tuning/undo_log.hpp"

namespace giz::core {
namespace {

/// Rounds past the least go on for as long as they are cheap, and only for the choices that could still win.
constexpr int least_rounds = 3, most_rounds = 25;
constexpr std::int64_t budget_nanoseconds = 20'000'000;
constexpr double hopeless_ratio = 1.25;
/// Fewer than a benchmark's, since this memory adds to the peak of every program that tunes.
constexpr int cache_fills = 2;

struct Candidate {
  std::int64_t choice = 0;
  std::vector<std::int64_t> times = {};
  /// How long the host last took to queue it.
  std::int64_t queueing_time = 0;

  /// The lower quartile: disturbances only add time, and one lucky reading should not decide.
  [[nodiscard]] std::int64_t score() const {
    std::vector<std::int64_t> sorted = times;
    std::ranges::sort(sorted);
    return sorted[sorted.size() / 4];
  }
};

/// Calls `attempt` for each candidate, and removes those that this device cannot run.
template <class F>
void attempt_each(std::string_view key, std::vector<Candidate>& candidates, F attempt) {
  for (auto candidate = candidates.begin(); candidate != candidates.end();) {
    try {
      attempt(*candidate);
      ++candidate;
    } catch (const GpuError& error) {
      if (error.kind() != GpuError::Kind::compile && error.kind() != GpuError::Kind::unavailable) throw;
      if (candidates.size() == 1) throw;
      log_debug("tuning \"{}\": skipped {}: {}", key, candidate->choice, error.what());
      candidate = candidates.erase(candidate);
    }
  }
}

std::vector<Candidate> candidates_of(const Contest& contest) {
  std::vector<Candidate> candidates;
  for (const std::int64_t choice : contest.choices) candidates.push_back({choice});
  return candidates;
}

class Measurement {
 public:
  /// The library's own trials write only scratch memory, and have no `undo_log`.
  Measurement(Device& device, const Contest& contest, UndoLog* undo_log)
      : device_(device), contest_(contest), mode_(device.thread_mode()), cold_start_(device, cache_fills) {
    mode_.undo_log = undo_log;
  }

  [[nodiscard]] std::int64_t fastest() {
    std::vector<Candidate> candidates = candidates_of(contest_);
    // Compiling and first allocations happen here, and their times are thrown away.
    run_round(candidates);
    for (Candidate& candidate : candidates) candidate.times.clear();

    const std::int64_t start = monotonic_nanoseconds();
    for (int round = 1; round <= most_rounds; ++round) {
      run_round(candidates);
      if (round < least_rounds) continue;
      const auto best = static_cast<double>(std::ranges::min(candidates, {}, &Candidate::score).score());
      std::erase_if(candidates, [&](const Candidate& candidate) {
        return static_cast<double>(std::ranges::min(candidate.times)) > best * hopeless_ratio;
      });
      if (candidates.size() == 1 || monotonic_nanoseconds() - start > budget_nanoseconds) break;
    }
    const Candidate winner = std::ranges::min(candidates, {}, &Candidate::score);
    log_debug("tuned \"{}\": {} takes {} ns", contest_.key, winner.choice, winner.score());
    return winner.choice;
  }

 private:
  /// Times are read after the whole round, so that the device does not idle and slow its clock between choices.
  void run_round(std::vector<Candidate>& candidates) {
    std::deque<Stopwatch> stopwatches;
    std::vector<const Stopwatch*> finished;
    attempt_each(contest_.key, candidates, [&](Candidate& candidate) {
      run_trial(candidate, stopwatches.emplace_back(device_.queues));
      finished.push_back(&stopwatches.back());
    });
    for (std::size_t at = 0; at < candidates.size(); ++at) candidates[at].times.push_back(finished[at]->nanoseconds());
  }

  void run_trial(Candidate& candidate, Stopwatch& stopwatch) {
    if (mode_.undo_log == nullptr) return time(candidate, stopwatch);
    HandleWatch watch;
    const auto undo = [&] {
      watch.undo_rebinding();
      if (!device_.backend.is_lost()) mode_.undo_log->undo();
    };
    try {
      time(candidate, stopwatch);
    } catch (...) {
      undo();
      throw;
    }
    undo();
    if (watch.has_lost_handle())
      throw_usage(
          "tune: the work for the key \"{}\" uses an Array or Buffer from outside and then destroys its handle, "
          "which cannot be put back. Write in place, with assign.",
          contest_.key);
  }

  void time(Candidate& candidate, Stopwatch& stopwatch) {
    {
      const HandleWatch::Pause not_the_works;
      cold_start_.prepare(candidate.queueing_time);
    }
    ThreadMode timed = mode_;
    timed.stopwatch = &stopwatch;
    const ModeScope scope(device_.backend, timed);
    const std::int64_t start = monotonic_nanoseconds();
    stopwatch.start();
    contest_.work(candidate.choice);
    stopwatch.stop();
    candidate.queueing_time = monotonic_nanoseconds() - start;
  }

  Device& device_;
  const Contest& contest_;
  ThreadMode mode_;
  ColdStart cold_start_;
};

}  // namespace

std::optional<std::int64_t> find_fastest(Device& device, const Contest& contest) {
  if (device.thread_mode().is_trial) return Measurement(device, contest, nullptr).fastest();
  UndoLog undo_log(device);
  try {
    undo_log.preserve(contest.preserve);
    return Measurement(device, contest, &undo_log).fastest();
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::memory || !undo_log.needs_room()) throw;
    return std::nullopt;
  }
}

std::int64_t try_each(const Contest& contest) {
  std::vector<Candidate> candidates = candidates_of(contest);
  attempt_each(contest.key, candidates, [&](const Candidate& candidate) { contest.work(candidate.choice); });
  return candidates.front().choice;
}

}  // namespace giz::core
