// Finding the faults of finished kernels, and bringing each to the thread that queued it.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "core/src/kernels/kernel_table.hpp"
#include "core/src/queue/queue.hpp"

namespace giz::core {

/// Where one thread's kernels note a failed `require`. It lasts as long as the device, and passes to another thread
/// when its own has ended.
struct StatusWord {
  ThreadId owner = nobody;
  Owned<plugin::Buffer> memory = {};
  std::uint64_t address = 0;
  /// A kernel that may have set it has been queued since it was last read.
  bool is_unread = false;

  [[nodiscard]] plugin::Region region() const { return {memory.get(), 0, sizeof(std::uint32_t)}; }
};

class Faults {
 public:
  Faults(Backend& backend, Queue& queue, const KernelTable& kernels)
      : backend_(backend), queue_(queue), kernels_(kernels) {}

  /// For a kernel that is about to be queued.
  [[nodiscard]] const StatusWord& word_for(Turn& turn, ThreadId owner);
  /// Those that `throw_pending` would read.
  [[nodiscard]] std::vector<plugin::Region> unread_words(Turn& turn) const;

  /// After a wait: throws the oldest fault that the calling thread answers for.
  void throw_pending();
  /// The same without reading a status word, which would wait for the whole queue.
  void throw_reported();

 private:
  void read_words();
  void clear(const StatusWord& word);

  Backend& backend_;
  Queue& queue_;
  const KernelTable& kernels_;
  /// Guarded by the turn.
  std::deque<StatusWord> words_;
  Owned<plugin::PinnedMemory> pinned_zeros_;
  std::atomic<int> unread_count_ = 0;
  std::mutex checker_mutex_;
};

}  // namespace giz::core
