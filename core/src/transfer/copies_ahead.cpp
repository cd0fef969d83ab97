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

Ticket CopiesAhead::start(Block& block, const Place& to, const std::byte* from) {
  const std::lock_guard lock(side_mutex_);
  if (!side_queue_) {
    plugin::CopyQueue* created = nullptr;
    backend_.check(backend_.extensions().transfers->create_queue(created));
    side_queue_.reset(created);
  }
  Turn(queues_).touch(block, true);
  Stream& stream = queues_.current();
  if (const std::shared_ptr<plugin::Fence> work = stream.timeline.fence(queues_.mark(stream).ticket))
    backend_.check(side_queue_->wait_for(*work));
  backend_.check(side_queue_->upload(to.region, from));

  try {
    Owned<plugin::Fence> done = signal(backend_, *side_queue_);
    const Turn turn(queues_, ModeScope::current(backend_));
    const Ticket ticket = queues_.copies().add(std::move(done));
    while (!running_.empty() && queues_.copies().known_reached(running_.front().ticket)) running_.pop_front();
    running_.push_back({ticket, to.range()});
    return ticket;
  } catch (const GpuError&) {
    see_out(backend_, *side_queue_);
    throw;
  }
}

void CopiesAhead::await_writers(Turn& turn, const Range& range) {
  const auto last =
      std::find_if(running_.rbegin(), running_.rend(), [&](const Copy& copy) { return copy.target.overlaps(range); });
  if (last != running_.rend()) turn.await_copy(last->ticket);
}

}  // namespace giz::core
