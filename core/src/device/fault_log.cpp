#include "core/src/device/fault_log.hpp"

#include <giz/error.hpp>

#include <algorithm>

#include "codegen/src/support/text.hpp"

namespace giz::core {

bool answers_for(ThreadId owner) { return owner != nobody && (owner == this_thread() || has_ended(owner)); }

void FaultLog::add(ThreadId owner, std::string_view text) {
  if (owner == nobody) return;
  const std::lock_guard lock(mutex_);
  if (const auto earlier = std::ranges::find(entries_, owner, &Entry::owner); earlier != entries_.end()) {
    ++earlier->count;
  } else {
    entries_.push_back({owner, std::string(text), 1});
  }
  has_entries_ = true;
}

void FaultLog::throw_pending() {
  if (!has_entries_) return;
  const std::lock_guard lock(mutex_);
  std::string text;
  std::int64_t count = 0;
  std::erase_if(entries_, [&](const Entry& entry) {
    if (!answers_for(entry.owner)) return false;
    if (count == 0) text = entry.text;
    count += entry.count;
    return true;
  });
  has_entries_ = !entries_.empty();
  if (count > 1) append_formatted(text, " ({} more followed)", count - 1);
  if (count > 0) throw GpuError(GpuError::Kind::fault, text);
}

}  // namespace giz::core
