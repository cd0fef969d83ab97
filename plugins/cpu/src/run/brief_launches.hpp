// Which launches of a kernel have been seen to take next to no time.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace giz::cpu {

/// A launch is known by a hash of all that decides its work. Later ones may push it out. Any thread may call these.
class BriefLaunches {
 public:
  [[nodiscard]] bool has(std::uint64_t launch) const {
    return launches_[launch % places].load(std::memory_order_relaxed) == launch;
  }
  void add(std::uint64_t launch) { launches_[launch % places].store(launch, std::memory_order_relaxed); }

 private:
  static constexpr std::size_t places = 64;
  std::array<std::atomic<std::uint64_t>, places> launches_ = {};
};

}  // namespace giz::cpu
