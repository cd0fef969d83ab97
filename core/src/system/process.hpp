// The life of the process and of its threads: exit, fork, and who has ended.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace giz::core {

/// Rises in a forked child. Driver state that was made in another generation must not be touched.
inline std::atomic<std::uint32_t> fork_generation = 0;
/// Set once the program is exiting, when a driver may have stopped already.
inline std::atomic<bool> exiting = false;

/// Guards the tables of the whole process. A forked child finds it unlocked.
[[nodiscard]] std::mutex& process_mutex();

/// A table of the whole process. It is never destroyed, since handles may outlive `main`.
template <class Table>
[[nodiscard]] Table& process_table() {
  static auto* const table = new Table();
  return *table;
}

/// Numbers a thread from 1. No number is used twice.
using ThreadId = std::uint64_t;
[[nodiscard]] ThreadId this_thread();
[[nodiscard]] bool has_ended(ThreadId thread);

template <class T>
void raise_to(std::atomic<T>& value, T at_least) {
  for (T seen = value; seen < at_least;)
    if (value.compare_exchange_weak(seen, at_least)) return;
}

[[nodiscard]] std::int64_t monotonic_nanoseconds();

// The rest differ between systems.

void call_in_forked_child(void (*handler)());
/// For one handler, and once in a thread.
void call_at_thread_end(void (*handler)(ThreadId), ThreadId thread);
/// Windows ends all other threads before it runs the exit handlers of a DLL, which so must wait for nothing.
[[nodiscard]] bool is_last_thread();
/// Whether a line on standard error can be erased again.
[[nodiscard]] bool errors_go_to_terminal();

/// The processors that this thread may run on.
[[nodiscard]] int usable_processors();

}  // namespace giz::core
