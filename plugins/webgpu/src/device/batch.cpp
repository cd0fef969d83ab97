#include "plugins/webgpu/src/device/batch.hpp"

#include <algorithm>

#include "codegen/src/support/integers.hpp"

namespace giz::webgpu {

std::int64_t Batch::next_argument_offset() const {
  return round_up(4 * std::ssize(arguments_), context_.limits().uniform_alignment);
}

bool Batch::has_room_for(const Layout& layout) const {
  return next_argument_offset() + layout.signature.argument_bytes <= argument_capacity;
}

bool Batch::uses(const wgpu::Buffer& buffer) const { return std::ranges::find(used_, &buffer) != used_.end(); }

void Batch::add_dispatch(const Pipeline& pipeline, wgpu::Handle<wgpu::BindGroup> group, Buffers buffers,
                         std::span<const std::uint32_t> arguments, std::int64_t blocks) {
  const std::int64_t offset = next_argument_offset(), down = ceil_div(blocks, context_.limits().workgroups_along_axis);
  arguments_.resize(static_cast<std::size_t>(offset / 4));
  arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
  used_.insert(used_.end(), buffers.begin(), buffers.end());
  dispatches_.push_back({pipeline.handle, std::move(group), static_cast<std::uint32_t>(offset),
                         static_cast<std::uint32_t>(ceil_div(blocks, down)), static_cast<std::uint32_t>(down)});
}

std::shared_ptr<Timestamps> Batch::add_stamp() {
  if (!timestamps_) timestamps_ = std::make_shared<Timestamps>();
  stamp_places_.push_back(dispatches_.size());
  ++timestamps_->count;
  return timestamps_;
}

void Batch::encode_pass(wgpu::CommandEncoder& encoder, std::span<const Dispatch> dispatches,
                        const wgpu::TimestampWrites* timestamps) const {
  if (dispatches.empty() && timestamps == nullptr) return;
  const wgpu::Api& api = context_.api;
  const wgpu::PassDescriptor descriptor = {.timestamps = timestamps};
  wgpu::ComputePassEncoder* const pass = api.begin_pass(&encoder, &descriptor);
  for (const Dispatch& dispatch : dispatches) {
    api.set_pipeline(pass, dispatch.pipeline.get());
    api.set_group(pass, 0, dispatch.group.get(), 1, &dispatch.argument_offset);
    api.dispatch(pass, dispatch.across, dispatch.down, 1);
  }
  api.end_pass(pass);
  api.release_pass(pass);
}

// Only a pass can note the time, so each stamp ends one.
void Batch::encode_with_stamps(wgpu::CommandEncoder& encoder, wgpu::Buffer& resolved) const {
  const wgpu::Api& api = context_.api;
  const wgpu::QuerySetDescriptor descriptor = {.count = timestamps_->count};
  const auto queries = wgpu::own(api.create_queries(context_.device(), &descriptor), api.release_queries);
  const std::span<const Dispatch> all = dispatches_;
  std::size_t first = 0;
  for (std::uint32_t stamp = 0; stamp < descriptor.count; ++stamp) {
    const wgpu::TimestampWrites writes = {.queries = queries.get(), .at_end = stamp};
    encode_pass(encoder, all.subspan(first, stamp_places_[stamp] - first), &writes);
    first = stamp_places_[stamp];
  }
  encode_pass(encoder, all.subspan(first), nullptr);
  api.resolve_queries(&encoder, queries.get(), 0, descriptor.count, &resolved, 0);
  api.copy_buffer(&encoder, &resolved, 0, timestamps_->buffer.get(), 0, std::uint64_t{8} * descriptor.count);
}

wgpu::Handle<wgpu::CommandBuffer> Batch::finish(const std::optional<Copy>& copy) {
  wgpu::Handle<wgpu::Buffer> resolved;
  if (timestamps_) {
    resolved = context_.create_buffer(8 * stamps(), wgpu::query_resolve_usage | wgpu::copy_source_usage);
    timestamps_->buffer = context_.create_buffer(8 * stamps(), wgpu::map_read_usage | wgpu::copy_target_usage);
  }
  const wgpu::Api& api = context_.api;
  wgpu::Handle<wgpu::CommandBuffer> commands;
  context_.checked_in_passing(FailureKind::lost, [&] {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(arguments_));
    if (!bytes.empty()) api.write_buffer(context_.queue(), &argument_buffer_, 0, bytes.data(), bytes.size());
    const auto encoder = wgpu::own(api.create_encoder(context_.device(), nullptr), api.release_encoder);
    timestamps_ ? encode_with_stamps(*encoder, *resolved) : encode_pass(*encoder, dispatches_, nullptr);
    if (copy) {
      api.copy_buffer(encoder.get(), copy->from, static_cast<std::uint64_t>(copy->offset), copy->to, 0,
                      static_cast<std::uint64_t>(copy->bytes));
    }
    commands = wgpu::own(api.finish(encoder.get(), nullptr), api.release_commands);
  });
  dispatches_.clear();
  arguments_.clear();
  used_.clear();
  stamp_places_.clear();
  timestamps_.reset();
  return commands;
}

}  // namespace giz::webgpu
