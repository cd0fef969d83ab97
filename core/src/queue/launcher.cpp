#include "core/src/queue/launcher.hpp"

#include <algorithm>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

/// For what follows a launch. It throws no `memory` error, since whoever got one would make room and launch again.
template <class F>
void once_queued(F follow_up) {
  try {
    follow_up();
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::memory) throw;
    throw GpuError(GpuError::Kind::driver,
                   formatted("the kernel is queued, but what follows it failed: {}", error.what()));
  }
}

}  // namespace

plugin::Launch KernelCall::bind(const StatusWord* status, ThreadId owner, bool may_start_early) const {
  if (kernel->has_requirements()) {
    if (arguments.empty()) {
      buffers.back() = status->region();
    } else {
      arguments[kernel->buffers.size()] = &status->address;
    }
  }
  return {.threads = threads,
          .blocks = blocks,
          .kernel = kernel->loaded.get(),
          .buffers = {buffers.data(), static_cast<std::uint32_t>(buffers.size())},
          .scalars = {scalars.data(), static_cast<std::uint32_t>(scalars.size())},
          .raw_arguments = arguments.data(),
          .may_start_early = may_start_early,
          .owner = owner};
}

template <class Submit>
void Launcher::profile(Turn& turn, Subject subject, Submit submit) {
  constexpr std::size_t most_samples = 256;
  if (samples_.size() >= most_samples) add_up_samples();
  Stamp start = queue_.stamp(turn);
  submit();
  once_queued([&] { samples_.emplace_back(subject, Interval{std::move(start), queue_.stamp(turn)}); });
}

void Launcher::launch(const KernelCall& call, std::span<const Range> buffers, const ThreadMode& mode) {
  bool is_due = false;
  {
    Turn turn(queue_, mode);
    // A new status word is cleared on the queue, which comes between this kernel and the last.
    if (call.kernel->has_requirements()) static_cast<void>(faults_.word_for(turn, mode.fault_owner()));
    const bool early = backend_.target().has_early_start && turn.early_start().admit(*call.kernel, buffers);
    try {
      launch(turn, call, early, mode);
    } catch (...) {
      turn.early_start().interrupt();  // The kernel before it is still the last one.
      throw;
    }
    is_due = turn.add_launches(1);
  }
  if (is_due) once_queued([&] { queue_.mark_and_relieve(); });
}

void Launcher::launch(Turn& turn, const KernelCall& call, bool may_start_early, const ThreadMode& mode) {
  const KernelState& kernel = *call.kernel;
  const ThreadId owner = mode.fault_owner();
  const StatusWord* const status = kernel.has_requirements() ? &faults_.word_for(turn, owner) : nullptr;
  const bool early = may_start_early && mode.stopwatch == nullptr && !is_profiling();
  const auto submit = [&] { backend_.check(backend_.device().launch(call.bind(status, owner, early)), owner); };
  if (kernel.is_counted && is_profiling()) {
    profile(turn, {&kernel, call.blocks}, submit);
  } else {
    submit();
  }
  if (kernel.is_counted) count(turn, 1);
}

void Launcher::multiply(Turn& turn, const plugin::VendorProduct& product) {
  turn.early_start().interrupt();
  const auto submit = [&] { backend_.check(backend_.extensions().blas->multiply(product)); };
  if (is_profiling()) {
    profile(turn, {nullptr, 0}, submit);
  } else {
    submit();
  }
  count(turn, 1);
}

void Launcher::count(Turn&, std::int64_t launches) {
  launches_.store(launches_.load(std::memory_order_relaxed) + launches, std::memory_order_relaxed);
}

void Launcher::start_profile() {
  const Turn turn(queue_);
  samples_.clear();
  totals_.clear();
  is_profiling_ = true;
}

void Launcher::add_up_samples() {
  for (const auto& [subject, interval] : std::exchange(samples_, {})) {
    KernelTime& total = totals_[subject];
    total.ns += queue_.nanoseconds(interval);
    ++total.launches;
  }
}

std::vector<KernelTime> Launcher::stop_profile() {
  queue_.finish();
  const Turn turn(queue_);
  is_profiling_ = false;
  add_up_samples();
  std::vector<KernelTime> times;
  for (const auto& [subject, total] : std::exchange(totals_, {})) {
    const auto [kernel, blocks] = subject;
    times.push_back({kernel == nullptr ? "giz.vendor_matmul" : kernel->key, reinterpret_cast<std::uintptr_t>(kernel),
                     blocks, total.launches, total.ns});
  }
  std::ranges::sort(times, std::greater(), &KernelTime::ns);
  return times;
}

}  // namespace giz::core
