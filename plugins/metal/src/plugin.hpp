// The metal plugin: printing with no driver, and finding and opening Apple GPUs.
#pragma once

#include "plugins/common/src/shipped_plugin.hpp"

namespace giz::metal {

class MetalPlugin final : public ShippedPlugin {
 public:
  explicit MetalPlugin(const plugin::Host& lent) : ShippedPlugin(lent, "metal", "metal") {}

 private:
  [[nodiscard]] ir::TargetInfo target_named(std::string_view arch) const override;
  [[nodiscard]] std::string source_of(const ir::Program& program, const ir::TargetInfo& target) const override;
  [[nodiscard]] int number_of_devices(const OwnSettings& settings) override;
  [[nodiscard]] plugin::Device* device_for(const Opening& opening) override;
};

}  // namespace giz::metal
