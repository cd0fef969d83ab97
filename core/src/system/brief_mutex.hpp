// A mutex for what is held for nanoseconds.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace giz::core {

/// It wakes nobody, so unlocking is a plain store: half the locked instructions of std::mutex.
class BriefMutex {
 public:
  void lock() noexcept {
    constexpr int most_yields = 64;
    for (int tries = 0; is_locked_.exchange(true, std::memory_order_acquire); ++tries) {
      if (tries < most_yields) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(50));  // The holder may have a lower priority.
      }
    }
  }
  void unlock() noexcept { is_locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_locked_ = false;
};

}  // namespace giz::core
