// A compiled program, and its launches.
#pragma once

#include <giz/plugin/device.hpp>

#include <cstdint>
#include <vector>

#include "plugins/metal/src/device/queue.hpp"

namespace giz::metal {

class MetalKernel final : public plugin::Kernel {
 public:
  MetalKernel(const Runtime& objc, mtl::Device* device, const ir::Program& program, const char* source);

  void destroy() noexcept override { delete this; }
  /// None: they serve launches by address, which this device does not have.
  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override { return {}; }
  /// Metal does not say how many workgroups run at once.
  Status slots(std::int32_t /*threads*/, std::int64_t& count) noexcept override {
    count = 0;
    return {};
  }

  /// A queued call.
  void launch(const plugin::Launch& launch, Queue& queue);

 private:
  Ref<mtl::Pipeline> pipeline_;
  std::int64_t shared_bytes_;
  std::vector<std::uint64_t> words_;
};

}  // namespace giz::metal
