#include "core/src/queue/faults.hpp"

#include <algorithm>
#include <map>

#include "core/src/system/log.hpp"
#include "core/src/transfer/staging.hpp"

namespace giz::core {

namespace {

std::string text_of_code(const Requirements& texts, std::uint32_t code) {
  return code <= texts.size() ? texts[code - 1] : "a kernel wrote outside its buffers";
}

}  // namespace

// A long chain of meetings would otherwise be destroyed by recursion.
Faults::~Faults() {
  for (const std::shared_ptr<Suspect>& suspect : unsettled_) suspect->sources = {};
}

std::shared_ptr<Suspect> Faults::new_suspect(Turn& turn, const std::shared_ptr<const Requirements>& requirements,
                                             const ThreadMode& mode) {
  if (!words_) {
    // From the driver, since a block of the pool would keep a whole segment from being trimmed.
    plugin::Buffer* memory = nullptr;
    backend_.check(backend_.device().allocate(word_count * word_bytes, memory));
    Owned<plugin::Buffer> fresh(memory);
    turn.early_start().interrupt();
    clear(turn, {memory, 0, word_count * word_bytes});
    words_ = std::move(fresh);
  }
  if (is_crowded_) settle(turn);
  if (mode.is_trial || (!requirements && backend_.extensions().checker == nullptr)) return nullptr;
  if (requirements) turn.touch(words_uses_, false);

  const std::lock_guard lock(mutex_);
  const ThreadId owner = this_thread();
  if (std::ranges::count(unsettled_owners_, owner) == 0) unsettled_owners_.push_back(owner);
  return add({.owner = owner, .word = requirements ? words_in_use_++ : 0, .requirements = requirements});
}

std::shared_ptr<Suspect> Faults::add(Suspect suspect) {
  constexpr std::size_t most_unsettled = 1 << 14;
  suspect.number = next_number_;
  unsettled_.push_back(std::make_shared<Suspect>(std::move(suspect)));
  ++next_number_;
  is_crowded_ = words_in_use_ == word_count || unsettled_.size() >= most_unsettled;
  has_had_suspects_ = true;
  return unsettled_.back();
}

StatusWord Faults::word_of(const Suspect* suspect) const {
  const std::int64_t offset = suspect != nullptr ? suspect->word * word_bytes : 0;
  return {{words_.get(), offset, word_bytes}, words_->address() + static_cast<std::uint64_t>(offset)};
}

void Faults::blame(Suspect& suspect, std::string text) {
  suspect.inherit({notices_.add(suspect.owner, std::move(text))});
}

void Faults::convict(Turn&, std::shared_ptr<Suspect>& suspect, std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (!suspect) suspect = std::make_shared<Suspect>(Suspect{.is_settled = true, .owner = this_thread()});
  has_had_suspects_ = true;
  blame(*suspect, std::string(text));
}

std::shared_ptr<Suspect> Faults::meeting_of(std::shared_ptr<Suspect> a, const std::shared_ptr<Suspect>& b) {
  const auto covers = [](const std::shared_ptr<Suspect>& later, const std::shared_ptr<Suspect>& earlier) {
    return later == earlier || later->sources[0] == earlier || later->sources[1] == earlier;
  };
  if (!a || covers(b, a)) return b;
  if (covers(a, b)) return a;
  Suspect meeting = {.is_settled = a->is_settled && b->is_settled, .faults = a->faults};
  meeting.inherit(b->faults);
  if (meeting.is_settled) return meeting.faults == a->faults ? a : std::make_shared<Suspect>(std::move(meeting));
  meeting.sources = {std::move(a), b};
  return add(std::move(meeting));
}

void Faults::spread(Turn&, std::shared_ptr<Suspect> suspect, std::span<const Access> accesses) {
  if (!suspect && std::ranges::none_of(accesses, [](const Access& access) { return access.block->suspect != nullptr; }))
    return;
  const std::lock_guard lock(mutex_);
  for (const Access& access : accesses) {
    std::shared_ptr<Suspect>& earlier = access.block->suspect;
    if (earlier && earlier->is_cleared()) earlier.reset();
    if (earlier) suspect = meeting_of(std::move(suspect), earlier);
  }
  for (const Access& access : accesses)
    if (access.writes) access.block->suspect = suspect;
}

void Faults::acquit(Turn&, Block& block) {
  if (!block.suspect) return;
  const std::lock_guard lock(mutex_);
  block.suspect.reset();
}

void Faults::acquit(Block& block, const ThreadMode& mode) {
  if (!has_had_suspects_) return;
  Turn turn(queues_, mode);
  acquit(turn, block);
}

std::shared_ptr<Suspect> Faults::suspect_of(const Block& block) {
  if (!has_had_suspects_) return nullptr;
  const std::lock_guard lock(mutex_);
  return block.suspect;
}

std::optional<plugin::Region> Faults::unread_words(Turn& turn) {
  if (backend_.extensions().checker != nullptr || is_watching_) return std::nullopt;
  if (words_in_use_ > 1) turn.touch(words_uses_, false);
  return plugin::Region{words_.get(), word_bytes, (words_in_use_ - 1) * word_bytes};
}

Faults::Doubt Faults::doubt_of(Turn& turn, const Suspect* work, std::span<const Access> accesses) {
  turn.touch(words_uses_, false);
  Doubt doubt = {.words = first_words(words_in_use_)};
  const auto add_doubt = [&](const Suspect* suspect) {
    if (suspect == nullptr) return;
    doubt.has_fault |= std::ranges::any_of(suspect->faults, [](const auto& fault) { return fault->told.empty(); });
    doubt.is_open |= !suspect->is_settled;
  };
  const std::lock_guard lock(mutex_);
  add_doubt(work);
  for (const Access& access : accesses) add_doubt(access.block->suspect.get());
  return doubt;
}

void Faults::watch(Turn&, const plugin::Region& word, std::shared_ptr<const Requirements> requirements) {
  watched_.push_back({word, std::move(requirements), this_thread()});
  is_watching_ = has_had_suspects_ = true;
}

void Faults::unwatch(const Requirements& requirements) noexcept {
  if (backend_.is_abandoned() || backend_.is_inherited()) return;
  try {
    Turn turn(queues_, queues_.own());
    const auto place = std::ranges::find(watched_, &requirements, [](const auto& at) { return at.requirements.get(); });
    const Watched watched = std::move(*place);
    watched_.erase(place);
    is_watching_ = !watched_.empty();
    if (!backend_.is_lost()) read_watched(turn, watched, watched.owner);
  } catch (const std::exception& error) {
    warn("a captured recording may have had a fault: {}", error.what());
  }
}

void Faults::read_watched(Turn&, const Watched& watched, ThreadId listener) {
  constexpr std::byte zero[word_bytes] = {};
  std::uint32_t code = 0;
  backend_.check(backend_.device().read(watched.word, reinterpret_cast<std::byte*>(&code)));
  if (code == 0) return;
  backend_.check(backend_.device().write(watched.word, zero));
  const std::lock_guard lock(mutex_);
  static_cast<void>(notices_.add(listener, text_of_code(*watched.requirements, code)));
}

bool Faults::has_unheard(Turn& turn) {
  if (!has_had_suspects_) return false;
  std::uint32_t codes[word_count];
  if (const std::int64_t count = words_in_use_; count > 1) {
    turn.touch(words_uses_, true);
    backend_.check(backend_.device().read(first_words(count), reinterpret_cast<std::byte*>(codes)));
  }
  const std::lock_guard lock(mutex_);
  if (notices_.has_unheard(this_thread())) return true;
  return words_in_use_ > 1 && std::any_of(codes + 1, codes + words_in_use_, std::identity()) &&
         std::ranges::any_of(unsettled_, [&](const std::shared_ptr<Suspect>& suspect) {
           return suspect->word > 0 && codes[suspect->word] != 0 && suspect->owner == this_thread();
         });
}

void Faults::clear(Turn& turn, const plugin::Region& words) {
  static constexpr std::byte zeros[word_count * word_bytes] = {};
  turn.touch(words_uses_, true);
  if (backend_.extensions().transfers == nullptr) return backend_.check(backend_.device().write(words, zeros));
  // From pinned memory, since a launch must not wait for the queue.
  if (!pinned_zeros_) {
    pinned_zeros_ = allocate_pinned(backend_, sizeof zeros);
    std::ranges::copy(zeros, pinned_zeros_->data());
  }
  backend_.check(turn.queue().upload(words, pinned_zeros_->data()));
}

void Faults::settle(Turn& turn) {
  turn.early_start().interrupt();
  std::uint32_t codes[word_count];
  const plugin::Region words = first_words(words_in_use_);
  turn.touch(words_uses_, true);
  backend_.check(backend_.device().read(words, reinterpret_cast<std::byte*>(codes)));  // It waits for the queue.
  backend_.refuse_if_lost();
  words_uses_ = {};
  if (std::any_of(codes + 1, codes + words_in_use_, std::identity())) clear(turn, words);

  const std::lock_guard lock(mutex_);
  std::multimap<std::uint64_t, std::string> reports;
  while (plugin::Checker* const checker = backend_.extensions().checker) {
    std::uint64_t number = 0;
    const plugin::Status status = checker->take_fault(number);
    if (status.ok()) break;
    reports.emplace(number, text_of(status.failure->message));
  }
  for (const std::shared_ptr<Suspect>& suspect : unsettled_) {
    if (const std::uint32_t code = suspect->word > 0 ? codes[suspect->word] : 0; code != 0)
      blame(*suspect, text_of_code(*suspect->requirements, code));
    for (auto [report, end] = reports.equal_range(suspect->number); report != end; ++report)
      blame(*suspect, report->second);
    for (const std::shared_ptr<Suspect>& source : std::exchange(suspect->sources, {}))
      if (source) suspect->inherit(source->faults);
    suspect->requirements.reset();
    suspect->is_settled = true;
  }
  unsettled_.clear();
  unsettled_owners_.clear();
  words_in_use_ = 1;
  is_crowded_ = false;
}

bool Faults::needs_settling(const Suspect* data, Wait wait) {
  const std::lock_guard lock(mutex_);
  return (data != nullptr && !data->is_settled) || std::ranges::any_of(unsettled_owners_, [&](ThreadId owner) {
           return owner == this_thread() || (wait == Wait::sync && has_ended(owner));
         });
}

void Faults::throw_pending(const Suspect* data, Wait wait) {
  if (has_had_suspects_ && needs_settling(data, wait)) {
    Turn turn(queues_);
    settle(turn);
  }
  if (is_watching_ && !ModeScope::current(backend_).is_trial) {
    Turn turn(queues_);
    for (const Watched& watched : watched_) read_watched(turn, watched, this_thread());
  }
  throw_known(data, wait);
}

void Faults::throw_known(const Suspect* data, Wait wait) {
  if (ModeScope::current(backend_).is_trial) return;  // The library's own waits leave faults to the user's next one.
  if (has_had_suspects_) {
    const std::lock_guard lock(mutex_);
    notices_.throw_due(data, wait);
  }
  backend_.fault_log().throw_pending();
}

}  // namespace giz::core
