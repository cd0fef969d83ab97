#include "core/src/queue/launcher.hpp"

#include <algorithm>

#include "codegen/src/support/text.hpp"

namespace giz::core {

void once_queued(const std::function<void()>& follow_up) {
  try {
    follow_up();
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::memory) throw;
    throw GpuError(GpuError::Kind::driver,
                   formatted("the kernel is queued, but what follows it failed: {}", error.what()));
  }
}

plugin::Launch KernelCall::bind(const StatusWord& status, const Suspect* suspect) const {
  if (kernel->requirements && arguments.empty()) {
    buffers.back() = status.region;
    scalars[scalars.size() - kernel->word_buffers.size() - 1] = first_requirement;
  } else if (kernel->requirements) {
    arguments[kernel->buffers.size() + (kernel->prints ? 1 : 0)] = &status.address;
    arguments.back() = &first_requirement;
  }
  return {.threads = threads,
          .grid = raw_grid.value_or(plugin::Grid{blocks}),
          .kernel = kernel->loaded.get(),
          .buffers = {buffers.data(), static_cast<std::uint32_t>(buffers.size())},
          .scalars = {scalars.data(), static_cast<std::uint32_t>(scalars.size())},
          .raw_arguments = arguments.data(),
          .may_start_early = may_start_early,
          .owner = suspect != nullptr && kernel->is_counted ? suspect->number : plugin::Launch::unowned};
}

template <class Submit>
void Launcher::profile(Turn& turn, Subject subject, std::string_view key, Submit submit) {
  constexpr std::size_t most_samples = 256;
  if (samples_.size() >= most_samples) add_up_samples();
  Stamp start = queues_.stamp(turn);
  submit();
  once_queued([&] { samples_.emplace_back(subject, Interval{std::move(start), queues_.stamp(turn)}); });
  totals_.try_emplace(subject, KernelTime{std::string(key), subject.first, subject.second});
}

void Launcher::launch(KernelCall& call, std::span<const Access> buffers, const ThreadMode& mode) {
  bool is_due = false;
  {
    Turn turn(queues_, mode);
    // First, since status words may be cleared on the queue, which comes between this kernel and the last.
    std::shared_ptr<Suspect> suspect = faults_.suspect(turn, call.kernel->requirements, mode);
    turn.touch(buffers);
    if (call.kernel->prints) print_log_.note_use(turn);
    call.may_start_early = backend_.target().has_early_start && turn.early_start().admit(*call.kernel, buffers);
    try {
      launch(turn, call, suspect, mode);
    } catch (...) {
      turn.early_start().interrupt();  // The kernel before it is still the last one.
      throw;
    }
    if (!mode.is_trial) faults_.spread(turn, std::move(suspect), buffers);
    is_due = turn.add_launches(1);
  }
  if (is_due) once_queued([&] { queues_.mark_and_relieve(); });
  if (is_shared_with_host(buffers)) once_queued([&] { queues_.finish(); });
}

void Launcher::launch(Turn& turn, const KernelCall& call, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode) {
  const KernelState& kernel = *call.kernel;
  const StatusWord status = kernel.requirements ? faults_.word_of(suspect.get()) : StatusWord();
  plugin::Launch bound = call.bind(status, suspect.get());
  if (is_profiling()) bound.may_start_early = false;
  const auto submit = [&] { check(turn, backend_.device().launch(bound), suspect, mode); };
  if (kernel.is_counted && is_profiling()) {
    profile(turn, {kernel.serial, call.blocks}, kernel.key, submit);
  } else {
    submit();
  }
  if (kernel.is_counted) count(turn, 1);
}

void Launcher::check(Turn& turn, plugin::Status status, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode) {
  if (status.ok()) return;
  if (status.failure->kind != plugin::FailureKind::fault) return backend_.check(status);
  if (!mode.is_trial) faults_.convict(turn, suspect, text_of(status.failure->message));
}

void Launcher::multiply(Turn& turn, const plugin::VendorProduct& product) {
  turn.early_start().interrupt();
  const auto submit = [&] { backend_.check(backend_.extensions().blas->multiply(product)); };
  if (is_profiling()) {
    profile(turn, {0, 0}, "giz.vendor_matmul", submit);
  } else {
    submit();
  }
  count(turn, 1);
}

void Launcher::count(Turn&, std::int64_t launches) {
  launches_.store(launches_.load(std::memory_order_relaxed) + launches, std::memory_order_relaxed);
}

void Launcher::start_profile() {
  Turn turn(queues_);
  queues_.set_exclusive(turn, true);
  samples_.clear();
  totals_.clear();
  is_profiling_ = true;
}

void Launcher::add_up_samples() {
  for (const auto& [subject, interval] : std::exchange(samples_, {})) {
    KernelTime& total = totals_[subject];
    total.ns += queues_.nanoseconds(interval.start, interval.end);
    ++total.launches;
  }
}

std::vector<KernelTime> Launcher::stop_profile() {
  queues_.wait(queues_.positions());
  Turn turn(queues_);
  queues_.set_exclusive(turn, false);
  is_profiling_ = false;
  add_up_samples();
  std::vector<KernelTime> times;
  for (auto& entry : std::exchange(totals_, {})) times.push_back(std::move(entry.second));
  std::ranges::sort(times, std::greater(), &KernelTime::ns);
  return times;
}

}  // namespace giz::core
