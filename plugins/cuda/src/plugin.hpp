// The cuda plugin: printing with no driver, and finding and opening NVIDIA GPUs.
#pragma once

#include "plugins/common/src/shipped_plugin.hpp"

namespace giz::cuda {

class CudaPlugin final : public ShippedPlugin {
 public:
  explicit CudaPlugin(const plugin::Host& lent) : ShippedPlugin(lent, "cuda", "ptx") {}

 private:
  [[nodiscard]] ir::TargetInfo target_named(std::string_view arch) const override;
  [[nodiscard]] std::string source_of(const ir::Program& program, const ir::TargetInfo& target) const override;
  [[nodiscard]] int number_of_devices(const OwnSettings& settings) override;
  [[nodiscard]] plugin::Device* device_for(const Opening& opening) override;
};

}  // namespace giz::cuda
