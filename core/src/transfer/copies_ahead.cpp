#include "core/src/transfer/copies_ahead.hpp"

#include <algorithm>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

Owned<plugin::Fence> signal(Backend& backend, plugin::CopyQueue& queue) {
  plugin::Fence* fence = nullptr;
  backend.check(queue.signal(fence));
  if (fence == nullptr) throw GpuError::from_driver(backend.kind() + ": the plugin gave no fence", "signal", 0);
  return Owned<plugin::Fence>(fence);
}

/// Waits for a copy that has no ticket, and whose ends may so be freed at any time. If that fails too the device is
/// lost, since the copy could land in the memory's next owner.
void see_out(Backend& backend, plugin::CopyQueue& queue) {
  backend.refuse_if_lost();
  try {
    backend.check(signal(backend, queue)->wait());
  } catch (const GpuError& error) {
    backend.check(plugin::fail(plugin::FailureKind::lost, formatted("a copy cannot be waited for: {}", error.what()),
                               error.call(), error.code()));
  }
}

}  // namespace

Ticket CopiesAhead::start(const Place& to, const std::byte* from) {
  const std::lock_guard lock(side_mutex_);
  if (!side_queue_) {
    plugin::CopyQueue* created = nullptr;
    backend_.check(backend_.extensions().transfers->create_queue(created));
    side_queue_.reset(created);
  }
  static_cast<void>(Turn(queue_));  // The caller may have queued work of its own on the stream.
  if (const std::shared_ptr<plugin::Fence> work = queue_.work().fence(queue_.mark()))
    backend_.check(side_queue_->wait_for(*work));
  backend_.check(side_queue_->upload(to.region, from));

  try {
    Owned<plugin::Fence> done = signal(backend_, *side_queue_);
    const Turn turn(queue_, ModeScope::current(backend_));
    const Ticket ticket = queue_.copies().add(std::move(done));
    while (!unawaited_.empty() && queue_.copies().known_reached(unawaited_.front().ticket)) unawaited_.pop_front();
    unawaited_.push_back({ticket, to.range()});
    return ticket;
  } catch (const GpuError&) {
    see_out(backend_, *side_queue_);
    throw;
  }
}

void CopiesAhead::await(Turn&, Ticket copy) {
  if (copy <= awaited_) return;
  if (const std::shared_ptr<plugin::Fence> fence = queue_.copies().fence(copy))
    backend_.check(backend_.extensions().transfers->main_queue().wait_for(*fence));
  awaited_ = copy;
  while (!unawaited_.empty() && unawaited_.front().ticket <= copy) unawaited_.pop_front();
}

void CopiesAhead::await_writers(Turn& turn, const Range& range) {
  const auto last = std::find_if(unawaited_.rbegin(), unawaited_.rend(),
                                 [&](const Copy& copy) { return copy.target.overlaps(range); });
  if (last != unawaited_.rend()) await(turn, last->ticket);
}

}  // namespace giz::core
