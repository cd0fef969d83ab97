#include "plugins/metal/src/device/device.hpp"

#include <giz/plugin/extensions.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <string_view>

#include "plugins/metal/src/device/kernel.hpp"

namespace giz::metal {
namespace {

using plugin::Region;

class MetalFence final : public plugin::Fence {
 public:
  MetalFence(const Runtime& objc, Queue& queue) : objc_(objc), queue_(queue), milestone_(queue.flush()) {}

  void destroy() noexcept override { delete this; }
  Status poll(bool& reached) noexcept override {
    return in_pool(objc_, [&] { reached = queue_.has_reached(milestone_->batch); });
  }
  Status wait() noexcept override {
    return in_pool(objc_, [&] { queue_.wait(milestone_->batch); });
  }

  [[nodiscard]] static double busy_seconds(plugin::Fence& fence) {
    return static_cast<MetalFence&>(fence).milestone_->busy_seconds;
  }

 private:
  const Runtime& objc_;
  Queue& queue_;
  std::shared_ptr<const Milestone> milestone_;
};

class MetalDevice final : public plugin::Device,
                          public plugin::Mapping,
                          public plugin::Timers,
                          public plugin::Counters {
 public:
  MetalDevice(std::shared_ptr<const Runtime> objc, Ref<mtl::Device> device)
      : objc_(std::move(objc)), device_(std::move(device)), queue_(*objc_, device_.get()) {}

  void destroy() noexcept override { delete this; }

  // Past the working set Metal still gives buffers, and fails the work that uses them.
  Status memory(std::int64_t& free, std::int64_t& total) noexcept override {
    return in_pool(*objc_, [&] {
      total = static_cast<std::int64_t>(objc_->working_set_bytes(device_.get()));
      free = std::max<std::int64_t>(total - static_cast<std::int64_t>(objc_->allocated_bytes(device_.get())), 0);
    });
  }

  Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept override {
    const AutoreleasePool pool(*objc_);
    return hand_over<MetalBuffer>(buffer, *objc_, device_.get(), bytes);
  }

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    return in_pool(*objc_, [&] {
      if (image.program == nullptr)
        throw_failed(FailureKind::unavailable,
                     "a raw kernel takes its buffers by address, and Metal's have none. Write it with Builder.");
      kernel =
          std::make_unique<MetalKernel>(*objc_, device_.get(), *image.program, image.image.data, pipelines_).release();
    });
  }

  Status write(const Region& to, const std::byte* from) noexcept override {
    return in_pool(*objc_, [&] { std::copy_n(from, to.bytes, settled(to)); });
  }

  Status read(const Region& from, std::byte* to) noexcept override {
    return in_pool(*objc_, [&] { std::copy_n(settled(from), from.bytes, to); });
  }

  Status launch(const plugin::Launch& launch) noexcept override {
    return in_pool(*objc_, [&] { static_cast<MetalKernel*>(launch.kernel)->launch(launch, queue_); });
  }

  Status signal(plugin::Fence*& fence) noexcept override {
    const AutoreleasePool pool(*objc_);
    return hand_over<MetalFence>(fence, *objc_, queue_);
  }

  plugin::Extension* query(const char* extension) noexcept override {
    const std::string_view wanted = extension;
    if (wanted == Mapping::name) return static_cast<Mapping*>(this);
    if (wanted == Timers::name) return static_cast<Timers*>(this);
    if (wanted == Counters::name) return static_cast<Counters*>(this);
    return nullptr;
  }

  // Mapping

  std::byte* host_address(plugin::Buffer& buffer) noexcept override {
    return static_cast<MetalBuffer&>(buffer).contents();
  }

  // Timers. Metal times whole command buffers, and every fence ends one.

  Status stamp(plugin::Fence*& fence) noexcept override { return signal(fence); }

  Status elapsed(plugin::Fence& start, plugin::Fence& end, std::int64_t& nanoseconds) noexcept override {
    nanoseconds = std::llround(1e9 * (MetalFence::busy_seconds(end) - MetalFence::busy_seconds(start)));
    return {};
  }

  // Counters

  [[nodiscard]] std::int64_t submits() const noexcept override { return queue_.commits(); }
  [[nodiscard]] std::int64_t pipelines() const noexcept override { return pipelines_; }

 private:
  /// The region's bytes, once no queued work uses its allocation.
  std::byte* settled(const Region& region) {
    const MetalBuffer& buffer = buffer_of(region);
    queue_.wait(buffer.last_use);
    return buffer.contents() + region.offset;
  }

  std::shared_ptr<const Runtime> objc_;
  Ref<mtl::Device> device_;
  Queue queue_;
  std::atomic<std::int64_t> pipelines_ = 0;
};

}  // namespace

plugin::Device* open_device(std::shared_ptr<const Runtime> objc, Ref<mtl::Device> device) {
  return new MetalDevice(std::move(objc), std::move(device));
}

}  // namespace giz::metal
