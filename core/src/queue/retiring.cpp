// What must outlast the work that uses it.
#include "core/src/queue/queues.hpp"
#include "core/src/recording/handle_watch.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {

bool Queues::has_passed(const LastUse& last_use) noexcept {
  try {
    if (backend_.is_lost()) return true;
    for (const Point point : last_use.work) ensure_fence(point);
    return std::ranges::all_of(last_use.work, [&](Point point) { return reached(point); }) &&
           copies_.reached(last_use.copy);
  } catch (const std::exception&) {
    return backend_.is_lost();  // Else the next reap asks again.
  }
}

void Queues::run(const std::function<void()>& finish) const noexcept {
  const ModeScope outside_any_recording(backend_, {});
  const HandleWatch::Pause not_the_works;
  try {
    finish();
  } catch (const std::exception& error) {
    warn("an on_drop callback threw: {}", error.what());
    // A wait in the callback may have taken a kernel's fault, which must still reach the program.
    const auto* const ours = dynamic_cast<const GpuError*>(&error);
    if (ours != nullptr && ours->kind() == GpuError::Kind::fault) backend_.fault_log().add(this_thread(), error.what());
  } catch (...) {
    warn("an on_drop callback threw");
  }
}

void Queues::retire(LastUse last_use, std::function<void()> finish) noexcept {
  if (backend_.is_inherited()) return;  // A thread that stayed in the parent may hold the lock.
  if (backend_.is_abandoned()) {
    const std::lock_guard lock(retirees_mutex_);
    left_at_exit_.push_back(std::move(finish));
    return;
  }
  reap();
  if (has_passed(last_use)) return run(finish);
  const std::lock_guard lock(retirees_mutex_);
  retirees_.push_back({std::move(last_use), std::move(finish)});
  has_retirees_ = true;
}

void Queues::reap() noexcept {
  if (has_kept_) reap_kept();
  while (has_retirees_) {
    std::unique_lock lock(retirees_mutex_);
    if (retirees_.empty() || !has_passed(retirees_.front().last_use)) return;
    const std::function<void()> finish = std::move(retirees_.front().finish);
    retirees_.pop_front();
    has_retirees_ = !retirees_.empty();
    lock.unlock();
    run(finish);
  }
}

bool Queues::reap_oldest() {
  std::unique_lock lock(retirees_mutex_);
  if (retirees_.empty()) return false;
  const LastUse last_use = retirees_.front().last_use;
  lock.unlock();
  wait(last_use.work);
  copies_.wait(last_use.copy);
  reap();
  return true;
}

void Queues::reap_all() {
  if (has_retirees_) {
    wait(positions());
    copies_.wait(copies_.last());
  }
  reap();
}

void Queues::keep_until(Owned<plugin::Fence> fence, std::shared_ptr<void> kept) {
  const std::lock_guard lock(retirees_mutex_);
  kept_.push_back({std::move(kept), std::move(fence)});
  has_kept_ = true;
}

void Queues::reap_kept() noexcept {
  std::vector<Kept> ended;  // They go after the lock.
  const std::lock_guard lock(retirees_mutex_);
  const auto first = std::partition(kept_.begin(), kept_.end(), [](const Kept& kept) {
    bool is_reached = false;
    return !kept.until->poll(is_reached).ok() || !is_reached;
  });
  ended.assign(std::move_iterator(first), std::move_iterator(kept_.end()));
  kept_.erase(first, kept_.end());
  has_kept_ = !kept_.empty();
}

}  // namespace giz::core
