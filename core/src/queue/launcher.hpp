// Handing checked kernels to the plugin, and timing them while the device is profiled.
#pragma once

#include <atomic>
#include <map>
#include <span>
#include <vector>

#include "core/src/kernels/kernel_table.hpp"
#include "core/src/queue/faults.hpp"
#include "core/src/queue/print_log.hpp"

namespace giz::core {

/// One launch with its arguments checked. They include the hidden ones.
struct KernelCall {
  const KernelState* kernel = nullptr;
  std::int64_t blocks = 0;
  int threads = 0;
  std::span<plugin::Region> buffers = {};
  std::span<std::uint64_t> scalars = {};
  /// In their place, for a launch by addresses.
  std::span<const void*> arguments = {};
  /// What its first requirement puts in the status word. The kernels of a recording share one word.
  std::uint64_t first_requirement = 1;
  bool may_start_early = false;
  /// The shape of its `blocks`, for a raw kernel.
  std::optional<plugin::Grid> raw_grid = {};

  /// Fills in the hidden parameters, if there are any. The launch points into `status`.
  [[nodiscard]] plugin::Launch bind(const StatusWord& status, const Suspect* suspect) const;
};

/// For what follows a launch. It throws no `memory` error, since whoever got one would make room and launch again.
void once_queued(const std::function<void()>& follow_up);

class Launcher {
 public:
  Launcher(Backend& backend, Queues& queues, Faults& faults, PrintLog& print_log)
      : backend_(backend), queues_(queues), faults_(faults), print_log_(print_log) {}

  /// `buffers` is empty for a launch by addresses.
  void launch(KernelCall& call, std::span<const Access> buffers, const ThreadMode& mode);
  /// The same within a turn, for a step of a recording. A fault that the plugin gives at once goes to `suspect`.
  void launch(Turn& turn, const KernelCall& call, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode);
  /// Throws a failure of work that was just handed over, but for a fault, which goes to `suspect`.
  void check(Turn& turn, plugin::Status status, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode);
  void multiply(Turn& turn, const plugin::VendorProduct& product);

  /// For kernels that a plugin's own recording has run.
  void count(Turn& turn, std::int64_t launches);
  [[nodiscard]] std::int64_t launches() const { return launches_.load(std::memory_order_relaxed); }

  void start_profile();
  [[nodiscard]] bool is_profiling() const { return is_profiling_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::vector<KernelTime> stop_profile();

 private:
  /// A kernel's serial number, or 0 for the vendor's product, and a number of workgroups.
  using Subject = std::pair<std::uint64_t, std::int64_t>;

  template <class Submit>
  void profile(Turn& turn, Subject subject, std::string_view key, Submit submit);
  void add_up_samples();

  Backend& backend_;
  Queues& queues_;
  Faults& faults_;
  PrintLog& print_log_;
  /// All are written within a turn.
  std::atomic<std::int64_t> launches_ = 0;
  std::atomic<bool> is_profiling_ = false;
  std::vector<std::pair<Subject, Interval>> samples_;
  std::map<Subject, KernelTime> totals_;
};

}  // namespace giz::core
