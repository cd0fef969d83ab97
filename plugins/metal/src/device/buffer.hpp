// Memory that the host and the GPU share.
#pragma once

#include <giz/plugin/device.hpp>

#include <cstddef>
#include <cstdint>

#include "plugins/metal/src/objc/runtime.hpp"

namespace giz::metal {

/// Numbers a queue's command buffers from 1.
using BatchNumber = std::uint64_t;

class MetalBuffer final : public plugin::Buffer {
 public:
  MetalBuffer(const Runtime& objc, mtl::Device* device, std::int64_t bytes)
      : object_(
            objc.adopt(objc.new_buffer(device, static_cast<mtl::Unsigned>(bytes), mtl::Storage::shared_and_tracked))),
        contents_(static_cast<std::byte*>(objc.contents(object_.get()))) {
    if (contents_ == nullptr) throw objc.failure(FailureKind::memory, objc.new_buffer.name);
  }

  void destroy() noexcept override { delete this; }
  [[nodiscard]] std::uint64_t address() const noexcept override { return 0; }

  [[nodiscard]] mtl::Buffer* object() const { return object_.get(); }
  /// The very bytes that kernels use.
  [[nodiscard]] std::byte* contents() const { return contents_; }

  /// The last batch in which it is bound. Only queued calls touch it.
  BatchNumber last_use = 0;

 private:
  Ref<mtl::Buffer> object_;
  std::byte* contents_;
};

[[nodiscard]] inline MetalBuffer& buffer_of(const plugin::Region& region) {
  return static_cast<MetalBuffer&>(*region.buffer);
}

}  // namespace giz::metal
