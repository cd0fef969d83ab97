#include "core/src/system/process.hpp"

#include <chrono>
#include <memory>
#include <unordered_set>

namespace giz::core {
namespace {

struct Process {
  Process() { call_in_forked_child(start_child); }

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

ThreadId add_live_thread() {
  Process& process = process_table<Process>();
  const std::lock_guard lock(process.threads_mutex);
  process.live_threads.insert(++process.last_thread);
  return process.last_thread;
}

void remove_live_thread(ThreadId thread) {
  Process& process = process_table<Process>();
  const std::lock_guard lock(process.threads_mutex);
  process.live_threads.erase(thread);
}

}  // namespace

std::mutex& process_mutex() { return process_table<Process>().tables_mutex; }

ThreadId this_thread() {
  thread_local ThreadId id = 0;
  if (id == 0) {
    id = add_live_thread();
    call_at_thread_end(remove_live_thread, id);
  }
  return id;
}

bool has_ended(ThreadId thread) {
  Process& process = process_table<Process>();
  const std::lock_guard lock(process.threads_mutex);
  return !process.live_threads.contains(thread);
}

std::int64_t monotonic_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace giz::core
