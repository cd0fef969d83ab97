#include "core/src/queue/faults.hpp"

#include <algorithm>

#include "core/src/transfer/staging.hpp"

namespace giz::core {

const StatusWord& Faults::word_for(Turn& turn, ThreadId owner) {
  auto word = std::ranges::find(words_, owner, &StatusWord::owner);
  if (word == words_.end())
    word = std::ranges::find_if(words_, [](const StatusWord& other) {
      return !other.is_unread && other.owner != nobody && has_ended(other.owner);
    });
  if (word == words_.end()) {
    // From the driver, since a block of the pool would keep a whole segment from being trimmed.
    plugin::Buffer* memory = nullptr;
    backend_.check(backend_.device().allocate(block_alignment, memory));
    StatusWord fresh = {.memory = Owned<plugin::Buffer>(memory), .address = memory->address()};
    clear(fresh);
    turn.early_start().interrupt();
    word = words_.insert(words_.end(), std::move(fresh));
  }
  word->owner = owner;
  if (owner != nobody && !std::exchange(word->is_unread, true)) ++unread_count_;
  return *word;
}

std::vector<plugin::Region> Faults::unread_words(Turn&) const {
  std::vector<plugin::Region> regions;
  for (const StatusWord& word : words_)
    if (word.is_unread && answers_for(word.owner)) regions.push_back(word.region());
  return regions;
}

void Faults::clear(const StatusWord& word) {
  constexpr std::byte zeros[sizeof(std::uint32_t)] = {};
  plugin::Transfers* const transfers = backend_.extensions().transfers;
  if (transfers == nullptr) return backend_.check(backend_.device().write(word.region(), zeros));
  // From pinned memory, since a launch must not wait for the queue.
  if (!pinned_zeros_) {
    pinned_zeros_ = allocate_pinned(backend_, sizeof zeros);
    std::ranges::copy(zeros, pinned_zeros_->data());
  }
  backend_.check(transfers->main_queue().upload(word.region(), pinned_zeros_->data()));
}

void Faults::read_words() {
  const Turn turn(queue_);
  for (StatusWord& word : words_) {
    if (!word.is_unread || !answers_for(word.owner)) continue;
    std::uint32_t code = 0;
    backend_.check(backend_.device().read(word.region(), reinterpret_cast<std::byte*>(&code)));
    if (code != 0) {
      clear(word);
      backend_.fault_log().add(word.owner, kernels_.requirement(code));
    }
    word.is_unread = false;
    --unread_count_;
  }
}

void Faults::throw_pending() {
  if (unread_count_ > 0) read_words();
  throw_reported();
}

void Faults::throw_reported() {
  if (ModeScope::current(backend_).is_trial) return;  // The library's own waits leave faults to the user's next one.
  // Under the lock, so that no thread looks at the log while another is still bringing its fault there.
  if (plugin::Checker* const checker = backend_.extensions().checker) {
    const std::lock_guard lock(checker_mutex_);
    for (bool found = true; found;) {
      ThreadId owner = anybody;
      const plugin::Status status = checker->take_fault(owner);
      found = !status.ok();
      backend_.check(status, owner);
    }
  }
  backend_.fault_log().throw_pending();
}

}  // namespace giz::core
