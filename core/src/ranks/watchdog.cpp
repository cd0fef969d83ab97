#include "core/src/ranks/watchdog.hpp"

#include "codegen/src/support/text.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {

Watchdog::Watchdog(Backend& backend, Queues& queues, plugin::Communicator& communicator, std::int64_t timeout)
    : backend_(backend), queues_(queues), communicator_(communicator), timeout_(timeout), thread_([this] {
        watch();
      }) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  closed_.notify_one();
  thread_.join();
}

void Watchdog::watch() {
  constexpr std::chrono::milliseconds period(100);
  for (std::unique_lock lock(mutex_); !backend_.is_lost();) {
    const bool is_closed = closed_.wait_for(lock, period, [&] { return is_closed_; });
    if (backend_.is_abandoned() || (is_closed && !backend_.is_lost())) return;
    try {
      if (const std::optional<std::string> failure = look())
        backend_.check(plugin::fail(plugin::FailureKind::lost, *failure));
    } catch (const std::exception& error) {
      log_debug("watching a group: {}", error.what());
    }
  }
  communicator_.abort();
}

std::optional<std::string> Watchdog::look() {
  if (const plugin::Status status = communicator_.poll(); !status.ok())
    return std::string(text_of(status.failure->message));
  const std::int64_t now = monotonic_nanoseconds(), waiting_since = waiting_since_;
  if (queues_.seems_reached(watched_)) {
    const std::lock_guard lock(latest_mutex_);
    watched_ = latest_;
    watched_since_ = now;
  }
  if (now - watched_since_ <= timeout_ && (waiting_since == 0 || now - waiting_since <= timeout_)) return std::nullopt;
  return formatted("the other ranks have not answered within {} s. One has died, or makes other calls",
                   1e-9 * static_cast<double>(timeout_));
}

}  // namespace giz::core
