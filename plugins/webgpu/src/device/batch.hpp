// The work of one submit, from its first dispatch to its command buffer.
#pragma once

#include <optional>

#include "plugins/webgpu/src/device/bind_groups.hpp"

namespace giz::webgpu {

/// The device's clock at each stamp of one batch.
struct Timestamps {
  std::uint32_t count = 0;
  /// It holds them once the batch is done, until they are read.
  wgpu::Handle<wgpu::Buffer> buffer = {};
  std::vector<std::uint64_t> ticks = {};
};

struct Copy {
  wgpu::Buffer *from = nullptr, *to = nullptr;
  std::int64_t offset = 0, bytes = 0;
};

/// Steps are only listed as they come. They are encoded all at once, so one error scope covers them.
class Batch {
 public:
  /// The room for the arguments of its dispatches.
  static constexpr std::int64_t argument_capacity = 1 << 20;

  /// `argument_buffer` has that capacity, and serves each batch in turn.
  Batch(Context& context, wgpu::Buffer& argument_buffer) : context_(context), argument_buffer_(argument_buffer) {}

  [[nodiscard]] std::int64_t dispatches() const { return std::ssize(dispatches_); }
  [[nodiscard]] std::int64_t stamps() const { return std::ssize(stamp_places_); }
  [[nodiscard]] bool has_room_for(const Layout& layout) const;
  [[nodiscard]] bool uses(const wgpu::Buffer& buffer) const;

  void add_dispatch(const Pipeline& pipeline, wgpu::Handle<wgpu::BindGroup> group, Buffers buffers,
                    std::span<const std::uint32_t> arguments, std::int64_t blocks);
  /// The new stamp is the last that the result counts.
  std::shared_ptr<Timestamps> add_stamp();

  /// Queues the arguments, gives the commands with `copy` at their end, and leaves the batch empty. Any error loses the
  /// device, since the work is dropped.
  [[nodiscard]] wgpu::Handle<wgpu::CommandBuffer> finish(const std::optional<Copy>& copy);

 private:
  struct Dispatch {
    wgpu::Handle<wgpu::ComputePipeline> pipeline;
    wgpu::Handle<wgpu::BindGroup> group;
    std::uint32_t argument_offset, across, down;
  };

  [[nodiscard]] std::int64_t next_argument_offset() const;
  void encode_pass(wgpu::CommandEncoder& encoder, std::span<const Dispatch> dispatches,
                   const wgpu::TimestampWrites* timestamps) const;
  void encode_with_stamps(wgpu::CommandEncoder& encoder, wgpu::Buffer& resolved) const;

  Context& context_;
  wgpu::Buffer& argument_buffer_;
  std::vector<Dispatch> dispatches_;
  std::vector<std::uint32_t> arguments_;
  std::vector<const wgpu::Buffer*> used_;
  std::vector<std::size_t> stamp_places_;  // The number of dispatches before each.
  std::shared_ptr<Timestamps> timestamps_;
};

}  // namespace giz::webgpu
