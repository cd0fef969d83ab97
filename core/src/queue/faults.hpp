// Following kernels that may fail through the data that they write, and finding out whether they did.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <span>

#include "core/src/queue/queues.hpp"
#include "core/src/queue/suspects.hpp"

namespace giz::core {

/// A word of device memory, in which a kernel notes its first failed `require`.
struct StatusWord {
  plugin::Region region = {};
  std::uint64_t address = 0;
};

/// Each launch with requirements has a status word of its own until it is settled, so a fault taints only what that
/// launch wrote, and what is computed from that. A block's suspect is changed under both the turn and this lock.
class Faults {
 public:
  using Wait = FaultNotices::Wait;
  static constexpr std::int64_t word_bytes = sizeof(std::uint32_t), word_count = 1024;

  Faults(Backend& backend, Queues& queues) : backend_(backend), queues_(queues) {}
  Faults(const Faults&) = delete;
  Faults& operator=(const Faults&) = delete;
  ~Faults();

  /// For work that is about to be queued. Null if it cannot fail, or is the library's own trial. When too many are
  /// unsettled, it waits for them.
  [[nodiscard]] std::shared_ptr<Suspect> suspect(Turn& turn, const std::shared_ptr<const Requirements>& requirements,
                                                 const ThreadMode& mode) {
    const bool may_fail = requirements || backend_.extensions().checker != nullptr;
    return may_fail || is_crowded_ ? new_suspect(turn, requirements, mode) : nullptr;
  }
  /// For work with requirements. That of no suspect is never read.
  [[nodiscard]] StatusWord word_of(const Suspect* suspect) const;
  /// For a fault that the plugin gave at once.
  void convict(Turn& turn, std::shared_ptr<Suspect>& suspect, std::string_view text);
  /// Once the work is queued: what it writes now depends on it, and on all that it touches.
  void spread(Turn& turn, std::shared_ptr<Suspect> suspect, std::span<const Access> accesses);
  /// The block's contents are about to be replaced.
  void acquit(Turn& turn, Block& block);
  void acquit(Block& block, const ThreadMode& mode);

  [[nodiscard]] std::shared_ptr<Suspect> suspect_of(const Block& block);
  /// The words of the unsettled launches, if they alone can tell. Where all are 0, `throw_known` will do.
  [[nodiscard]] std::optional<plugin::Region> unread_words(Turn& turn);

  /// What can be said of some data without waiting.
  struct Doubt {
    /// They depend on a fault that nobody has heard of, or on launches that are not settled.
    bool has_fault = false, is_open = false;
    /// The status words in use, after nobody's.
    plugin::Region words = {};
  };
  /// Of the blocks and of `work`, which may be null. It comes after a `suspect`.
  [[nodiscard]] Doubt doubt_of(Turn& turn, const Suspect* work, std::span<const Access> accesses);

  /// For a recording in a graph of the program's own, which may run at any time: each wait now reads its word.
  void watch(Turn& turn, const plugin::Region& word, std::shared_ptr<const Requirements> requirements);
  /// Reads it a last time.
  void unwatch(const Requirements& requirements) noexcept;

  /// Whether a kernel of the calling thread has failed, and nobody has been told. It settles nothing, and so may be
  /// asked in the middle of a replay.
  [[nodiscard]] bool has_unheard(Turn& turn);
  /// Where `work` throws a fault and the calling thread has one of its own, that is thrown instead.
  template <class F>
  void naming_own(F work) {
    try {
      work();
    } catch (const GpuError& error) {
      if (error.kind() == GpuError::Kind::fault) throw_pending(nullptr, Wait::download);
      throw;
    }
  }

  /// After a wait: throws what is due to the calling thread, which has waited for `data` if that is not null.
  void throw_pending(const Suspect* data, Wait wait);
  /// The same without asking the device, which would wait for the whole queue.
  void throw_known(const Suspect* data, Wait wait);

 private:
  struct Watched {
    plugin::Region word;
    std::shared_ptr<const Requirements> requirements;
    ThreadId owner;
  };

  void read_watched(Turn& turn, const Watched& watched, ThreadId listener);
  [[nodiscard]] std::shared_ptr<Suspect> new_suspect(Turn& turn,
                                                     const std::shared_ptr<const Requirements>& requirements,
                                                     const ThreadMode& mode);
  [[nodiscard]] std::shared_ptr<Suspect> meeting_of(std::shared_ptr<Suspect> a, const std::shared_ptr<Suspect>& b);
  [[nodiscard]] std::shared_ptr<Suspect> add(Suspect suspect);
  [[nodiscard]] bool needs_settling(const Suspect* data, Wait wait);
  void settle(Turn& turn);
  void blame(Suspect& suspect, std::string text);
  void clear(Turn& turn, const plugin::Region& words);
  [[nodiscard]] plugin::Region first_words(std::int64_t count) const { return {words_.get(), 0, count * word_bytes}; }

  Backend& backend_;
  Queues& queues_;

  /// Guarded by the turn. Word 0 is nobody's.
  Owned<plugin::Buffer> words_;
  Owned<plugin::PinnedMemory> pinned_zeros_;
  /// Each launch has a word to itself, and so counts as a reader of them all.
  Uses words_uses_;
  std::int64_t words_in_use_ = 1;
  bool is_crowded_ = false;
  std::vector<Watched> watched_;

  std::atomic<bool> has_had_suspects_ = false, is_watching_ = false;
  /// Taken after the turn.
  std::mutex mutex_;
  /// In the order of their numbers, so a meeting comes after its sources.
  std::deque<std::shared_ptr<Suspect>> unsettled_;
  std::uint64_t next_number_ = 1;
  std::vector<ThreadId> unsettled_owners_;
  FaultNotices notices_;
};

}  // namespace giz::core
