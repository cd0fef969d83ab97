// The hip plugin: printing with no driver, and finding and opening AMD GPUs.
#pragma once

#include "plugins/common/src/shipped_plugin.hpp"

namespace giz::hip {

class HipPlugin final : public ShippedPlugin {
 public:
  explicit HipPlugin(const plugin::Host& lent) : ShippedPlugin(lent, "hip", "ll") {}

 private:
  [[nodiscard]] ir::TargetInfo target_named(std::string_view arch) const override;
  [[nodiscard]] std::string source_of(const ir::Program& program, const ir::TargetInfo& target) const override;
  [[nodiscard]] std::string image_of(std::string_view source, const ir::TargetInfo& target,
                                     const OwnSettings& settings) const override;
  [[nodiscard]] int number_of_devices(const OwnSettings& settings) override;
  [[nodiscard]] plugin::Device* device_for(const Opening& opening) override;
};

}  // namespace giz::hip
