#include "plugins/webgpu/src/device/bind_groups.hpp"

#include <algorithm>

#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu {

std::size_t BindGroups::Hash::operator()(const Key& key) const {
  std::size_t hash = std::hash<const Layout*>()(key.layout);
  for (wgpu::Buffer* const buffer : key.buffers) hash = hash * 1000003 + std::hash<wgpu::Buffer*>()(buffer);
  return hash;
}

const wgpu::Handle<wgpu::BindGroup>& BindGroups::find(const Layout& layout, Buffers buffers) {
  wanted_.layout = &layout;
  wanted_.buffers.assign(buffers.begin(), buffers.end());
  if (const auto known = groups_.find(wanted_); known != groups_.end()) return known->second;
  constexpr std::size_t most_groups = 8192;
  if (groups_.size() >= most_groups) groups_.clear();
  return groups_.emplace(wanted_, create(layout, buffers)).first->second;
}

void BindGroups::forget(const wgpu::Buffer& buffer) {
  std::erase_if(groups_, [&](const auto& entry) { return std::ranges::count(entry.first.buffers, &buffer) != 0; });
}

wgpu::Handle<wgpu::BindGroup> BindGroups::create(const Layout& layout, Buffers buffers) {
  const wgpu::Api& api = context_.api;
  std::vector<wgpu::BindGroupEntry> entries = {
      {.buffer = &arguments_, .size = static_cast<std::uint64_t>(layout.signature.argument_bytes)}};
  for (ir::Id parameter = 0; parameter < buffers.size(); ++parameter) {
    if (layout.signature.uses[parameter] == Use::none) continue;
    // A wrapped buffer may have any size, and be larger than a binding.
    const std::uint64_t size = std::min(api.buffer_size(buffers[parameter]), context_.limits().storage_binding_bytes);
    entries.push_back({.binding = wgsl::binding_of(parameter), .buffer = buffers[parameter], .size = size - size % 16});
  }
  const wgpu::BindGroupDescriptor descriptor = {
      .layout = layout.of_group.get(), .count = entries.size(), .entries = entries.data()};
  wgpu::Handle<wgpu::BindGroup> group;
  context_.checked_in_passing(FailureKind::driver, [&] {
    group = wgpu::own(api.create_group(context_.device(), &descriptor), api.release_group);
  });
  return group;
}

}  // namespace giz::webgpu
