#include "core/src/system/process.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>
#include <unordered_set>

namespace giz::core {
namespace {

struct Process {
  Process() { pthread_atfork(nullptr, nullptr, start_child); }

  static void start_child() {
    Process& process = process_table<Process>();
    // The threads that held these did not come along.
    std::construct_at(&process.tables_mutex);
    std::construct_at(&process.threads_mutex);
    ++fork_generation;
  }

  std::mutex tables_mutex, threads_mutex;
  std::unordered_set<ThreadId> live_threads;
  ThreadId last_thread = 0;
};

struct LiveThread {
  LiveThread() {
    Process& process = process_table<Process>();
    const std::lock_guard lock(process.threads_mutex);
    id = ++process.last_thread;
    process.live_threads.insert(id);
  }
  ~LiveThread() {
    Process& process = process_table<Process>();
    const std::lock_guard lock(process.threads_mutex);
    process.live_threads.erase(id);
  }

  ThreadId id = 0;
};

}  // namespace

std::mutex& process_mutex() { return process_table<Process>().tables_mutex; }

ThreadId this_thread() {
  // The number stands apart from the object, so that destructors which run after the thread's own can still read it.
  thread_local ThreadId id = 0;
  if (id == 0) {
    thread_local const LiveThread live;
    id = live.id;
  }
  return id;
}

bool has_ended(ThreadId thread) {
  Process& process = process_table<Process>();
  const std::lock_guard lock(process.threads_mutex);
  return !process.live_threads.contains(thread);
}

int usable_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

std::int64_t monotonic_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace giz::core
