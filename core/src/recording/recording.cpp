// Recording, and Gpu's methods for it.
#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/recording/handle_watch.hpp"
#include "core/src/recording/tape.hpp"

namespace giz {

using detail::Handles;

/// What the copies of a Recording share. A replay that is under way keeps the tape through a release.
class core::RecordingState {
 public:
  RecordingState(std::shared_ptr<Device> device, std::shared_ptr<Tape> tape)
      : device_(std::move(device)), tape_(std::move(tape)) {}

  [[nodiscard]] const Device& device() const { return *device_; }
  /// Both are null after a release.
  [[nodiscard]] std::shared_ptr<Tape> tape() const {
    const std::lock_guard lock(mutex_);
    return tape_;
  }
  [[nodiscard]] std::shared_ptr<Tape> take_tape() {
    const std::lock_guard lock(mutex_);
    return std::move(tape_);
  }

 private:
  std::shared_ptr<Device> device_;
  mutable std::mutex mutex_;
  std::shared_ptr<Tape> tape_;
};

namespace {

core::RecordingState& state_of(const core::Device& device, const Recording& recording, std::string_view operation) {
  const core::Argument argument = {operation, "recording"};
  core::RecordingState* const state = Handles::state(recording);
  if (state == nullptr) argument.refuse_empty();
  Handles::require_same(state->device(), device, argument);
  return *state;
}

void fill(core::Device& device, core::Tape& tape, detail::Callback<void()> work) {
  core::ThreadMode recording = device.thread_mode();
  recording.tape = &tape;
  const core::ModeScope scope(device.backend, recording);
  core::HandleWatch watch;
  work();
  if (watch.undo_rebinding() || (watch.has_lost_handle() && tape.has_survivors()))
    throw_usage(
        "record: the work uses an Array or Buffer from outside and then replaces it, as `p = p + 1` does, but each "
        "replay would start from the old one. Write in place, as with `p.assign(p + 1)`, or use a new handle inside.");
}

}  // namespace

Recording::operator bool() const { return state_ && state_->tape(); }

Recording Gpu::record_work(detail::Callback<void()> work) const {
  core::Device& device = Handles::unrecorded(*this, "record");
  if (device.launcher.is_profiling()) throw_usage("record cannot be called while profiling. Call profile() first.");
  const bool is_captured = device.queues.is_captured(device.queues.current());
  const std::shared_ptr<core::Device> open = device_;  // `work` may drop this very handle.
  auto tape = std::make_shared<core::Tape>(open);
  try {
    {
      // A captured stream takes only the finished graph, so uploads and trials go to the device's own queue.
      std::optional<core::Choosing> beside;
      if (is_captured) beside.emplace(device.queues.own());
      fill(device, *tape, work);
      tape->finish();
    }
    tape->play();
  } catch (...) {
    tape->abandon();
    throw;
  }
  return Handles::handle<Recording>(std::make_shared<core::RecordingState>(open, std::move(tape)));
}

void Gpu::replay(const Recording& recording) const {
  const std::shared_ptr<core::Tape> tape = state_of(Handles::unrecorded(*this, "replay"), recording, "replay").tape();
  if (!tape) core::Argument{"replay", "recording"}.refuse("has been released");
  tape->play();
}

void Gpu::release(const Recording& recording) const {
  static_cast<void>(state_of(Handles::device(*this, "release"), recording, "release").take_tape());
}

}  // namespace giz
