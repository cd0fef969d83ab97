// What a device's kernels print, on its way to the host.
#pragma once

#include <atomic>
#include <string_view>

#include "core/src/device/listeners.hpp"
#include "core/src/queue/queues.hpp"

namespace giz::core {

/// Its memory is the driver's own and lasts as long as the device: so recordings can hold its address, and no fault
/// spreads through it from one kernel to the next.
class PrintLog {
 public:
  PrintLog(Backend& backend, Queues& queues) : backend_(backend), queues_(queues) {}

  /// Comes before a kernel that prints is handed out.
  void prepare();
  /// Such a kernel's hidden buffer. A trial gets one that is always full, and is never read.
  [[nodiscard]] plugin::Region region(const ThreadMode& mode) const;
  /// Comes before work that prints, which so takes turns across the queues.
  void note_use(Turn& turn) { turn.touch(uses_, true); }
  /// After a wait: gives the lines so far to the listeners, or with none to standard output.
  void drain() {
    if (is_prepared_.load(std::memory_order_acquire)) deliver(take_lines());
  }

  Listeners<std::string_view> listeners;

 private:
  [[nodiscard]] std::vector<std::string> take_lines();
  void deliver(const std::vector<std::string>& lines) const;

  Backend& backend_;
  Queues& queues_;
  Owned<plugin::Buffer> memory_;
  /// Guarded by the turn.
  Uses uses_;
  std::atomic<bool> is_prepared_ = false;
};

}  // namespace giz::core
