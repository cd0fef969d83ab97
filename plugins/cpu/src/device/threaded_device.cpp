// The device that runs machine code on all cores: LLVM's, or a bundle's.
#include "plugins/cpu/src/device/threaded_device.hpp"

#include <cstring>
#include <utility>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/hash.hpp"
#include "plugins/cpu/src/device/interpreting_device.hpp"
#include "plugins/cpu/src/load/link.hpp"
#include "plugins/cpu/src/print/printer.hpp"
#include "plugins/cpu/src/run/cost.hpp"

namespace giz::cpu {
namespace {

// Some microseconds of work, which is what waking a worker costs.
constexpr std::int64_t brief_operations = 16384;
// Half of what macOS gives a new thread.
constexpr std::int64_t users_stack_bytes = std::int64_t{256} << 10;
// A larger write waits for the queue, in place of being copied into it.
constexpr std::int64_t max_queued_write_bytes = 4096;

class CompiledKernel final : public HostKernel {
 public:
  CompiledKernel(const plugin::KernelImage& image, int threads, const LinkedKernel& linked, CodeHeap& heap,
                 WorkQueue& queue)
      : HostKernel(image, threads),
        queue_(queue),
        cost_(cost_of(program())),
        code_(heap, linked.code),
        entry_(reinterpret_cast<KernelEntry*>(const_cast<std::byte*>(code_.data()) + linked.entry_offset)),
        frame_bytes_(linked.frame_bytes) {}

  // The wait fails only in a forked child, where nothing runs.
  ~CompiledKernel() override {
    static_cast<void>(as_status([&] { queue_.wait_for(last_launch_); }));
  }

  [[nodiscard]] bool is_compiled() const override { return true; }

  void submit(const plugin::Launch& launch, List<std::uint64_t> arguments) {
    queue_.submit(task(launch, arguments), arguments);
    last_launch_ = queue_.position();
  }

 private:
  [[nodiscard]] Task task(const plugin::Launch& launch, List<std::uint64_t> arguments) {
    const std::int64_t blocks = launch.grid.blocks();
    const std::size_t first_scalar = 1 + program().buffer_count();
    const std::string_view scalars = {reinterpret_cast<const char*>(arguments.data() + first_scalar),
                                      (arguments.size() - first_scalar) * sizeof(std::uint64_t)};
    return {.entry = entry_,
            .blocks = static_cast<std::int32_t>(blocks),
            .shared_bytes = program().shared_bytes,
            .frame_bytes = frame_bytes_,
            .is_brief = cost_.operations && *cost_.operations <= brief_operations / blocks,
            .needs_worker = cost_.stack_bytes > users_stack_bytes,
            .history = cost_.is_steady ? &history_ : nullptr,
            .signature = hash_of(scalars) + static_cast<std::uint64_t>(blocks)};
  }

  WorkQueue& queue_;
  Cost cost_;
  CodeHeap::Code code_;
  KernelEntry* entry_;
  std::int64_t frame_bytes_;
  std::uint64_t last_launch_ = 0;
  BriefLaunches history_;
};

class QueueFence final : public plugin::Fence {
 public:
  explicit QueueFence(WorkQueue& queue) : queue_(queue), position_(queue.position()) {}
  void destroy() noexcept override { delete this; }
  Status poll(bool& reached) noexcept override {
    reached = queue_.has_reached(position_);
    return {};
  }
  Status wait() noexcept override {
    return as_status([&] { queue_.wait_for(position_); });
  }

 private:
  WorkQueue& queue_;
  std::uint64_t position_;
};

// A KernelEntry whose arguments are an address, a size, and the bytes to put there.
void write_arguments(const std::uint64_t* arguments, std::byte* /*shared*/, std::byte* /*frames*/,
                     std::int32_t /*first*/, std::int32_t /*end*/) {
  std::memcpy(reinterpret_cast<std::byte*>(arguments[0]), arguments + 2, arguments[1]);
}

}  // namespace

ThreadedDevice::ThreadedDevice(const plugin::Host& host, std::optional<LlvmLibrary> library,
                               const Architecture& architecture, int threads)
    : host_(host),
      llvm_(std::move(library)),
      instruction_set_(architecture.instruction_set),
      threads_(threads),
      queue_(threads) {
  if (llvm_) compiler_.emplace(*llvm_, Processor::of_host(*llvm_, architecture));
}

std::string ThreadedDevice::compiler_identity() const {
  if (!llvm_ || !compiler_) return {};
  const Processor& processor = compiler_->processor();
  return formatted("LLVM {}, {} {:016x}", llvm_->version(), processor.name,
                   hash_of(processor.features + llvm_->path()));
}

Status ThreadedDevice::compile(plugin::Bytes source, plugin::Sink& image) noexcept {
  return as_status([&] {
    if (!source.view().starts_with(source_heading)) refuse_raw_kernel();
    const std::string object = compiler_.value().compile(source.view());
    image.append(object.data(), object.size());
  });
}

void ThreadedDevice::tell_of_interpreting(const ir::Program& program) {
  const std::string message = formatted(
      "the bundle lacks the kernel \"{}\" and there is no libLLVM, so it is interpreted, which is slow. "
      "GIZLANG_LOG=debug names any others.",
      program.name);
  host_.log(has_interpreted_.exchange(true) ? plugin::LogLevel::debug : plugin::LogLevel::warning, message.c_str());
}

Status ThreadedDevice::load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept {
  return as_status([&] {
    if (image.program == nullptr) refuse_raw_kernel();
    if (!compiler_ && image.image.view().starts_with(source_heading)) {
      tell_of_interpreting(*image.program);
      kernel = std::make_unique<HostKernel>(image, 1).release();
      return;
    }
    const LinkedKernel linked = link_kernel(image.image.view(), KernelSymbols(*image.program), instruction_set_);
    kernel = std::make_unique<CompiledKernel>(image, threads_, linked, code_heap_, queue_).release();
  });
}

Status ThreadedDevice::write(const plugin::Region& to, const std::byte* from) noexcept {
  return as_status([&] {
    const auto bytes = static_cast<std::size_t>(to.bytes);
    if (to.bytes > max_queued_write_bytes || queue_.has_reached(queue_.position())) {
      queue_.wait_for(queue_.position());
      std::memmove(data_of(to), from, bytes);
      return;
    }
    arguments_ = {reinterpret_cast<std::uint64_t>(data_of(to)), bytes};
    arguments_.resize(2 + ceil_div(bytes, sizeof(std::uint64_t)));
    std::memcpy(arguments_.data() + 2, from, bytes);
    queue_.submit({.entry = write_arguments, .is_brief = true}, arguments_);
  });
}

Status ThreadedDevice::read(const plugin::Region& from, std::byte* to) noexcept {
  return as_status([&] {
    queue_.wait_for(queue_.position());
    std::memmove(to, data_of(from), static_cast<std::size_t>(from.bytes));
  });
}

Status ThreadedDevice::launch(const plugin::Launch& launch) noexcept {
  if (!static_cast<const HostKernel*>(launch.kernel)->is_compiled()) {
    const Status drained = as_status([&] { queue_.wait_for(queue_.position()); });
    return drained.ok() ? interpret_launch(host_, launch) : drained;
  }
  return as_status([&] {
    auto& kernel = *static_cast<CompiledKernel*>(launch.kernel);
    arguments_ = {static_cast<std::uint64_t>(launch.grid.blocks())};
    kernel.append_arguments(launch, arguments_);
    kernel.submit(launch, arguments_);
  });
}

Status ThreadedDevice::signal(plugin::Fence*& fence) noexcept { return hand_over<QueueFence>(fence, queue_); }

plugin::Extension* ThreadedDevice::query(const char* extension) noexcept {
  if (compiler_ && std::string_view(extension) == Compiler::name) return static_cast<Compiler*>(this);
  return HostDevice::query(extension);
}

}  // namespace giz::cpu
