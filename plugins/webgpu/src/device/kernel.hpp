// A program's pipelines: one for each way in which its buffers have coincided.
#pragma once

#include <giz/ir/target_info.hpp>
#include <giz/plugin/device.hpp>

#include "plugins/webgpu/src/device/bind_groups.hpp"
#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu {

class Kernel final : public plugin::Kernel {
 public:
  Kernel(Pipelines& pipelines, const ir::TargetInfo& target, const plugin::KernelImage& image);

  void destroy() noexcept override { delete this; }
  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override { return {}; }
  Status slots(std::int32_t /*threads*/, std::int64_t& count) noexcept override {
    count = 0;
    return {};
  }

  [[nodiscard]] const ir::Program& program() const { return program_; }
  [[nodiscard]] bool writes(std::size_t parameter) const { return uses_[parameter] == Use::write; }
  /// It may have to compile one. One thread at a time may call it.
  [[nodiscard]] const Pipeline& pipeline_for(Buffers buffers);

 private:
  [[nodiscard]] Pipeline build(std::string_view source, const wgsl::Sharing& sharing);

  Pipelines& pipelines_;
  const ir::TargetInfo& target_;
  const ir::Program& program_;
  std::vector<Use> uses_;
  std::map<wgsl::Sharing, Pipeline> variants_;
  wgsl::Sharing sharing_;  // Kept, so that looking one up allocates nothing.
};

}  // namespace giz::webgpu
