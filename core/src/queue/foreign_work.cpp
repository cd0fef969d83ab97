// Work that another library queues on our streams.
#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/recording/tape.hpp"
#include "core/src/tuning/undo_log.hpp"

namespace giz {
namespace {

/// Comes both before the work, to wait for others, and after it, so that they wait for all of it.
void note_foreign_work(core::Device& device, std::span<const core::Access> accesses) {
  bool is_due = false;
  {
    core::Turn turn(device.queues);
    turn.touch(accesses);
    if (!device.thread_mode().is_trial) device.faults.spread(turn, nullptr, accesses);
    is_due = turn.add_launches(1);
  }
  if (is_due) device.queues.mark_and_relieve();
}

core::CapturedWork capture_work(core::Device& device, detail::Callback<void(std::uint64_t)> work) {
  plugin::Capture* begun = nullptr;
  device.backend.check(device.backend.extensions().streams->begin_capture(begun));
  const core::Owned<plugin::Capture> capture(begun);
  work(capture->stream());
  plugin::Recording* captured = nullptr;
  device.backend.check(capture->finish(captured));
  return {captured, [&queues = device.queues](plugin::Recording* unused) {
            queues.retire({queues.positions()}, [unused] { unused->destroy(); });
          }};
}

}  // namespace

void Gpu::run_foreign_work(List<Buffer> outputs, List<Buffer> inputs,
                           detail::Callback<void(std::uint64_t)> work) const {
  core::Device& device = detail::Handles::usable(*this, "run_foreign");
  if (device.backend.extensions().streams == nullptr)
    throw_unavailable("run_foreign: {} has no streams that other libraries share", kind());
  std::vector<Buffer> buffers;
  std::vector<core::Access> accesses;
  for (const bool writes : {true, false}) {
    for (std::int64_t position = 0; const Buffer& buffer : writes ? outputs : inputs) {
      const core::Argument argument = {"run_foreign", writes ? "outputs" : "inputs", position++};
      const core::Range range = detail::Handles::place(device, buffer, argument).range();
      accesses.push_back({&detail::Handles::block(buffer), range, writes});
      buffers.push_back(buffer);
    }
  }
  if (device.modes.dry) return;
  const std::shared_ptr<core::Device> open = device_;  // `work` may drop this very handle.
  const core::ThreadMode mode = device.thread_mode();
  if (mode.tape != nullptr) return mode.tape->add(capture_work(device, work), accesses, buffers);
  refuse_while_recording_elsewhere(device, "run_foreign");
  if (mode.undo_log != nullptr) mode.undo_log->before_writes(accesses, buffers);
  note_foreign_work(device, accesses);
  try {
    work(device.queues.current().driver_handle);
  } catch (...) {
    note_foreign_work(device, accesses);
    throw;
  }
  note_foreign_work(device, accesses);
}

void library::note_foreign_use(const Buffer& buffer, bool writes) {
  core::Block& block = detail::Handles::block(buffer);
  core::Device& device = detail::Handles::unrecorded(detail::Handles::gpu(block.device->shared_from_this()), "DLPack");
  const core::Access access = {&block, detail::Handles::place(buffer).range(), writes};
  {
    core::Turn turn(device.queues);
    device.copies_ahead.await_writers(turn, access.range);
  }
  note_foreign_work(device, {&access, 1});
}

void library::count_host_sharers(const Buffer& buffer, int change) {
  detail::Handles::block(buffer).host_sharers += change;
}

void library::make_read_only(const Buffer& buffer) { detail::Handles::block(buffer).is_read_only = true; }
bool library::is_read_only(const Buffer& buffer) { return detail::Handles::block(buffer).is_read_only; }

}  // namespace giz
