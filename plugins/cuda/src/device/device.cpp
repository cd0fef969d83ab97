#include "plugins/cuda/src/device/device.hpp"

#include <giz/plugin/extensions.hpp>

#include <cmath>
#include <memory>
#include <string_view>

#include "plugins/cuda/src/device/blas.hpp"
#include "plugins/cuda/src/device/graphs.hpp"
#include "plugins/cuda/src/device/kernel.hpp"
#include "plugins/cuda/src/device/memory.hpp"
#include "plugins/cuda/src/device/queue.hpp"
#include "plugins/cuda/src/device/tensor_map.hpp"

namespace giz::cuda {
namespace {

using plugin::Region;

class CudaDevice final : public plugin::Device,
                         public plugin::Transfers,
                         public plugin::Timers,
                         public plugin::Interop,
                         public plugin::TensorMaps {
 public:
  CudaDevice(const plugin::Host& host, Driver driver, Chip chip, std::string blas_library)
      : context_(host, std::move(driver), std::move(chip)),
        fences_(context_, cu::event_without_timing),
        stamps_(context_, cu::event_with_timing),
        queue_(context_, fences_),
        blas_(context_, queue_.stream(), std::move(blas_library)),
        graphs_(context_, queue_.stream(), blas_) {}

  void destroy() noexcept override {
    context_.clean_up([&] { context_.check(context_.driver().stream_synchronize, queue_.stream()); });
    delete this;
  }

  Status memory(std::int64_t& free, std::int64_t& total) noexcept override {
    return context_.run([&] {
      std::size_t free_bytes = 0, total_bytes = 0;
      context_.check(context_.driver().memory_get_info, &free_bytes, &total_bytes);
      free = static_cast<std::int64_t>(free_bytes);
      total = static_cast<std::int64_t>(total_bytes);
    });
  }

  Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept override {
    return context_.run(
        [&] { buffer = std::make_unique<CudaBuffer>(allocate_device_memory(context_, bytes)).release(); });
  }

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    return context_.run([&] { kernel = CudaKernel::load(context_, image); });
  }

  // The host memory may happen to be page-locked, and then the driver returns before it has copied anything.
  Status write(const Region& to, const std::byte* from) noexcept override {
    const Status queued = queue_.upload(to, from);
    return queued.ok() ? queue_.finish() : queued;
  }

  Status read(const Region& from, std::byte* to) noexcept override {
    const Status queued = queue_.download(from, to);
    return queued.ok() ? queue_.finish() : queued;
  }

  Status launch(const plugin::Launch& launch) noexcept override {
    return context_.run([&] { kernel_of(launch).launch(launch, queue_.stream()); });
  }

  Status signal(plugin::Fence*& fence) noexcept override { return queue_.signal(fence); }

  plugin::Extension* query(const char* extension) noexcept override {
    const std::string_view wanted = extension;
    if (wanted == Transfers::name) return static_cast<Transfers*>(this);
    if (wanted == Timers::name) return static_cast<Timers*>(this);
    if (wanted == Interop::name) return static_cast<Interop*>(this);
    if (wanted == TensorMaps::name && has_tensor_maps(context_)) return static_cast<TensorMaps*>(this);
    if (wanted == plugin::VendorBlas::name) return &blas_;
    if (wanted == plugin::Graphs::name) return &graphs_;
    return nullptr;
  }

  // Transfers

  Status allocate_pinned(std::int64_t bytes, plugin::PinnedMemory*& pinned) noexcept override {
    return context_.run([&] { pinned = std::make_unique<CudaPinnedMemory>(context_, bytes).release(); });
  }

  plugin::CopyQueue& main_queue() noexcept override { return queue_; }

  Status create_queue(plugin::CopyQueue*& queue) noexcept override {
    return context_.run([&] { queue = std::make_unique<CudaQueue>(context_, fences_).release(); });
  }

  // Timers

  Status stamp(plugin::Fence*& fence) noexcept override {
    return context_.run([&] { fence = stamps_.record(queue_.stream()); });
  }

  Status elapsed(plugin::Fence& start, plugin::Fence& end, std::int64_t& nanoseconds) noexcept override {
    return context_.run([&] {
      float milliseconds = 0;
      context_.check(context_.driver().event_elapsed_time, &milliseconds, event_of(start), event_of(end));
      nanoseconds = std::llround(1e6 * milliseconds);
    });
  }

  // Interop

  Status enter() noexcept override { return context_.enter(); }

  [[nodiscard]] std::uint64_t stream() const noexcept override {
    return reinterpret_cast<std::uintptr_t>(queue_.stream());
  }

  Status wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept override {
    return context_.run([&] { buffer = std::make_unique<CudaBuffer>(context_, address, bytes).release(); });
  }

  // TensorMaps

  Status encode(const plugin::TensorMapRequest& request, plugin::Sink& map) noexcept override {
    return context_.run([&] {
      const cu::TensorMap encoded = encode_tensor_map(context_, layout_of(request));
      map.append(reinterpret_cast<const char*>(encoded.words), sizeof encoded.words);
    });
  }

 private:
  DeviceContext context_;
  EventPool fences_, stamps_;
  CudaQueue queue_;
  CudaBlas blas_;
  CudaGraphs graphs_;
};

}  // namespace

plugin::Device* open_device(const plugin::Host& host, Driver driver, Chip chip, std::string blas_library) {
  return new CudaDevice(host, std::move(driver), std::move(chip), std::move(blas_library));
}

}  // namespace giz::cuda
