#include "plugins/cpu/src/host/thread.hpp"

#include <process.h>
#include <windows.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "codegen/src/support/fail.hpp"

namespace giz::cpu {

struct WorkerThread::Running {
  std::function<void()> body;
  HANDLE thread = nullptr;
};

WorkerThread::WorkerThread(std::function<void()> body) : running_(new Running{std::move(body)}) {
  const auto run = [](void* running) -> unsigned {
    static_cast<Running*>(running)->body();
    return 0;
  };
  running_->thread = reinterpret_cast<HANDLE>(
      _beginthreadex(nullptr, stack_bytes, run, running_.get(), STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr));
  if (const int error = errno; running_->thread == nullptr)
    throw_unavailable("the cpu device cannot start a thread: {}. Ask for fewer with GIZLANG_CPU_THREADS",
                      std::generic_category().message(error));
}

WorkerThread::~WorkerThread() {
  WaitForSingleObject(running_->thread, INFINITE);
  CloseHandle(running_->thread);
}

// A DLL hears of the exit only after Windows has ended its threads, and waiting for them then would never end. The core
// has drained the queue before.
ExitGuard::ExitGuard() = default;
ExitGuard::~ExitGuard() = default;

bool process_is_exiting() { return false; }

int fork_generation() { return 0; }

}  // namespace giz::cpu
