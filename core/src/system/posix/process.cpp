#include "core/src/system/process.hpp"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace giz::core {

void call_in_forked_child(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

void call_at_thread_end(void (*handler)(ThreadId), ThreadId thread) {
  struct Call {
    ~Call() { function(argument); }
    void (*function)(ThreadId);
    ThreadId argument;
  };
  thread_local const Call call = {handler, thread};
}

bool is_last_thread() { return false; }

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

int usable_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace giz::core
