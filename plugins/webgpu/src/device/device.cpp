#include "plugins/webgpu/src/device/device.hpp"

#include "plugins/webgpu/src/device/kernel.hpp"
#include "plugins/webgpu/src/target.hpp"
#include "plugins/webgpu/src/wgsl/arguments.hpp"

namespace giz::webgpu {
namespace {

class Fence final : public plugin::Fence {
 public:
  Fence(Queue& queue, QueuedReads& reads, Stamp stamp) : queue_(queue), reads_(reads), stamp_(std::move(stamp)) {}

  void destroy() noexcept override { delete this; }
  Status poll(bool& reached) noexcept override {
    return as_status([&] {
      const bool is_done = queue_.is_done(stamp_.serial);
      if (is_done) reads_.land(stamp_.serial);
      reached = is_done;
    });
  }
  Status wait() noexcept override {
    return as_status([&] {
      queue_.wait(stamp_.serial);
      reads_.land(stamp_.serial);
    });
  }
  [[nodiscard]] const Stamp& stamp() const { return stamp_; }

 private:
  Queue& queue_;
  QueuedReads& reads_;
  Stamp stamp_;
};

}  // namespace

Device::Device(std::unique_ptr<Context> context, const Adapter& adapter, const Options& options)
    : context_(std::move(context)),
      is_borrowed_(adapter.handle == nullptr),
      pipelines_(*context_),
      queue_(*context_, options.batch),
      transfers_(*context_, pipelines_, queue_),
      reads_(*context_, queue_),
      memory_(*context_, queue_),
      no_input_(context_->create_buffer(16, array_usage)),
      no_output_(context_->create_buffer(16, array_usage)),
      target_(target_on(adapter, context_->limits(), try_out(*context_, pipelines_, queue_, transfers_), options)),
      submits_to_open_(queue_.submits()),
      pipelines_to_open_(pipelines_.built()) {}

Status Device::memory(std::int64_t& free, std::int64_t& total) noexcept {
  total = Memory::total();
  free = std::max<std::int64_t>(total - memory_.allocated(), 0);
  return {};
}

Status Device::allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept {
  return as_status([&] { buffer = memory_.allocate(bytes); });
}

Status Device::load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept {
  return hand_over<Kernel>(kernel, pipelines_, target_, image);
}

Status Device::write(const plugin::Region& to, const std::byte* from) noexcept {
  return as_status(
      [&] { transfers_.write(Memory::handle_of(*to.buffer), to.offset, {from, static_cast<std::size_t>(to.bytes)}); });
}

Status Device::read(const plugin::Region& from, std::byte* to) noexcept {
  return as_status([&] {
    transfers_.read(Memory::handle_of(*from.buffer), from.offset, {to, static_cast<std::size_t>(from.bytes)});
  });
}

Status Device::start_read(const plugin::Region& from, std::byte* to) noexcept {
  return as_status(
      [&] { reads_.start(Memory::handle_of(*from.buffer), from.offset, {to, static_cast<std::size_t>(from.bytes)}); });
}

Status Device::launch(const plugin::Launch& launch) noexcept {
  return as_status([&] {
    auto& kernel = static_cast<Kernel&>(*launch.kernel);
    buffers_.clear();
    for (const plugin::Region& region : launch.buffers) {
      const wgpu::Handle<wgpu::Buffer>& none = kernel.writes(buffers_.size()) ? no_output_ : no_input_;
      buffers_.push_back(region.bytes > 0 ? &Memory::handle_of(*region.buffer) : none.get());
    }
    wgsl::encode_arguments(kernel.program(), launch, arguments_);
    queue_.dispatch(kernel.pipeline_for(buffers_), buffers_, arguments_, launch.grid.blocks(), launch.threads);
  });
}

Status Device::signal(plugin::Fence*& fence) noexcept {
  return as_status([&] { fence = std::make_unique<Fence>(queue_, reads_, Stamp{queue_.flush()}).release(); });
}

plugin::Extension* Device::query(const char* extension) noexcept {
  const std::string_view wanted = extension;
  if (wanted == Timers::name && context_->has(wgpu::Feature::timestamps)) return static_cast<Timers*>(this);
  if (wanted == plugin::Downloads::name) return static_cast<plugin::Downloads*>(this);
  if (wanted == Counters::name) return static_cast<Counters*>(this);
  // Nobody else can make a buffer on a device of our own.
  if (wanted == Interop::name && is_borrowed_) return static_cast<Interop*>(this);
  return nullptr;
}

Status Device::stamp(plugin::Fence*& fence) noexcept {
  return as_status([&] { fence = std::make_unique<Fence>(queue_, reads_, queue_.stamp()).release(); });
}

Status Device::elapsed(plugin::Fence& start, plugin::Fence& end, std::int64_t& nanoseconds) noexcept {
  return as_status([&] {
    nanoseconds = queue_.nanoseconds_between(static_cast<Fence&>(start).stamp(), static_cast<Fence&>(end).stamp());
  });
}

Status Device::enter() noexcept {
  return as_status([&] { queue_.flush(); });
}

std::uint64_t Device::stream() const noexcept { return reinterpret_cast<std::uintptr_t>(context_->queue()); }

Status Device::wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept {
  return as_status([&] {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the interface carries a driver's object as a number
    buffer = memory_.wrap(*reinterpret_cast<wgpu::Buffer*>(address), bytes, target_.max_buffer_bytes);
  });
}

}  // namespace giz::webgpu
