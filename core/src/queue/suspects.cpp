#include "core/src/queue/suspects.hpp"

#include <giz/error.hpp>

#include <algorithm>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

/// For one thread, and for one piece of memory.
constexpr std::ptrdiff_t most_faults = 16;

bool has_heard(const Fault& fault, ThreadId thread) { return std::ranges::count(fault.told, thread) > 0; }

}  // namespace

void Suspect::inherit(const FaultList& others) {
  for (const std::shared_ptr<Fault>& fault : others) {
    const auto place = std::ranges::lower_bound(faults, fault->number, {}, &Fault::number);
    if (place == faults.end() || *place != fault) faults.insert(place, fault);
  }
  if (std::ssize(faults) > most_faults) faults.erase(faults.begin(), faults.end() - most_faults);
}

std::shared_ptr<Fault> FaultNotices::add(ThreadId owner, std::string text) {
  if (std::ranges::count(unheard_, owner, &Fault::owner) >= most_faults) {
    const auto delivered = std::ranges::find_if(
        unheard_, [&](const auto& fault) { return fault->owner == owner && !fault->told.empty(); });
    if (delivered == unheard_.end()) {
      std::shared_ptr<Fault> last = *std::ranges::find(unheard_.rbegin(), unheard_.rend(), owner, &Fault::owner);
      ++last->count;
      return last;
    }
    unheard_.erase(delivered);
  }
  return unheard_.emplace_back(std::make_shared<Fault>(Fault{++found_, std::move(text), owner}));
}

bool FaultNotices::has_unheard(ThreadId owner) const {
  return std::ranges::any_of(unheard_, [&](const auto& fault) { return fault->owner == owner && fault->told.empty(); });
}

void FaultNotices::throw_due(const Suspect* data, Wait wait) {
  const ThreadId thread = this_thread();
  std::string text;
  std::int64_t count = 0;
  const auto tell = [&](Fault& fault) {
    if (has_heard(fault, thread)) return;
    if (count == 0) text = fault.text;
    count += fault.count;
    fault.told.push_back(thread);
  };
  if (data != nullptr)
    for (const std::shared_ptr<Fault>& fault : data->faults) tell(*fault);
  for (const std::shared_ptr<Fault>& fault : unheard_) {
    const bool is_sync = wait == Wait::sync, is_new = fault->told.empty();
    if (fault->owner == thread ? is_sync || is_new : is_sync && is_new && has_ended(fault->owner)) tell(*fault);
  }
  std::erase_if(unheard_, [](const std::shared_ptr<Fault>& fault) {
    return has_heard(*fault, fault->owner) || (!fault->told.empty() && has_ended(fault->owner));
  });
  if (count > 1) append_formatted(text, " ({} more followed)", count - 1);
  if (count > 0) throw GpuError(GpuError::Kind::fault, text);
}

}  // namespace giz::core
