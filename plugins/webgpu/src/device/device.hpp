// An open WebGPU device, as the core sees it.
#pragma once

#include <giz/plugin.hpp>

#include "plugins/webgpu/src/device/memory.hpp"
#include "plugins/webgpu/src/device/queued_reads.hpp"
#include "plugins/webgpu/src/device/transfers.hpp"
#include "plugins/webgpu/src/options.hpp"

namespace giz::webgpu {

class Device final : public plugin::Device, plugin::Downloads, plugin::Timers, plugin::Counters, plugin::Interop {
 public:
  Device(std::unique_ptr<Context> context, const Adapter& adapter, const Options& options);

  [[nodiscard]] const ir::TargetInfo& target() const { return target_; }

  void destroy() noexcept override { delete this; }
  Status memory(std::int64_t& free, std::int64_t& total) noexcept override;
  Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept override;
  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override;
  Status write(const plugin::Region& to, const std::byte* from) noexcept override;
  Status read(const plugin::Region& from, std::byte* to) noexcept override;
  Status launch(const plugin::Launch& launch) noexcept override;
  Status signal(plugin::Fence*& fence) noexcept override;
  plugin::Extension* query(const char* extension) noexcept override;

 private:
  Status start_read(const plugin::Region& from, std::byte* to) noexcept override;

  Status stamp(plugin::Fence*& fence) noexcept override;
  Status elapsed(plugin::Fence& start, plugin::Fence& end, std::int64_t& nanoseconds) noexcept override;

  [[nodiscard]] std::int64_t submits() const noexcept override { return queue_.submits() - submits_to_open_; }
  [[nodiscard]] std::int64_t pipelines() const noexcept override { return pipelines_.built() - pipelines_to_open_; }

  Status enter() noexcept override;
  [[nodiscard]] std::uint64_t stream() const noexcept override;
  Status wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept override;

  std::unique_ptr<Context> context_;
  bool is_borrowed_;
  Pipelines pipelines_;
  Queue queue_;
  Transfers transfers_;
  QueuedReads reads_;
  Memory memory_;
  /// Bound in place of an empty buffer.
  wgpu::Handle<wgpu::Buffer> no_input_, no_output_;
  ir::TargetInfo target_;
  std::int64_t submits_to_open_, pipelines_to_open_;
  // Kept, so that a launch allocates nothing.
  std::vector<wgpu::Buffer*> buffers_;
  std::vector<std::uint32_t> arguments_;
};

}  // namespace giz::webgpu
