// The webgpu plugin: printing with no driver, and finding and opening adapters.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "plugins/common/src/shipped_plugin.hpp"
#include "plugins/webgpu/src/driver/implementation.hpp"

namespace giz::webgpu {

class WebGpuPlugin final : public ShippedPlugin {
 public:
  explicit WebGpuPlugin(const plugin::Host& lent) : ShippedPlugin(lent, "webgpu", "wgsl") {}

 private:
  [[nodiscard]] ir::TargetInfo target_named(std::string_view arch) const override;
  [[nodiscard]] std::string source_of(const ir::Program& program, const ir::TargetInfo& target) const override;
  [[nodiscard]] int number_of_devices(const OwnSettings& settings) override;
  [[nodiscard]] plugin::Device* device_for(const Opening& opening) override;

  /// At least one, in the order of their indices.
  std::vector<Adapter> adapters(const Implementation& implementation, const Options& options);

  std::mutex mutex_;
  /// Starting the drivers is slow, so it is done once.
  std::map<const Implementation*, std::vector<Adapter>> found_;
};

}  // namespace giz::webgpu
