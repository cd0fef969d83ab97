#include "plugins/webgpu/src/device/wrapped_buffers.hpp"

#include <algorithm>

namespace giz::webgpu {

void WrappedBuffers::forget(const wgpu::Buffer& buffer) {
  if (const auto found = std::ranges::find(buffers_, &buffer); found != buffers_.end()) buffers_.erase(found);
}

// Making a bind group is the one call that tells, and changes nothing.
void WrappedBuffers::require_alive(wgpu::Buffer& buffer) {
  const wgpu::Api& api = context_.api;
  context_.checked(FailureKind::lost, [&] {
    if (!layout_) {
      const wgpu::LayoutEntry storage = {.type = wgpu::BindingType::read_only_storage};
      const wgpu::ListDescriptor<wgpu::LayoutEntry> bindings = {.count = 1, .items = &storage};
      layout_ = wgpu::own(api.create_group_layout(context_.device(), &bindings), api.release_group_layout);
    }
    const wgpu::BindGroupEntry entry = {.buffer = &buffer, .size = 4};
    const wgpu::BindGroupDescriptor descriptor = {.layout = layout_.get(), .count = 1, .entries = &entry};
    api.release_group(api.create_group(context_.device(), &descriptor));
  });
}

}  // namespace giz::webgpu
