// What a thread does to the Arrays and Buffers that it had before, while it records or runs a trial.
#pragma once

#include <giz/gpu/detail.hpp>

#include <unordered_map>
#include <vector>

namespace giz::core {

/// `p = p + 1` changes a handle on the host, which no replay repeats and no copy of memory takes back. A watch finds
/// each older handle that its thread reads and then rebinds or destroys.
class HandleWatch {
 public:
  /// While it lives, the thread's watches take what it does for none of the work's: it runs a callback, or the core's
  /// own bookkeeping.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    HandleWatch* paused_;
  };

  HandleWatch();
  HandleWatch(const HandleWatch&) = delete;
  HandleWatch& operator=(const HandleWatch&) = delete;
  ~HandleWatch();

  /// Gives each rebound handle its old content back. True if there was any.
  bool undo_rebinding();
  /// Whether one was destroyed, as when a whole vector of them is replaced.
  [[nodiscard]] bool has_lost_handle() const;
  [[nodiscard]] bool has_read(const void* content) const;

 private:
  friend void detail::tell_watches(detail::HandleEvent, const void*, const detail::HandleKind&) noexcept;

  struct Handle {
    enum class State : std::uint8_t { intact, rebound, emptied };
    const detail::HandleKind* kind = nullptr;
    /// What it held when it was first read. Null if it is new, or was assigned before that.
    std::shared_ptr<const void> original = {};
    State state = State::intact;
  };

  void note(detail::HandleEvent event, const void* content, const detail::HandleKind& kind);
  void require_complete() const;

  HandleWatch* outer_;
  int pauses_ = 0;
  bool is_complete_ = true;
  std::unordered_map<const void*, Handle> handles_;
  /// Originals are let go only with the watch, since that may destroy more handles.
  std::vector<Handle> destroyed_;
};

}  // namespace giz::core
