// The terms in which one access is known to come before another.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "plugins/check/src/inspect/release_set.hpp"

namespace giz::check {

using Time = std::uint32_t;

/// Something of a cluster that makes progress in order: one track of a thread, or an arrival barrier.
using Agent = std::uint32_t;

/// A point in an agent's progress.
struct Epoch {
  Agent agent = 0;
  Time time = 0;
};

/// The kinds of progress that each thread makes.
enum class Track : std::uint8_t {
  run,               ///< Its own accesses. The time rises whenever others may learn of them.
  published,         ///< The `run` time of its last publish_shared.
  copies,            ///< Its batches of async copies that have finished.
  published_copies,  ///< Those that had finished at its last publish_shared.
  box_stores,        ///< Its tensor stores that have read their boxes.
  multiplies,        ///< The finished multiplies of the units whose first thread it is.
};
inline constexpr std::uint32_t track_count = 6;

/// A vector clock: how far each agent is known to have come.
struct Clock {
  std::vector<Time> times;
  /// The releases that it comes after, whatever their cluster.
  ReleaseSet acquired = {};
};

/// What one thread knows. Threads that have met share one clock, so a barrier costs one clock and not one a thread.
struct Knowledge {
  std::shared_ptr<const Clock> common;
  /// Its own tracks, which are the agents from `first_agent` on. A program with no async work has just the first.
  std::array<Time, track_count> own = {};
  Agent first_agent = 0;
  std::uint32_t tracks = 1;
  /// What it has acquired since its last barrier.
  ReleaseSet acquired = {};

  [[nodiscard]] Time& on(Track track) { return own[static_cast<std::size_t>(track)]; }
  [[nodiscard]] Time on(Track track) const { return own[static_cast<std::size_t>(track)]; }
  [[nodiscard]] Agent agent(Track track) const { return first_agent + static_cast<Agent>(track); }
  [[nodiscard]] bool includes(Epoch epoch) const {
    const Agent track = epoch.agent - first_agent;
    return (track < tracks && own[track] >= epoch.time) || common->times[epoch.agent] >= epoch.time;
  }
};

}  // namespace giz::check
