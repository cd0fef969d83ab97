// Bind groups, kept for the next run on the same buffers.
#pragma once

#include <span>
#include <unordered_map>

#include "plugins/webgpu/src/device/pipelines.hpp"

namespace giz::webgpu {

/// One for each of a layout's uses.
using Buffers = std::span<wgpu::Buffer* const>;

/// Buffers are bound whole, so a group serves every view of them. One thread at a time may call it.
class BindGroups {
 public:
  /// Binding 0 of each group is a window on `arguments`.
  BindGroups(Context& context, wgpu::Buffer& arguments) : context_(context), arguments_(arguments) {}

  [[nodiscard]] const wgpu::Handle<wgpu::BindGroup>& find(const Layout& layout, Buffers buffers);
  /// A group would keep the buffer's memory alive.
  void forget(const wgpu::Buffer& buffer);

 private:
  struct Key {
    const Layout* layout = nullptr;
    std::vector<wgpu::Buffer*> buffers = {};
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

  [[nodiscard]] wgpu::Handle<wgpu::BindGroup> create(const Layout& layout, Buffers buffers);

  Context& context_;
  wgpu::Buffer& arguments_;
  std::unordered_map<Key, wgpu::Handle<wgpu::BindGroup>, Hash> groups_;
  Key wanted_;  // Kept, so that looking one up allocates nothing.
};

}  // namespace giz::webgpu
