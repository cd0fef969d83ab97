// Pinned, and the copies that use it or run while the host goes on.
#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/transfer/copies.hpp"

namespace giz {

using core::Argument;
using core::Device;
using core::Turn;
using detail::Handles;

core::PinnedState::PinnedState(std::shared_ptr<Device> owner, std::int64_t size)
    : device(std::move(owner)), bytes(size), memory(size > 0 ? allocate_pinned(device->backend, size) : nullptr) {}

// Kernels may be using it too, through its address.
core::PinnedState::~PinnedState() {
  if (memory)
    device->queues.retire({device->queues.positions(), last_copy}, [freed = memory.release()] { freed->destroy(); });
}

namespace {

const core::PinnedState& state_of(const std::shared_ptr<core::PinnedState>& state, std::string_view operation) {
  if (!state) Argument{operation, "pinned"}.refuse_empty();
  return *state;
}

/// The status words land after the data, so that a download with no fault need not wait for later work.
class QueuedDownload final : public library::Download {
 public:
  QueuedDownload(Device& device, const core::Place& from) : device_(device.shared_from_this()), bytes_(from.bytes()) {}
  ~QueuedDownload() override {
    if (!landing_.memory) return;
    device_->queues.retire({.work = landed_.ticket > 0 ? core::Points{landed_} : device_->queues.positions()},
                           [staging = &device_->staging, memory = landing_.memory.release(), bytes = landing_.bytes] {
                             staging->give_back({core::Owned<plugin::PinnedMemory>(memory), bytes});
                           });
  }

  void start(const core::Place& from, core::Block& block) {
    landing_ = device_->staging.take_landing(bytes_ + core::Faults::word_count * core::Faults::word_bytes);
    suspect_ = device_->faults.suspect_of(block);
    const core::Backend::Extensions& extensions = device_->backend.extensions();
    if (extensions.transfers == nullptr && extensions.downloads == nullptr) {
      read(*device_, block, from, landing_.memory->data());
    } else {
      Turn turn(device_->queues);
      order_copy(*device_, turn, block, from, false);
      const auto download = [&](const plugin::Region& region, std::int64_t at) {
        std::byte* const to = landing_.memory->data() + at;
        device_->backend.check(extensions.transfers != nullptr ? turn.queue().download(region, to)
                                                               : extensions.downloads->start_read(region, to));
      };
      if (bytes_ > 0) download(from.region, 0);
      if (const std::optional<plugin::Region> words = device_->faults.unread_words(turn)) {
        if (words->bytes > 0) download(*words, bytes_);
        status_bytes_ = words->bytes;
      }
    }
    landed_ = device_->queues.mark(device_->queues.current());
    ++device_->counters.downloads;
    device_->queues.relieve();
  }

  [[nodiscard]] bool ready() const override { return usable("ready").queues.reached(landed_); }

  [[nodiscard]] std::vector<std::byte> get() const override {
    Device& device = usable("get");
    refuse_while_recording(device, "get");
    device.queues.wait(landed_);
    const std::byte *const data = landing_.memory->data(), *const words = data + bytes_;
    if (status_bytes_ && std::count(words, words + *status_bytes_, std::byte{0}) == *status_bytes_) {
      device.faults.throw_known(suspect_.get(), core::Faults::Wait::download);
    } else {
      device.faults.throw_pending(suspect_.get(), core::Faults::Wait::download);
    }
    return {data, words};
  }

 private:
  [[nodiscard]] Device& usable(std::string_view operation) const {
    return Handles::usable(Handles::gpu(device_), operation);
  }

  std::shared_ptr<Device> device_;
  std::int64_t bytes_;
  /// Nothing if the words cannot tell.
  std::optional<std::int64_t> status_bytes_;
  std::shared_ptr<core::Suspect> suspect_;
  core::Staging::Landing landing_;
  core::Point landed_;
};

}  // namespace

std::int64_t Pinned::bytes() const { return state_of(state_, "bytes").bytes; }

std::span<std::byte> Pinned::data() const {
  const core::PinnedState& state = state_of(state_, "data");
  return {state.memory ? state.memory->data() : nullptr, static_cast<std::size_t>(state.bytes)};
}

std::uint64_t Pinned::address() const {
  const core::PinnedState& state = state_of(state_, "address");
  const core::Backend& backend = state.device->backend;
  if (backend.is_gpu() && backend.extensions().transfers == nullptr)
    throw_unavailable("address: the kernels of {} cannot reach host memory", backend.kind());
  return state.memory ? state.memory->address() : 0;
}

void Pinned::wait() const {
  const core::PinnedState& state = state_of(state_, "wait");
  Handles::unrecorded(Handles::gpu(state.device), "Pinned::wait").queues.copies().wait(state.last_copy);
}

Pinned Gpu::pinned(std::int64_t size) const {
  Device& device = Handles::usable(*this, "pinned");
  Argument{"pinned", "size"}.require_not_negative(size);
  device.queues.relieve();
  return Handles::handle<Pinned>(std::make_shared<core::PinnedState>(device_, size));
}

void Gpu::read_into(const Buffer& buffer, const Pinned& pinned, std::int64_t at) const {
  Device& device = Handles::unrecorded(*this, "read_into");
  const core::Place from = Handles::place(device, buffer, {"read_into", "buffer"});
  const core::PinnedState& to = Handles::state(device, pinned, "read_into");
  Argument{"read_into", "pinned"}.require_within(at, from.bytes(), to.bytes, "bytes");
  if (device.backend.extensions().transfers == nullptr || from.bytes() == 0) {
    read(device, Handles::block(buffer), from, pinned.data().data() + at);
  } else {
    {
      Turn turn(device.queues);
      turn.await_copy(to.last_copy);
      order_copy(device, turn, Handles::block(buffer), from, false);
      device.backend.check(turn.queue().download(from.region, to.memory->data() + at));
    }
    device.queues.finish();
  }
  end_download(device, buffer);
}

void Gpu::copy_ahead(const Buffer& target, const Pinned& pinned, std::int64_t at) const {
  Device& device = Handles::unrecorded(*this, "copy_ahead");
  const core::Place to = Handles::place(device, target, {"copy_ahead", "target"});
  core::PinnedState& from = Handles::state(device, pinned, "copy_ahead");
  Argument{"copy_ahead", "pinned"}.require_within(at, to.bytes(), from.bytes, "bytes");
  if (to.bytes() == 0) return;
  begin_write(device, target);
  if (device.backend.extensions().transfers == nullptr)
    return core::write(device, Handles::block(target), to, from.memory->data() + at);
  const core::Ticket copy = device.copies_ahead.start(Handles::block(target), to, from.memory->data() + at);
  core::raise_to(from.last_copy, copy);
  core::raise_to(Handles::block(target).last_copy, copy);
  device.queues.relieve();
}

void Gpu::await_copies() const {
  Device& device = Handles::unrecorded(*this, "await_copies");
  Turn turn(device.queues);
  device.copies_ahead.await_all(turn);
}

std::shared_ptr<const library::Download> library::start_download(const Gpu& gpu, const Buffer& buffer) {
  Device& device = Handles::unrecorded(gpu, "download");
  const core::Place from = Handles::place(device, buffer, {"download", "buffer"});
  auto download = std::make_shared<QueuedDownload>(device, from);
  download->start(from, Handles::block(buffer));
  return download;
}

}  // namespace giz
