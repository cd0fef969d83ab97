#include "plugins/check/src/device/transfers.hpp"

#include <algorithm>
#include <utility>

namespace giz::check {
namespace {

using plugin::Status;

class UploadFence final : public plugin::Fence {
 public:
  UploadFence(DeviceState& state, Uploads uploads) : state_(state), uploads_(std::move(uploads)) {}

  [[nodiscard]] const Uploads& uploads() const { return uploads_; }
  void reach() {
    for (const std::shared_ptr<Upload>& upload : std::exchange(uploads_, {})) upload->awaited = true;
    drop_awaited(state_.uploads);
  }

  /// A glance must not finish a copy, or a missing await_copies would go unseen. Only a caller that keeps asking waits.
  Status poll(bool& reached) noexcept override {
    return state_.locked([&] {
      if (++polls_ == polls_that_make_a_wait) reach();
      drop_awaited(uploads_);
      reached = uploads_.empty();
    });
  }
  Status wait() noexcept override {
    return state_.locked([&] { reach(); });
  }
  void destroy() noexcept override { delete this; }

 private:
  static constexpr std::int64_t polls_that_make_a_wait = 1000;

  DeviceState& state_;
  Uploads uploads_;
  std::int64_t polls_ = 0;
};

/// The host fills it unseen, so all of it counts as written.
class HostPinnedMemory final : public plugin::PinnedMemory {
 public:
  HostPinnedMemory(DeviceState& state, std::int64_t bytes) : state_(state), memory_(state.memory.allocate(bytes)) {
    state.memory.mark(memory_, true);
  }

  [[nodiscard]] std::byte* data() const noexcept override { return memory_.data(); }
  [[nodiscard]] std::uint64_t address() const noexcept override { return AddressRange::of(memory_).begin; }
  void destroy() noexcept override {
    const std::unique_ptr<HostPinnedMemory> self(this);
    const std::scoped_lock lock(state_.mutex);
    state_.memory.free(memory_);
  }

 private:
  DeviceState& state_;
  std::span<std::byte> memory_;
};

}  // namespace

Status Queue::upload(const plugin::Region& to, const std::byte* from) noexcept {
  return state_.locked([&] {
    const std::span<std::byte> target = HostBuffer::bytes_of(to);
    std::copy_n(from, target.size(), target.data());
    state_.memory.mark(target, true);
    if (role_ == Role::main) return;
    uploads_.push_back(std::make_shared<Upload>(Upload{AddressRange::of(target)}));
    state_.uploads.push_back(uploads_.back());
  });
}

Status Queue::download(const plugin::Region& from, std::byte* to) noexcept {
  return state_.locked([&] { std::ranges::copy(HostBuffer::bytes_of(from), to); });
}

Status Queue::wait_for(plugin::Fence& fence) noexcept {
  return state_.locked([&] {
    auto& awaited = static_cast<UploadFence&>(fence);
    if (role_ == Role::main) return awaited.reach();
    for (const std::shared_ptr<Upload>& upload : awaited.uploads())
      if (std::ranges::count(uploads_, upload) == 0) uploads_.push_back(upload);
  });
}

Status Queue::signal(plugin::Fence*& fence) noexcept {
  return state_.locked([&] {
    drop_awaited(uploads_);
    fence = std::make_unique<UploadFence>(state_, uploads_).release();
  });
}

void Queue::destroy() noexcept {
  if (role_ == Role::side) delete this;
}

Status CheckTransfers::allocate_pinned(std::int64_t bytes, plugin::PinnedMemory*& memory) noexcept {
  return state_.locked([&] { memory = std::make_unique<HostPinnedMemory>(state_, bytes).release(); });
}

Status CheckTransfers::create_queue(plugin::CopyQueue*& queue) noexcept {
  return state_.locked([&] { queue = std::make_unique<Queue>(state_, Queue::Role::side).release(); });
}

}  // namespace giz::check
