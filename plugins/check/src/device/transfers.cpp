#include "plugins/check/src/device/transfers.hpp"

#include <algorithm>
#include <utility>

namespace giz::check {
namespace {

using plugin::Status;

class CheckFence final : public plugin::Fence {
 public:
  CheckFence(DeviceState& state, Uploads uploads, QueueClock clock)
      : state_(state), uploads_(std::move(uploads)), clock_(std::move(clock)) {}

  [[nodiscard]] const Uploads& uploads() const { return uploads_; }
  [[nodiscard]] const QueueClock& clock() const { return clock_; }
  void reach() {
    for (const std::shared_ptr<Upload>& upload : std::exchange(uploads_, {})) upload->awaited = true;
    drop_awaited(state_.uploads);
  }

  /// A glance must finish neither a copy nor another queue's work, or a missing wait would go unseen. Only a caller
  /// that keeps asking waits.
  Status poll(bool& reached) noexcept override {
    return state_.locked([&] {
      const bool is_a_wait = ++polls_ >= polls_that_make_a_wait;
      if (is_a_wait) reach();
      drop_awaited(uploads_);
      reached = uploads_.empty() && (is_a_wait || !state_.has_several_queues || state_.order.host.covers(clock_));
      if (reached) state_.order.host.join(clock_);
    });
  }
  Status wait() noexcept override {
    return state_.locked([&] {
      reach();
      state_.order.host.join(clock_);
    });
  }
  void destroy() noexcept override { delete this; }

 private:
  static constexpr std::int64_t polls_that_make_a_wait = 1000;

  DeviceState& state_;
  Uploads uploads_;
  QueueClock clock_;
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

/// A copy has no owner, so its race goes to whoever waits next.
Status unless_racing(Status status, const std::optional<std::string>& race) {
  return status.ok() && race ? plugin::fail(plugin::FailureKind::fault, *race) : status;
}

}  // namespace

Status Queue::upload(const plugin::Region& to, const std::byte* from) noexcept {
  std::optional<std::string> race;
  const Status status = state_.locked([&] {
    const std::span<std::byte> target = HostBuffer::bytes_of(to);
    std::copy_n(from, target.size(), target.data());
    state_.memory.mark(target, true);
    if (role_ != Role::side) {
      Footprint footprint;
      footprint.writes.add(AddressRange::of(target));
      race = state_.order.add_work(number_, "an upload", footprint);
      return;
    }
    uploads_.push_back(std::make_shared<Upload>(Upload{AddressRange::of(target)}));
    state_.uploads.push_back(uploads_.back());
  });
  return unless_racing(status, race);
}

Status Queue::download(const plugin::Region& from, std::byte* to) noexcept {
  std::optional<std::string> race;
  const Status status = state_.locked([&] {
    std::ranges::copy(HostBuffer::bytes_of(from), to);
    Footprint footprint;
    footprint.reads.add(AddressRange::of(HostBuffer::bytes_of(from)));
    race = state_.order.add_work(number_, "a download", footprint);
  });
  return unless_racing(status, race);
}

Status Queue::wait_for(plugin::Fence& fence) noexcept {
  return state_.locked([&] {
    auto& awaited = static_cast<CheckFence&>(fence);
    state_.order.clock_of(number_).join(awaited.clock());
    if (role_ != Role::side) return awaited.reach();
    for (const std::shared_ptr<Upload>& upload : awaited.uploads())
      if (std::ranges::count(uploads_, upload) == 0) uploads_.push_back(upload);
  });
}

Status Queue::signal(plugin::Fence*& fence) noexcept {
  return state_.locked([&] {
    drop_awaited(uploads_);
    fence = std::make_unique<CheckFence>(state_, uploads_, state_.order.clock_of(number_)).release();
  });
}

void Queue::destroy() noexcept {
  if (role_ == Role::own) return;
  const std::unique_ptr<Queue> self(this);
  const std::scoped_lock lock(state_.mutex);
  state_.order.remove_queue(number_);
}

Status CheckTransfers::allocate_pinned(std::int64_t bytes, plugin::PinnedMemory*& memory) noexcept {
  return state_.locked([&] { memory = std::make_unique<HostPinnedMemory>(state_, bytes).release(); });
}

Status CheckTransfers::create_queue(plugin::CopyQueue*& queue) noexcept {
  return state_.locked([&] { queue = std::make_unique<Queue>(state_, Queue::Role::side).release(); });
}

}  // namespace giz::check
