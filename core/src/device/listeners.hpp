// Callbacks that stay registered for as long as a token lives.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace giz::core {

template <class... Args>
class Listeners {
 public:
  using Listener = std::function<void(Args...)>;

  [[nodiscard]] std::shared_ptr<void> add(Listener listener) {
    auto token = std::make_shared<Listener>(std::move(listener));
    const std::lock_guard lock(mutex_);
    std::erase_if(listeners_, [](const auto& earlier) { return earlier.expired(); });
    listeners_.push_back(token);
    return token;
  }

  /// Calls them in the order added, under no lock. False if there is none.
  bool notify(Args... arguments) const {
    std::unique_lock lock(mutex_);
    const std::vector<std::weak_ptr<Listener>> listeners = listeners_;
    lock.unlock();
    bool is_heard = false;
    for (const auto& weak : listeners) {
      if (const std::shared_ptr<Listener> listener = weak.lock()) {
        (*listener)(arguments...);
        is_heard = true;
      }
    }
    return is_heard;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<Listener>> listeners_;
};

}  // namespace giz::core
