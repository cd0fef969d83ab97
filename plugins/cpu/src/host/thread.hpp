// Threads that run kernels, and how they meet fork and exit.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace giz::cpu {

/// A thread with a large stack that takes none of the process's signals. It is joined when destroyed.
class WorkerThread {
 public:
  /// A subgroup's vectors of 256 elements take 16 KiB each. Only the pages that are touched cost memory.
  static constexpr std::size_t stack_bytes = std::size_t{64} << 20;

  /// Throws `unavailable` if the system refuses.
  explicit WorkerThread(std::function<void()> body);
  WorkerThread(const WorkerThread&) = delete;
  WorkerThread& operator=(const WorkerThread&) = delete;
  ~WorkerThread();

 private:
  struct Running;
  std::unique_ptr<Running> running_;
};

/// Holds up the process's exit while it lives, so that no destructor frees memory under a running kernel.
class ExitGuard {
 public:
  ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard();
};

/// Once it is true, workers start nothing new. A guard that was made before it gave false is waited for.
[[nodiscard]] bool process_is_exiting();

/// Differs in a forked child, which has none of its parent's threads.
[[nodiscard]] int fork_generation();

/// Tells the processor that this thread is spinning.
inline void spin_pause() {
#if defined(__x86_64__) || defined(_M_X64)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace giz::cpu
