// Faults that have been found and not yet thrown.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/src/system/process.hpp"

namespace giz::core {

/// The owners of a fault that whoever waits next should get, and of one that is dropped.
inline constexpr ThreadId anybody = 0, nobody = UINT64_MAX;

/// Whether the calling thread answers for that owner's faults.
[[nodiscard]] bool answers_for(ThreadId owner);

class FaultLog {
 public:
  /// Of one owner's faults only the first is kept in words.
  void add(ThreadId owner, std::string_view text);
  /// Throws the oldest fault that this thread answers for, and forgets them all.
  void throw_pending();

 private:
  struct Entry {
    ThreadId owner;
    std::string text;
    std::int64_t count;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::atomic<bool> has_entries_ = false;
};

}  // namespace giz::core
