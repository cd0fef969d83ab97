// Threads that run kernels, and how they meet fork and exit.
#include "plugins/cpu/src/host/thread.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "codegen/src/support/fail.hpp"

namespace giz::cpu {
namespace {

std::atomic<bool> exiting = false;
std::atomic<int> exit_guards = 0, generation = 0;

void stop_workers() {
  exiting = true;
  while (exit_guards != 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void forget_parents_threads() {
  exit_guards = 0;
  ++generation;
}

void watch_process() {
  static const bool watching =
      std::atexit(stop_workers) == 0 && pthread_atfork(nullptr, nullptr, forget_parents_threads) == 0;
  if (!watching) throw std::bad_alloc();
}

// All but those that a faulty kernel raises itself, which the program's crash handler should see.
sigset_t outside_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF}) sigdelset(&signals, signal);
  return signals;
}

void* run_body(void* body) {
#ifdef __APPLE__
  pthread_setname_np("gizgpu-cpu");
#else
  pthread_setname_np(pthread_self(), "gizgpu-cpu");
#endif
  (*static_cast<std::function<void()>*>(body))();
  return nullptr;
}

}  // namespace

struct WorkerThread::Running {
  std::function<void()> body;
  pthread_t thread = {};
};

WorkerThread::WorkerThread(std::function<void()> body) : running_(new Running{std::move(body)}) {
  watch_process();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  const sigset_t blocked = outside_signals();
  sigset_t callers;
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);  // The new thread inherits it.
  const int error = pthread_create(&running_->thread, &attributes, run_body, &running_->body);
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    throw_unavailable("the cpu device cannot start a thread: {}. Ask for fewer with GIZLANG_CPU_THREADS",
                      std::generic_category().message(error));
}

WorkerThread::~WorkerThread() { pthread_join(running_->thread, nullptr); }

ExitGuard::ExitGuard() { ++exit_guards; }
ExitGuard::~ExitGuard() { --exit_guards; }

bool process_is_exiting() { return exiting; }

int fork_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace giz::cpu
