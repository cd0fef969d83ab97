// Copies from one device straight to another.
#include "core/src/memory/buffers.hpp"
#include "core/src/transfer/copies.hpp"

namespace giz {
namespace {

/// Makes the turn's queue wait for all that the thread has queued on another device.
class PeerFence {
 public:
  explicit PeerFence(core::Device& peer) {
    core::Stream& stream = peer.queues.current();
    fence_ = stream.timeline.fence(peer.queues.mark(stream).ticket);
  }
  void await(core::Device& device, core::Turn& turn) const {
    if (fence_) device.backend.check(turn.queue().wait_for(*fence_));
  }

 private:
  std::shared_ptr<plugin::Fence> fence_;
};

}  // namespace

Buffer library::copy_from_peer(const Gpu& gpu, const Buffer& from) {
  using detail::Handles;
  core::Block& block = Handles::block(from, {"on", "x"});
  core::Device &target = Handles::unrecorded(gpu, "on"), &source = *block.device;
  plugin::Peers* const peers = target.backend.extensions().peers;
  if (peers == nullptr || source.request.plugin != target.request.plugin || from.bytes() == 0) return {};
  const core::Place place =
      Handles::place(Handles::unrecorded(Handles::gpu(source.shared_from_this()), "on"), from, {"on", "x"});
  // A fault cannot follow its data to another device, so it is thrown here, as by a download.
  if (const std::shared_ptr<core::Suspect> suspect = source.faults.suspect_of(block))
    source.faults.throw_pending(suspect.get(), core::Faults::Wait::download);

  Buffer copy = make_buffer(target, from.bytes(), core::Purpose::result);
  {
    core::Turn turn(source.queues);
    order_copy(source, turn, block, place, false);
  }
  {
    const PeerFence written(source);
    core::Turn turn(target.queues);
    turn.touch(Handles::block(copy), true);
    written.await(target, turn);
    target.backend.check(peers->copy(Handles::place(copy).region, source.backend.device(), place.region));
  }
  // The source's pool knows only its own queues, so one of them stands for the copy.
  try {
    const PeerFence copied(target);
    core::Turn turn(source.queues);
    copied.await(source, turn);
    turn.touch(block, false);
  } catch (const GpuError&) {
    target.queues.try_to_drain();
    throw;
  }
  source.queues.relieve();
  target.queues.relieve();
  return copy;
}

}  // namespace giz
