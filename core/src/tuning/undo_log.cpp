#include "core/src/tuning/undo_log.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "core/src/kernels/builtin.hpp"
#include "core/src/memory/buffers.hpp"
#include "core/src/recording/handle_watch.hpp"

namespace giz::core {

void UndoLog::preserve(List<Buffer> buffers) {
  takes_hidden_writes_ = !buffers.empty();
  for (const Buffer& buffer : buffers) before_write(buffer);
}

void UndoLog::before_write(const Buffer& buffer) {
  const HandleWatch::Pause not_the_works;
  if (buffer.bytes() == 0 || made_.contains(&detail::Handles::block(buffer))) return;
  const Range range = detail::Handles::place(buffer).range();
  if (const auto next = ranges_.upper_bound(range.begin);
      next != ranges_.begin() && std::prev(next)->second >= range.end)
    return;
  // The tuner's own kernels are not timed, and may copy memory that nothing has written.
  const ModeScope own_work(device_.backend, {.is_trial = true});
  needs_room_ = true;
  Saved saved = {buffer, make_buffer(device_, buffer.bytes(), Purpose::scratch)};
  copy(saved.copy, buffer, buffer);
  saved_.push_back(std::move(saved));
  ranges_[range.begin] = range.end;
}

void UndoLog::before_writes(std::span<const Access> accesses, List<Buffer> buffers) {
  for (std::size_t at = 0; at < accesses.size(); ++at)
    if (accesses[at].writes) before_write(buffers[at]);
}

void UndoLog::before_hidden_writes() const {
  if (!takes_hidden_writes_)
    throw_usage(
        "tune: the work calls launch, whose buffers cannot be seen and put back. List those that it writes in "
        "`preserve`, or use run.");
}

void UndoLog::copy(const Buffer& to, const Buffer& from, const Buffer& users) {
  {
    Turn turn(device_.queues);
    device_.copies_ahead.await_writers(turn, detail::Handles::place(users).range());
  }
  copy_bytes(device_, to, from);
}

void UndoLog::undo() {
  const HandleWatch::Pause not_the_works;
  const ModeScope own_work(device_.backend, {.is_trial = true});
  // Backwards: where two overlap, the later copy may hold what a trial wrote.
  std::for_each(saved_.rbegin(), saved_.rend(),
                [&](const auto& saved) { copy(saved.buffer, saved.copy, saved.buffer); });
  made_.clear();
}

}  // namespace giz::core
