#include "core/src/recording/handle_watch.hpp"

#include <algorithm>

#include "core/src/library.hpp"

namespace giz {
namespace {

constinit thread_local core::HandleWatch* innermost_watch = nullptr;

}  // namespace

std::atomic<int> detail::open_watches = 0;

void detail::tell_watches(HandleEvent event, const void* content, const HandleKind& kind) noexcept {
  bool is_paused = false;
  for (core::HandleWatch* watch = innermost_watch; watch != nullptr; watch = watch->outer_) {
    is_paused = is_paused || watch->pauses_ > 0;
    try {
      if (!is_paused) {
        watch->note(event, content, kind);
      } else if (const auto known = watch->handles_.find(content);
                 known != watch->handles_.end() && event != HandleEvent::read) {
        known->second.state = core::HandleWatch::Handle::State::emptied;  // It is no longer the work's to answer for.
      }
    } catch (const std::bad_alloc&) {
      watch->is_complete_ = false;
    }
  }
}

namespace core {

HandleWatch::Pause::Pause() : paused_(innermost_watch) {
  if (paused_ != nullptr) ++paused_->pauses_;
}

HandleWatch::Pause::~Pause() {
  if (paused_ != nullptr) --paused_->pauses_;
}

HandleWatch::HandleWatch() : outer_(std::exchange(innermost_watch, this)) { ++detail::open_watches; }

HandleWatch::~HandleWatch() {
  innermost_watch = outer_;
  --detail::open_watches;
}

void HandleWatch::note(detail::HandleEvent event, const void* content, const detail::HandleKind& kind) {
  using enum detail::HandleEvent;
  const auto [entry, is_first_sight] = handles_.try_emplace(content);
  Handle& handle = entry->second;
  if (event == read) {
    if (is_first_sight && !kind.is_empty(content)) handle = {&kind, kind.copy(content)};
  } else if (event == assigned) {
    if (!handle.original) return;
    handle.state = kind.is_empty(content)                      ? Handle::State::emptied
                   : kind.same(content, handle.original.get()) ? Handle::State::intact
                                                               : Handle::State::rebound;
  } else {
    if (handle.original) destroyed_.push_back(std::exchange(handle, {}));
    if (event == destroyed) handles_.erase(entry);
  }
}

void HandleWatch::require_complete() const {
  if (!is_complete_) throw std::bad_alloc();
}

bool HandleWatch::undo_rebinding() {
  require_complete();
  std::vector<const void*> rebound;
  for (const auto& [content, handle] : handles_)
    if (handle.state == Handle::State::rebound) rebound.push_back(content);
  for (const void* const content : rebound) {
    const auto entry = handles_.find(content);
    if (entry == handles_.end()) continue;
    const Handle handle = entry->second;
    handle.kind->assign(const_cast<void*>(content), handle.original.get());  // It was assigned to, so it is not const.
    detail::tell_watches(detail::HandleEvent::assigned, content, *handle.kind);
  }
  return !rebound.empty();
}

bool HandleWatch::has_lost_handle() const {
  require_complete();
  return std::ranges::any_of(destroyed_, [](const Handle& handle) { return handle.state != Handle::State::emptied; });
}

bool HandleWatch::has_read(const void* content) const {
  const auto known = handles_.find(content);
  return known != handles_.end() && known->second.original;
}

}  // namespace core

bool library::was_read(const void* content) { return innermost_watch != nullptr && innermost_watch->has_read(content); }

}  // namespace giz
