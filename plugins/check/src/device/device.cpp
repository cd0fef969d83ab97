#include "plugins/check/src/device/device.hpp"

#include <cstring>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "plugins/common/src/parameters.hpp"

namespace giz::check {
namespace {

using plugin::fail;
using plugin::FailureKind;
using plugin::Status;

class InterpretedKernel final : public plugin::Kernel {
 public:
  InterpretedKernel(const ir::Program& program, int compute_units)
      : program_(program), compute_units_(compute_units), parameter_sizes_(parameter_sizes_of(program)) {}

  [[nodiscard]] const ir::Program& program() const { return program_; }
  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override {
    return {parameter_sizes_.data(), static_cast<std::uint32_t>(parameter_sizes_.size())};
  }
  Status slots(std::int32_t, std::int64_t& count) noexcept override {
    count = compute_units_;
    return {};
  }
  void destroy() noexcept override { delete this; }

 private:
  ir::Program program_;
  int compute_units_;
  std::vector<std::uint32_t> parameter_sizes_;
};

/// A raw launch names each buffer by its address alone, so it reaches to the end of its allocation. At an address that
/// the device does not know it is empty, and any access is a fault.
void unpack_raw_arguments(const InterpretedKernel& kernel, const void* const* arguments, AddressSpace& memory,
                          std::vector<CheckedBuffer>& buffers, std::vector<std::uint64_t>& scalars) {
  const std::uint32_t buffer_count = kernel.program().buffer_count();
  for (const std::uint32_t size : kernel.parameter_sizes()) {
    std::uint64_t value = 0;
    std::memcpy(&value, *arguments++, size);
    if (buffers.size() < buffer_count)
      buffers.push_back(memory.checked(memory.rest_at(value)));
    else
      scalars.push_back(value);
  }
}

}  // namespace

Status CheckDevice::memory(std::int64_t& free, std::int64_t& total) noexcept {
  return state_.locked([&] {
    free = state_.memory.free_bytes();
    total = state_.memory.total_bytes();
  });
}

Status CheckDevice::allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept {
  return state_.locked([&] {
    buffer = std::make_unique<HostBuffer>(state_, state_.memory.allocate(bytes), HostBuffer::Owner::device,
                                          target_.has_addresses)
                 .release();
  });
}

Status CheckDevice::wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept {
  return state_.locked([&] {
    const std::span memory(reinterpret_cast<std::byte*>(address), static_cast<std::size_t>(bytes));
    state_.memory.add_foreign(memory);
    buffer = std::make_unique<HostBuffer>(state_, memory, HostBuffer::Owner::user, target_.has_addresses).release();
  });
}

Status CheckDevice::load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept {
  if (image.program == nullptr)
    return fail(FailureKind::unavailable, "check has no language of its own. Write the kernel with a Builder");
  return state_.locked(
      [&] { kernel = std::make_unique<InterpretedKernel>(*image.program, target_.compute_units).release(); });
}

Status CheckDevice::write(const plugin::Region& to, const std::byte* from) noexcept {
  return selected_->upload(to, from);
}

Status CheckDevice::read(const plugin::Region& from, std::byte* to) noexcept {
  const Status copied = selected_->download(from, to);
  const Status waited = state_.locked([&] { state_.order.host.join(state_.order.clock_of(selected_->number())); });
  return waited.ok() ? copied : waited;
}

Status CheckDevice::signal(plugin::Fence*& fence) noexcept { return selected_->signal(fence); }

Status CheckDevice::launch(const plugin::Launch& launch) noexcept {
  return state_.locked([&] {
    const auto& kernel = *static_cast<const InterpretedKernel*>(launch.kernel);
    CheckedRun run = {.subgroup_size = target_.subgroup_size,
                      .blocks = launch.grid.blocks(),
                      .starts_early = launch.may_start_early,
                      .previous_outputs = std::exchange(selected_->previous_outputs, {}),
                      .may_read_unwritten = launch.owner == plugin::Launch::unowned};
    std::vector<std::uint64_t> scalars(launch.scalars.begin(), launch.scalars.end());
    for (const plugin::Region& region : launch.buffers)
      run.buffers.push_back(state_.memory.checked(HostBuffer::bytes_of(region)));
    if (launch.raw_arguments != nullptr)
      unpack_raw_arguments(kernel, launch.raw_arguments, state_.memory, run.buffers, scalars);
    run.scalars = scalars;
    for (const std::shared_ptr<Upload>& upload : state_.uploads) run.copy_targets.push_back(upload->target);
    // A raw launch's buffers have no ends, so only its accesses tell what it touches.
    Footprint footprint;
    if (launch.raw_arguments != nullptr) run.footprint = &footprint;
    for (const ir::Memory& memory : kernel.program().memories)
      if (memory.is_buffer() && run.footprint == nullptr)
        (memory.space == ir::Space::output ? footprint.writes : footprint.reads)
            .add(run.buffers[memory.parameter].range());
    run_kernel(kernel.program(), run, launch.owner);
    if (const std::optional<std::string> race =
            state_.order.add_work(selected_->number(), formatted("kernel `{}`", kernel.program().name), footprint))
      faults_.push_back({launch.owner, *race});
  });
}

Status CheckDevice::create(plugin::CopyQueue*& queue) noexcept {
  return state_.locked([&] {
    queue = std::make_unique<Queue>(state_, Queue::Role::added).release();
    state_.has_several_queues = true;
  });
}

void CheckDevice::select(plugin::CopyQueue& queue) noexcept { selected_ = &static_cast<Queue&>(queue); }

void CheckDevice::run_kernel(const ir::Program& program, const CheckedRun& run, std::uint64_t owner) {
  std::optional<std::string> fault;
  try {
    run_checked(program, run);
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::fault) throw;
    fault = error.what();
  } catch (const std::bad_alloc&) {
    // As a `memory` failure, the core would run the half-finished kernel again.
    fault = formatted("kernel `{}`: the host has too little memory to check it. Try a smaller size", program.name);
  }
  if (fault) faults_.push_back({owner, *fault});
  for (const ir::Memory& memory : program.memories) {
    if (memory.space != ir::Space::output) continue;
    const CheckedBuffer& output = run.buffers[memory.parameter];
    selected_->previous_outputs.push_back(output.range());
    // What a stopped kernel left out is not the fault of those that read it.
    if (fault) state_.memory.mark(output.data, true);
  }
}

void CheckDevice::forget(const plugin::Region& region) noexcept {
  // If even this finds no memory, the region keeps counting as written, which reports nothing false.
  static_cast<void>(state_.locked([&] { state_.memory.mark(HostBuffer::bytes_of(region), false); }));
}

Status CheckDevice::take_fault(std::uint64_t& owner) noexcept {
  const std::scoped_lock lock(state_.mutex);
  if (faults_.empty()) return {};
  owner = faults_.front().owner;
  const Status status = fail(FailureKind::fault, faults_.front().message);
  faults_.pop_front();
  return status;
}

plugin::Extension* CheckDevice::query(const char* extension) noexcept {
  const std::string_view wanted = extension;
  if (wanted == Checker::name) return static_cast<Checker*>(this);
  if (wanted == Interop::name) return static_cast<Interop*>(this);
  if (wanted == Queues::name) return static_cast<Queues*>(this);
  return wanted == plugin::Transfers::name ? &transfers_ : nullptr;
}

}  // namespace giz::check
