// How far a queue has come.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "core/src/device/backend.hpp"
#include "core/src/queue/uses.hpp"

namespace giz::core {

/// The fences of one queue that are not yet known to be reached. Nobody waits under its lock.
class Timeline {
 public:
  explicit Timeline(Backend& backend) : backend_(backend) {}

  /// Fences are added in the queue's order.
  Ticket add(Owned<plugin::Fence> fence);
  [[nodiscard]] Ticket last() const { return last_.load(std::memory_order_acquire); }

  /// Without asking the driver.
  [[nodiscard]] bool known_reached(Ticket ticket) const { return ticket <= reached_.load(std::memory_order_acquire); }
  /// These take tickets up to `last`. The fence is null if it is known to be reached.
  [[nodiscard]] std::shared_ptr<plugin::Fence> fence(Ticket ticket) const;
  [[nodiscard]] bool reached(Ticket ticket);
  void wait(Ticket ticket);
  /// Waits until few enough fences are outstanding.
  void bound_depth();

 private:
  void note_reached(Ticket ticket);

  Backend& backend_;
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<plugin::Fence>> fences_;
  std::atomic<Ticket> last_ = 0, reached_ = 0;
};

}  // namespace giz::core
