// Handing checked kernels to the plugin, and timing them while the device is profiled.
#pragma once

#include <atomic>
#include <map>
#include <span>
#include <vector>

#include "core/src/queue/faults.hpp"

namespace giz::core {

/// One launch with its arguments checked. For a kernel with requirements they include the hidden two.
struct KernelCall {
  const KernelState* kernel = nullptr;
  std::int64_t blocks = 0;
  int threads = 0;
  std::span<plugin::Region> buffers = {};
  std::span<const std::uint64_t> scalars = {};
  /// In their place, for a launch by addresses.
  std::span<const void*> arguments = {};

  /// Points the hidden buffer, if there is one, at `status`.
  [[nodiscard]] plugin::Launch bind(const StatusWord* status, ThreadId owner, bool may_start_early) const;
};

class Launcher {
 public:
  Launcher(Backend& backend, Queue& queue, Faults& faults) : backend_(backend), queue_(queue), faults_(faults) {}

  /// `buffers` is where the author's buffers lie, if that is known.
  void launch(const KernelCall& call, std::span<const Range> buffers, const ThreadMode& mode);
  /// The same within a turn, for a step of a recording.
  void launch(Turn& turn, const KernelCall& call, bool may_start_early, const ThreadMode& mode);
  void multiply(Turn& turn, const plugin::VendorProduct& product);

  /// For kernels that a plugin's own recording has run.
  void count(Turn& turn, std::int64_t launches);
  [[nodiscard]] std::int64_t launches() const { return launches_.load(std::memory_order_relaxed); }

  void start_profile();
  [[nodiscard]] bool is_profiling() const { return is_profiling_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::vector<KernelTime> stop_profile();

 private:
  /// A kernel, or null for the vendor's product, and a number of workgroups.
  using Subject = std::pair<const KernelState*, std::int64_t>;

  template <class Submit>
  void profile(Turn& turn, Subject subject, Submit submit);
  void add_up_samples();

  Backend& backend_;
  Queue& queue_;
  Faults& faults_;
  /// All are written within a turn.
  std::atomic<std::int64_t> launches_ = 0;
  std::atomic<bool> is_profiling_ = false;
  std::vector<std::pair<Subject, Interval>> samples_;
  std::map<Subject, KernelTime> totals_;
};

}  // namespace giz::core
