#include "plugins/common/src/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <new>

namespace giz {
namespace {

// A flag, since comparing process ids would cost each launch a system call.
std::atomic<bool> forked = false;

}  // namespace

void watch_for_forks() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); }) != 0)
      throw std::bad_alloc();
  });
}

bool in_forked_child() noexcept { return forked.load(std::memory_order_relaxed); }

}  // namespace giz
